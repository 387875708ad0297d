//! Prepares a checkout for a worker, and runs `th:setup` in it.

use std::fs::File;
use std::time::Duration;

use super::diff::{stage_outputs, work_tree_id};
use super::pool::CheckoutSlot;
use super::source::CheckoutSource;
use super::turn_dir::{TurnDir, TurnLabel};
use crate::model::Node;
use crate::system::process::{ProcessEnd, ProcessSpec};
use crate::system::{TempRoot, git};
use crate::workspace::{Error, Result, last_lines};

/// `th:setup`, and how to run it.
pub struct Setup<'a> {
    pub script: &'a str,
    pub label: TurnLabel<'a>,
    pub limit: Duration,
    pub log: Option<&'a File>,
}

pub enum SetupError {
    Interrupted,
    /// `th:setup` failed. `tail` is the end of its output.
    Failed {
        why: String,
        tail: String,
    },
    /// The checkout could not be made or read.
    Checkout(Error),
}

impl From<Error> for SetupError {
    fn from(error: Error) -> Self {
        Self::Checkout(error)
    }
}

impl Setup<'_> {
    pub fn run(&self, source: &CheckoutSource, dir: &TurnDir) -> Result<(), SetupError> {
        let log = self.log.and_then(|log| log.try_clone().ok());
        let mut spec =
            ProcessSpec { log, ..ProcessSpec::script(self.script, &dir.folder, self.limit) };
        git::clear_git_env(spec.command.envs(dir.env(source, self.label)));
        let output = source.context.launcher.with_mark(&dir.scratch_dir).run(spec);
        TempRoot::kill_marked(&dir.scratch_dir);

        let output = output
            .map_err(|error| SetupError::Failed { why: error.to_string(), tail: String::new() })?;
        let tail = last_lines(&output.tail, &dir.folder);
        match output.ending {
            ProcessEnd::Exited(0) => Ok(()),
            ProcessEnd::Interrupted => Err(SetupError::Interrupted),
            ending => Err(SetupError::Failed { why: ending.describe(&tail), tail }),
        }
    }
}

/// Checks out `commit` in `slot`, and runs the setup. Also returns the tree that the worker starts
/// from. That includes the setup's changes, so a new lock file does not count as the worker's work.
pub fn prepare_for_work(
    source: &CheckoutSource,
    slot: &mut CheckoutSlot,
    node: &Node,
    commit: &str,
    setup: Option<&Setup>,
) -> Result<(TurnDir, String), SetupError> {
    let git = source.git()?;
    loop {
        let is_reused = slot.worktree.is_some();
        let mut prepare = || {
            slot.worktree.as_ref().map(|used| stage_outputs(git, &used.index, node)).transpose()?;
            let dir = TurnDir::in_checkout(source, slot, commit)?;
            let Some((setup, worktree)) = setup.zip(slot.worktree.as_ref()) else {
                return Ok((dir, commit.to_owned()));
            };
            setup.run(source, &dir)?;
            Ok((dir, work_tree_id(git, &worktree.index, node)?))
        };
        match prepare() {
            // The last attempt may have broken the folder, so retry once in a new one.
            Err(SetupError::Failed { .. } | SetupError::Checkout(_)) if is_reused => {
                slot.worktree = None
            }
            result => return result,
        }
    }
}
