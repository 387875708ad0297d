//! The executors that may work on one node, and those that may judge it.

use super::options::{ExecutorConfig, ExecutorOptions, ExecutorQuery};
use super::stages::{StageFlags, Stages};
use crate::model::{Attribute, Node, Topology};
use crate::policy::capability::{Capability, Registry};
use crate::workspace::{Error, Result};

/// Those who may do one node, each with the stages that its work would go through, and those who may
/// judge it.
pub struct NodeExecutors {
    pub workers: Vec<(ExecutorConfig, Stages)>,
    pub judges: Vec<ExecutorConfig>,
    pub capabilities: Vec<(String, Capability)>,
}

impl NodeExecutors {
    pub fn of(
        node: &Node,
        topology: &Topology,
        registry: &Registry,
        executor_options: &ExecutorOptions,
        stage_flags: StageFlags,
    ) -> Result<Self> {
        let capabilities = registry
            .of(topology, node)
            .map_err(|invalid| Error::bad_value(format!("node \"{}\"", node.id), invalid))?;
        let post = ExecutorQuery { capabilities, ..ExecutorQuery::of(topology, Some(node)) };
        let workers = executor_options.workers(&post)?.into_iter().map(|config| {
            let stages = Stages::of(&config.executor, &post, stage_flags);
            (config, stages)
        });
        let (workers, judges) = (
            workers.collect(),
            executor_options.candidates(&ExecutorQuery::of(topology, Some(node)))?,
        );
        let node_executors = Self { workers, judges, capabilities: post.capabilities };
        // A node's own command is taken to cost nothing.
        let asks_a_judge = node_executors
            .workers
            .iter()
            .any(|(_, stages)| stages.is_judged() || stages.repair || stages.score);
        if node.get(Attribute::Run).is_none() || asks_a_judge {
            executor_options.check_cost(&node_executors.judges)?;
        }
        if node.get(Attribute::Run).is_none() {
            node_executors.workers.iter().try_for_each(|(config, _)| {
                executor_options.check_cost(std::slice::from_ref(config))
            })?;
        }
        Ok(node_executors)
    }

    pub fn needed(&self) -> impl Iterator<Item = &ExecutorConfig> {
        let is_judged = self.workers.iter().any(|(_, stages)| stages.is_judged());
        self.workers
            .iter()
            .map(|(config, _)| config)
            .chain(self.judges.iter().filter(move |_| is_judged))
    }
}
