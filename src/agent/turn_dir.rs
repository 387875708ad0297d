//! Making a folder ready for a turn.

use std::fs;
use std::path::{Path, PathBuf};

use super::options::ExecutorConfig;
use super::session::{AgentEnv, AgentSession, TurnRequest};
use super::turn::TurnEnd;
use crate::checkout::{self, CheckoutSlot};
use crate::event::Stage;
use crate::model::{FaultKind, Node};
use crate::workspace::{Error, Result};

pub struct TurnDir {
    /// Stands for the workdir, or is it.
    pub folder: PathBuf,
    /// Its own copy of the graph.
    pub graph: Option<PathBuf>,
    /// The path in the yard that its processes are known by.
    pub scratch_dir: PathBuf,
}

impl TurnDir {
    pub fn in_the_workdir(env: &AgentEnv, scratch_dir: &Path) -> Result<Self> {
        let graph = env
            .workspace
            .map(|workspace| checkout::copy_graph(workspace, &env.workdir, None, scratch_dir));
        Ok(Self {
            folder: env.workdir.clone(),
            graph: graph.transpose()?,
            scratch_dir: scratch_dir.to_owned(),
        })
    }

    pub fn on(env: &AgentEnv, slot: &mut CheckoutSlot, commit: &str) -> Result<Self> {
        let source = env.source()?;
        let top = slot.check_out(source, commit)?.top().to_owned();
        let folder = top.join(&source.git.prefix);
        fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
        let graph = env.workspace.map(|workspace| {
            checkout::copy_graph(workspace, &folder, Some((&source.git, &top)), &slot.scratch_dir)
        });
        Ok(Self { folder, graph: graph.transpose()?, scratch_dir: slot.scratch_dir.clone() })
    }

    /// A worktree for `node`'s work, after `setup`, and the tree that it then holds.
    pub fn for_work(
        session: &AgentSession,
        config: &ExecutorConfig,
        slot: &mut CheckoutSlot,
        node: &Node,
        commit: &str,
        setup: Option<&str>,
    ) -> Result<(Self, String), TurnEnd> {
        let git = &session.env.source()?.git;
        loop {
            let is_used = slot.worktree.is_some();
            let mut ready = || {
                slot.worktree
                    .as_ref()
                    .map(|used| checkout::stage_outputs(git, &used.index, node))
                    .transpose()?;
                let place = Self::on(session.env, slot, commit)?;
                let Some((setup, worktree)) = setup.zip(slot.worktree.as_ref()) else {
                    return Ok((place, commit.to_owned()));
                };
                place.set_up(session, config, setup)?;
                // What the setup changed, such as a lock file, is not the worker's doing.
                Ok((place, checkout::work_tree_id(git, &worktree.index, node)?))
            };
            match ready() {
                // The last attempt may have left anything there, so a new folder gets one more try.
                Err(TurnEnd::Fault(_)) if is_used => slot.worktree = None,
                result => return result,
            }
        }
    }

    /// Runs `th:setup`, with the time that `config` would have.
    pub fn set_up(
        &self,
        session: &AgentSession,
        config: &ExecutorConfig,
        setup: &str,
    ) -> Result<(), TurnEnd> {
        let config = config.for_command(setup);
        let task = TurnRequest {
            stage: Stage::Setup,
            place: self,
            prompt: "",
            commands: &[],
            schema: None,
            ways: 1,
        };
        let why = match session.turn(&config, &task).answer {
            TurnEnd::Claim => return Ok(()),
            TurnEnd::Interrupted => return Err(TurnEnd::Interrupted),
            TurnEnd::GaveUp(why) => why,
            TurnEnd::Fault(fault) => fault.detail,
            _ => "it timed out".into(),
        };
        Err(TurnEnd::fault(FaultKind::Setup, format!("th:setup: {why}")))
    }
}
