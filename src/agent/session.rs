//! What every turn of an executor is given, and what it is charged to.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::options::{ExecutorConfig, ExecutorOptions};
use super::turn::{Reply, Turn, TurnEnd};
use super::turn_dir::TurnDir;
use crate::checkout::CheckoutSource;
use crate::event::{Event, Stage, Watcher};
use crate::model::{Dollars, Id, Sandbox, Usage};
use crate::system::git::GitDirTemplate;
use crate::system::paths;
use crate::workspace::{Error, GitWorkdir, Result, Workspace};

/// What all of one command's turns share.
pub struct AgentEnv<'a> {
    pub watcher: &'a dyn Watcher,
    /// `None` while there is no graph yet.
    pub workspace: Option<&'a Workspace>,
    pub workdir: PathBuf,
    pub patience: Duration,
    /// The PATH, with this very `topo` first on it.
    path: OsString,
    /// Work in place needs no git, so the want of it is an error only when a copy is needed.
    source: Result<CheckoutSource, String>,
}

/// The turns that are taken for one purpose, on one allowance.
pub struct AgentSession<'a> {
    pub env: &'a AgentEnv<'a>,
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
    pub place: &'a TurnDir,
    pub prompt: &'a str,
    /// What an agent that may write may also run.
    pub commands: &'a [String],
    /// With this, the turn is read-only.
    pub schema: Option<(&'a Value, &'a Path)>,
    /// How many turns are sharing what is left of the allowance.
    pub ways: usize,
}

impl<'a> AgentEnv<'a> {
    pub fn new(
        workspace: Option<&'a Workspace>,
        workdir: &Path,
        temp_root: &Path,
        executor_options: &ExecutorOptions,
        watcher: &'a dyn Watcher,
    ) -> Self {
        let source = || {
            let home = || workspace.map_or(Ok(temp_root.to_owned()), Workspace::outside_git_home);
            let git = GitWorkdir::of(workdir)
                .map_or_else(|| GitWorkdir::outside_git(workdir, &home()?), Ok)?;
            Ok(CheckoutSource { template: GitDirTemplate::of(&git.repository)?, git })
        };
        Self {
            watcher,
            workspace,
            workdir: workdir.to_owned(),
            patience: executor_options.patience(),
            path: paths::with_this_program(&temp_root.join("bin")),
            source: source().map_err(|error: Error| error.message),
        }
    }

    pub fn source(&self) -> Result<&CheckoutSource> {
        self.source.as_ref().map_err(|why| {
            Error::refused(format!("cannot copy the workdir: {why}"), "check that git is installed")
        })
    }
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

    pub fn announce(&self, stage: Stage, config: &ExecutorConfig) {
        let (attempt, executor) = (self.node.map(|_| self.attempt), Some(config.executor.name()));
        self.env.watcher.see(&Event::Stage { stage, node: self.node, attempt, executor });
    }

    pub fn turn(&self, config: &ExecutorConfig, task: &TurnRequest) -> Reply {
        let left =
            self.allowance.map(|allowance| allowance.less(self.spent().cost.unwrap_or_default()));
        if left == Some(Dollars::NONE) && config.executor.reports_cost() {
            return Reply::new(TurnEnd::OverBudget);
        }
        let TurnDir { folder, graph, scratch_dir, .. } = task.place;
        let env = [
            // No id starts with an underscore.
            ("TOPO_NODE", self.node.map_or("_whole", Id::as_str).into()),
            ("TOPO_STAGE", <&str>::from(task.stage).into()),
            ("TOPO_ATTEMPT", self.attempt.to_string().into()),
            ("TOPO_ORIGIN", self.env.workdir.clone().into()),
            ("TOPO_EFFORT", config.effort.map_or("", |effort| effort.as_str()).into()),
            ("TOPO_FILE", graph.clone().unwrap_or_default().into()),
            ("PATH", self.env.path.clone()),
        ];
        let turn = Turn {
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
        let reply =
            config.executor.take(&turn, self.log.as_ref().and_then(|log| log.try_clone().ok()));
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).include(&reply.usage);
        reply
    }
}
