//! Keeps the branch of a job that has one up to date with the run.

use super::{RunOptions, RunStop, Scheduler};
use crate::event::RunEnding;
use crate::landing;
use crate::model::Isolation;
use crate::workspace::{Error, Result};

impl RunOptions {
    /// Fails if the flags make no sense for a job that is on a branch, or for one that is not.
    pub fn check_for_branch(&self, is_on_branch: bool) -> Result<()> {
        let (why, flag) = match is_on_branch {
            true if self.emit.is_some() => ("a job on a branch commits its diffs there", "--emit"),
            true if self.isolation == Some(Isolation::None) => {
                ("work in place leaves no diffs to commit", "--isolation none")
            }
            false if !self.commits_graph => {
                ("only a job on a branch commits its graph", "--no-graph")
            }
            _ => return Ok(()),
        };
        Err(Error::usage(why, format!("leave out {flag}")))
    }
}

impl Scheduler<'_, '_> {
    /// A failure does not stop the run. The work is safe in the job's checkout, and is committed later.
    pub(super) fn commit_landings(&mut self) {
        if self.state.committed_at.replace(self.state.landings) != Some(self.state.landings)
            && let Err(error) = landing::commit_landed_work(self.workspace, self.temp_root())
        {
            self.notice(format!("{}. The job goes on, and its commits wait", error.message));
        }
    }

    /// Writes the last commits. A run that cannot do so has not finished.
    pub(super) fn finish_branch(&mut self, stop: RunStop) -> RunStop {
        let (workspace, has_graph) = (self.workspace, self.options.commits_graph);
        let commit = || landing::commit_workspace(workspace, has_graph, self.temp_root());
        match workspace.context.retrying(commit) {
            Ok(()) => stop,
            Err(Error { message, fix, .. }) if stop.ending.is_finished() => RunStop::new(
                RunEnding::Stuck,
                format!("the work is done, and not all committed: {message}"),
                fix,
            ),
            Err(error) => {
                self.notice(format!("not everything is committed: {}", error.message));
                stop
            }
        }
    }
}
