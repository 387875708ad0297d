//! Rolls back a landing that did not pass.

use std::time::Duration;

use super::merge::write_out;
use super::{Submission, SubmittedWork};
use crate::model::Id;
use crate::system::git::Edit;
use crate::system::process::ProcessSpec;
use crate::workspace::{FileStates, Result, Snapshot, UndoLog, Workspace, undo};

/// How long an undo may spend on each gate that it tries again, when the run has been told to stop.
const GRACE: Duration = Duration::from_secs(3);

/// Undoes a landing of `diff` that did not pass. `tried` are the nodes whose gates ran on it.
pub fn roll_back(
    workspace: &Workspace,
    journal: UndoLog,
    snapshot: &Snapshot,
    offer: &Submission,
    diff: &[Edit],
    tried: &[Id],
) -> Result<()> {
    let (mut unexplained, mut made) = (journal.changed_since()?, FileStates::new());
    // A gate may format the files that it tests. Its changes are told from a person's by making
    // them again where there is no person.
    if let SubmittedWork::Apart { worktree: Some(worktree), .. } = offer.work
        && let Some(git) = snapshot.git().filter(|_| !unexplained.is_empty())
        && write_out(&git, diff, worktree, offer.temp_root).is_ok()
    {
        for node in
            tried.iter().filter_map(|id| snapshot.dag.find(id.as_str())).map(|at| snapshot.node(at))
        {
            let Some(gate) = node.command().filter(|_| !unexplained.is_empty()) else {
                continue;
            };
            let limit = snapshot.topology.timeout_of(node).duration();
            let spec = ProcessSpec::script(gate, &worktree.join(&git.prefix), limit);
            let _ = workspace.context.launcher.run(ProcessSpec { grace: GRACE, ..spec });
            made.extend(unexplained.extract_if(.., |path, here| {
                undo::state(worktree, path).is_ok_and(|there| there == *here)
            }));
        }
    }
    workspace.undo(journal, &made)
}
