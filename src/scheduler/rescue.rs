//! Keeps the work of an attempt whose end cannot be recorded, as on a full disk.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Scheduler;
use crate::checkout::{self, Checkout};
use crate::model::Id;
use crate::system::git::Edit;
use crate::workspace::{IoContext, Result};

impl Scheduler<'_, '_> {
    /// Writes the diff to the temporary directory, unless it can be kept in the usual place.
    pub(super) fn rescue_diff(&mut self, id: &Id, diff: &[Edit]) {
        let (workspace, scratch) = (self.workspace, self.temp_root());
        let rescue = || -> Result<Option<PathBuf>> {
            let graph = workspace.load_unchecked()?;
            let work = checkout::without_bookkeeping(&graph, diff);
            if work.is_empty() || workspace.keep_diff(&graph, id, &work, scratch).is_ok() {
                return Ok(None);
            }
            let repository = graph.require_git("keep work")?.repository;
            let write = |file: &Path| Ok(repository.write_patch(&work, file, scratch)?);
            outside_temp_root(&format!("{id}.patch"), write).map(Some)
        };
        let rescued = if diff.is_empty() { Ok(None) } else { rescue() };
        self.state.rescues.extend(rescued.transpose().map(|rescued| describe(id, rescued)));
    }

    /// Moves a checkout whose work could not be read as a diff. A move needs no room.
    pub(super) fn rescue_checkout(&mut self, id: &Id, checkout: &Checkout) {
        let rescued =
            outside_temp_root(id.as_str(), |to| fs::rename(checkout.top(), to).writing(to));
        let described = rescued.map(|folder| {
            // The checkout's git directory depends on files that are removed when the run ends.
            let _ = fs::remove_dir_all(folder.join(".git"));
            format!("the files that the worker on {id} left are in {}", folder.display())
        });
        self.state.rescues.push(described.unwrap_or_else(|error| describe(id, Err(error))));
    }
}

/// Has `write` make `name` in a new folder that outlives the run.
fn outside_temp_root(name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder =
        tempfile::Builder::new().prefix("topo-work-").tempdir().writing(&env::temp_dir())?;
    write(&folder.path().join(name)).map(|()| folder.keep().join(name))
}

fn describe(id: &Id, rescued: Result<PathBuf>) -> String {
    match rescued {
        Ok(patch) => {
            format!("the work on {id} is kept for `topo land {id} --from {}`", patch.display())
        }
        Err(_) => format!("the work on {id} could not be kept, and is lost"),
    }
}
