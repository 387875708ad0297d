//! What every turn of an executor is given, and what it is charged to.

use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::options::ExecutorConfig;
use super::turn::{Reply, Turn, TurnEnd};
use crate::checkout::{CheckoutSource, Setup, TurnDir, TurnLabel};
use crate::event::{Event, Stage};
use crate::model::{Dollars, Id, Sandbox, Usage};
use crate::workspace::Context;

/// What all of one command's turns share.
pub struct AgentEnv {
    pub source: CheckoutSource,
    /// How long a rate limit or an outage is waited out.
    pub patience: Duration,
}

/// The turns that are taken for one purpose, on one allowance.
pub struct AgentSession<'a> {
    pub env: &'a AgentEnv,
    /// `None` for the graph as a whole.
    pub node: Option<&'a Id>,
    pub attempt: u32,
    pub log: Option<File>,
    allowance: Option<Dollars>,
    spent: Mutex<Usage>,
}

/// One turn.
pub struct TurnRequest<'a> {
    pub stage: Stage,
    pub dir: &'a TurnDir,
    pub prompt: &'a str,
    /// What an agent that may write may also run.
    pub commands: &'a [String],
    /// With this, the turn is read-only.
    pub schema: Option<(&'a Value, &'a Path)>,
    /// How many turns are sharing what is left of the allowance.
    pub ways: usize,
}

impl<'a> AgentSession<'a> {
    pub fn new(
        env: &'a AgentEnv,
        node: Option<&'a Id>,
        attempt: u32,
        allowance: Option<Dollars>,
        log: Option<File>,
    ) -> Self {
        Self { env, node, attempt, log, allowance, spent: Mutex::default() }
    }

    pub fn spent(&self) -> Usage {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn context(&self) -> &Context {
        &self.env.source.context
    }

    pub fn announce(&self, stage: Stage, config: &ExecutorConfig) {
        let (attempt, executor) =
            (self.node.map(|_| self.attempt), Some(config.executor.name().into()));
        self.context().emit(Event::Stage { stage, node: self.node.cloned(), attempt, executor });
    }

    /// `th:setup`, with the time limit and the variables that `config`'s own turn would have.
    pub fn setup<'s>(&'s self, script: &'s str, config: &'s ExecutorConfig) -> Setup<'s> {
        let label = self.label(Stage::Setup, config, config.named_model());
        Setup { script, label, limit: config.limit.duration(), log: self.log.as_ref() }
    }

    fn label<'s>(
        &'s self,
        stage: Stage,
        config: &ExecutorConfig,
        model: Option<&'s str>,
    ) -> TurnLabel<'s> {
        TurnLabel { node: self.node, attempt: self.attempt, stage, effort: config.effort, model }
    }

    pub fn turn(&self, config: &ExecutorConfig, task: &TurnRequest) -> Reply {
        let left =
            self.allowance.map(|allowance| allowance.less(self.spent().cost.unwrap_or_default()));
        if left == Some(Dollars::NONE) && config.executor.reports_cost() {
            return Reply::new(TurnEnd::OverBudget);
        }
        let TurnDir { folder, scratch_dir, .. } = task.dir;
        // A client is given its model by a flag.
        let model = config.named_model().filter(|_| !config.executor.is_agent());
        let env = task.dir.env(&self.env.source, self.label(task.stage, config, model));
        let turn = Turn {
            log: self.log.as_ref(),
            prompt: task.prompt,
            folder,
            env: &env,
            scratch_dir,
            limit: config.limit.duration(),
            model: config.model(task.stage),
            reasoning: config.reasoning,
            tools: &config.tools,
            web: config.web,
            sandbox: if task.schema.is_some() {
                Sandbox::ReadOnly
            } else {
                Sandbox::WorkspaceWrite
            },
            commands: task.commands,
            resume: None,
            budget: left.map(|left| left.share(task.ways)),
            flags: &config.flags,
            schema: task.schema,
            wants_stdout: task.schema.is_some() || task.stage == Stage::Research,
        };
        let reply = config.executor.run_turn(&self.context().launcher, &turn);
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).include(&reply.usage);
        reply
    }
}
