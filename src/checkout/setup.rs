//! Prepares a checkout for a worker, and runs `th:setup` in it.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::diff::work_tree_id;
use super::files::Checkout;
use super::source::CheckoutSource;
use super::turn_dir::{TurnDir, TurnLabel};
use crate::event::Stage;
use crate::model::{Node, manifest};
use crate::system::TempRoot;
use crate::system::git::Edit;
use crate::system::process::{ProcessEnd, ProcessSpec};
use crate::system::sandbox::Grant;
use crate::workspace::{Error, ErrorKind, Result, last_lines};

/// How long `th:setup` may run where no attempt's limit applies.
pub const SETUP_LIMIT: Duration = Duration::from_secs(60 * 60);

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
        match error.kind {
            ErrorKind::Interrupted => Self::Interrupted,
            _ => Self::Checkout(error),
        }
    }
}

impl Setup<'_> {
    pub fn run(&self, source: &CheckoutSource, dir: &TurnDir) -> Result<(), SetupError> {
        let log = self.log.and_then(|log| log.try_clone().ok());
        let mut spec =
            ProcessSpec { log, ..ProcessSpec::script(self.script, &dir.folder, self.limit) };
        spec.command.envs(dir.env(source, self.label));
        let grant = Grant { can_download: self.label.stage == Stage::Setup, ..Grant::default() };
        let output = dir.launcher(&source.context.launcher).with_grant(grant).run(spec);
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

/// A checkout that is ready for its worker.
pub struct WorkStart {
    pub dir: TurnDir,
    /// The tree that the work is compared with. It includes the setup's changes, so that those do
    /// not count as the worker's work.
    pub tree: String,
    /// A time after the setup, and before the work.
    pub began: SystemTime,
}

/// Runs the setup in `checkout`, which holds `commit`.
pub fn prepare_for_work(
    source: &CheckoutSource,
    checkout: &Arc<Checkout>,
    node: &Node,
    commit: &str,
    setup: Option<&Setup>,
) -> Result<WorkStart, SetupError> {
    let dir = TurnDir::in_checkout(source, checkout)?;
    setup.map(|setup| setup.run(source, &dir)).transpose()?;
    let (began, Checkout { git, index, .. }) = (SystemTime::now(), &**checkout);
    let mut tree = work_tree_id(git, index, node)?;
    if setup.is_some() {
        // The lock file of a manifest that the node declares lands whole. Without the setup's part
        // of the change, the worker's part would not apply to the user's tree.
        let is_own_lock = |edit: &&Edit| {
            let name = edit.path.strip_prefix(&git.prefix);
            name.is_ok_and(|name| manifest::is_lock_file_for(name, &node.files, &[]))
        };
        let mut without_locks = || {
            let by_setup = index.since(commit)?;
            let locks = by_setup.iter().filter(is_own_lock);
            index.set(locks.map(|edit| (&*edit.path, edit.before.as_ref())))?;
            index.tree().map(|reverted| tree = reverted)
        };
        without_locks().map_err(Error::from)?;
    }
    Ok(WorkStart { dir, tree, began })
}
