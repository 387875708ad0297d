//! What every turn of an executor is given, and what it is charged to.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::executor::{Answer, Reply, Turn};
use super::place::Place;
use super::{Event, Hand, Hiring, Stage, Watcher};
use crate::model::{Dollars, Id, Sandbox, Usage};
use crate::system::git::Template;
use crate::system::paths;
use crate::workspace::{Error, Result, Site, Workspace};

/// What all of one command's turns share.
pub struct Shop<'a> {
    pub watcher: &'a dyn Watcher,
    /// `None` while there is no graph yet.
    pub workspace: Option<&'a Workspace>,
    pub workdir: PathBuf,
    pub patience: Duration,
    /// The PATH, with this very `topo` first on it.
    path: OsString,
    /// Work in place needs no git, so the want of it is an error only when a copy is needed.
    lab: Result<Lab, String>,
}

/// Where copies of the workdir come from.
pub struct Lab {
    pub site: Site,
    pub template: Template,
}

/// The turns that are taken for one purpose, on one allowance.
pub struct Shift<'a> {
    pub shop: &'a Shop<'a>,
    /// `None` for the graph as a whole.
    pub node: Option<&'a Id>,
    pub attempt: u32,
    pub log: Option<File>,
    allowance: Option<Dollars>,
    spent: Mutex<Usage>,
}

/// One turn.
pub struct Task<'a> {
    pub stage: Stage,
    pub place: &'a Place,
    pub prompt: &'a str,
    /// What an agent that may write may also run.
    pub commands: &'a [String],
    /// With this, the turn is read-only.
    pub schema: Option<(&'a Value, &'a Path)>,
    /// How many turns are sharing what is left of the allowance.
    pub ways: usize,
}

impl<'a> Shop<'a> {
    pub fn new(
        workspace: Option<&'a Workspace>,
        workdir: &Path,
        yard: &Path,
        hiring: &Hiring,
        watcher: &'a dyn Watcher,
    ) -> Self {
        let lab = || {
            let home = || workspace.map_or(Ok(yard.to_owned()), Workspace::stand_in_home);
            let site = Site::of(workdir).map_or_else(|| Site::stand_in(workdir, &home()?), Ok)?;
            Ok(Lab { template: Template::of(&site.repository)?, site })
        };
        Self {
            watcher,
            workspace,
            workdir: workdir.to_owned(),
            patience: hiring.patience(),
            path: paths::with_this_program(&yard.join("bin")),
            lab: lab().map_err(|error: Error| error.message),
        }
    }

    pub fn lab(&self) -> Result<&Lab> {
        self.lab.as_ref().map_err(|why| {
            Error::refused(format!("cannot copy the workdir: {why}"), "check that git is installed")
        })
    }
}

impl<'a> Shift<'a> {
    pub fn new(
        shop: &'a Shop,
        node: Option<&'a Id>,
        attempt: u32,
        allowance: Option<Dollars>,
        log: Option<File>,
    ) -> Self {
        Self { shop, node, attempt, log, allowance, spent: Mutex::default() }
    }

    pub fn spent(&self) -> Usage {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn announce(&self, stage: Stage, hand: &Hand) {
        let (attempt, executor) = (self.node.map(|_| self.attempt), Some(hand.executor.name()));
        self.shop.watcher.see(&Event::Stage { stage, node: self.node, attempt, executor });
    }

    pub fn turn(&self, hand: &Hand, task: &Task) -> Reply {
        let left =
            self.allowance.map(|allowance| allowance.less(self.spent().cost.unwrap_or_default()));
        if left == Some(Dollars::NONE) && hand.executor.reports_cost() {
            return Reply::new(Answer::OverBudget);
        }
        let Place { folder, graph, corner, .. } = task.place;
        let env = [
            // No id starts with an underscore.
            ("TOPO_NODE", self.node.map_or("_whole", Id::as_str).into()),
            ("TOPO_STAGE", <&str>::from(task.stage).into()),
            ("TOPO_ATTEMPT", self.attempt.to_string().into()),
            ("TOPO_ORIGIN", self.shop.workdir.clone().into()),
            ("TOPO_EFFORT", hand.effort.map_or("", |effort| effort.as_str()).into()),
            ("TOPO_FILE", graph.clone().unwrap_or_default().into()),
            ("PATH", self.shop.path.clone()),
        ];
        let turn = Turn {
            prompt: task.prompt,
            folder,
            env: &env,
            corner,
            limit: hand.limit.duration(),
            model: hand.model(task.stage),
            reasoning: hand.reasoning,
            tools: &hand.tools,
            web: hand.web,
            sandbox: if task.schema.is_some() {
                Sandbox::ReadOnly
            } else {
                Sandbox::WorkspaceWrite
            },
            commands: task.commands,
            resume: None,
            budget: left.map(|left| left.share(task.ways)),
            flags: &hand.flags,
            schema: task.schema,
            wants_stdout: task.schema.is_some() || task.stage == Stage::Research,
        };
        let reply =
            hand.executor.take(&turn, self.log.as_ref().and_then(|log| log.try_clone().ok()));
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).include(&reply.usage);
        reply
    }
}
