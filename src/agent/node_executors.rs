//! The executors that may work on one node, and those that may judge it.

use super::options::{ExecutorConfig, ExecutorOptions, ExecutorQuery};
use super::stages::{StageFlags, Stages};
use crate::model::{Attribute, Node, Topology};
use crate::policy::capability::{Capability, Registry};
use crate::workspace::{Error, Result};

/// A node's possible workers, each with the stages for its work, and its possible judges.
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
        options: &ExecutorOptions,
        flags: StageFlags,
    ) -> Result<Self> {
        let bad_value = |invalid| Error::bad_value(format!("node \"{}\"", node.id), invalid);
        let capabilities = registry.of(topology, node).map_err(bad_value)?;
        let query = ExecutorQuery { capabilities, ..ExecutorQuery::of(topology, Some(node)) };
        let mut workers = Vec::new();
        for config in options.workers(&query)? {
            let stages = Stages::of(&config.executor, &query, flags);
            workers.push((config, stages));
        }
        let judges = options.judges(&ExecutorQuery::of(topology, Some(node)))?;
        // A node's own command is assumed to cost nothing.
        let has_own_command = node.get(Attribute::Run).is_some();
        let may_ask_judge = |stages: &Stages| stages.is_judged() || stages.repair || stages.score;
        if !has_own_command || workers.iter().any(|(_, stages)| may_ask_judge(stages)) {
            options.check_cost(&judges)?;
        }
        if !has_own_command {
            options.check_cost(workers.iter().map(|(config, _)| config))?;
        }
        Ok(Self { workers, judges, capabilities: query.capabilities })
    }

    pub fn needed(&self) -> impl Iterator<Item = &ExecutorConfig> {
        let is_judged = self.workers.iter().any(|(_, stages)| stages.is_judged());
        let workers = self.workers.iter().map(|(config, _)| config);
        workers.chain(self.judges.iter().filter(move |_| is_judged))
    }
}
