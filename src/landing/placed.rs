//! Places a candidate's diff in the user's tree, with an undo log for rolling it back.

use std::time::Duration;

use super::branch::commit_message;
use super::merge::{with_later_changes, write_out};
use super::prepare::Candidate;
use super::{Submission, SubmittedWork};
use crate::model::{Id, Node};
use crate::system::git::{Diff, Edit};
use crate::system::process::ProcessSpec;
use crate::workspace::{
    FileStates, GitWorkdir, LandedDiff, Result, Snapshot, UndoLog, Workspace, undo,
};

/// How long a rollback may spend on each gate that it reruns after an interrupt.
const GRACE: Duration = Duration::from_secs(3);

pub struct PlacedDiff<'a> {
    pub undo_log: UndoLog,
    git: GitWorkdir,
    submission: &'a Submission<'a>,
    node: &'a Node,
    edits: &'a [Edit],
}

impl<'a> PlacedDiff<'a> {
    /// Writes the undo log and stages the new files beside it. The user's tree is not yet touched.
    pub fn stage(
        workspace: &Workspace,
        snapshot: &'a Snapshot,
        submission: &'a Submission<'a>,
        candidate: &'a Candidate,
    ) -> Result<Self> {
        let (git, edits) = (snapshot.require_git("land work")?, &candidate.edits);
        let &Submission { node: id, temp_root, .. } = submission;
        write_out(&git, edits, &UndoLog::staging_folder(&git.repository)?, temp_root)?;
        let state_of = |edit: &Edit| candidate.merged_with.get(&edit.path).cloned().flatten();
        let before = edits.iter().map(|edit| (&*edit.path, state_of(edit)));
        let state_dir = workspace.state_dir(snapshot);
        let undo_log = UndoLog::open(&git, workspace.file(), &state_dir, id, temp_root, before)?;
        Ok(Self { undo_log, git, submission, node: snapshot.node(candidate.at), edits })
    }

    /// Marks the undo log as passed, and returns the edits with any changes that the gates made.
    pub fn mark_passed(&mut self, key: &str) -> Result<Diff> {
        let diff = match self.undo_log.is_as_placed()? {
            true => self.edits.to_vec(),
            false => with_later_changes(&self.git, self.edits, self.submission.temp_root)?,
        };
        let message = commit_message(self.node, self.submission.agent, key);
        let head = self.undo_log.record.head.clone();
        let landed = LandedDiff { node: self.node.id.clone(), message, head, diff };
        self.undo_log.passed(key, &landed).map(|()| landed.diff)
    }

    /// Removes the diff from the user's tree. `gated` are the nodes whose gates ran on it.
    pub fn roll_back(self, workspace: &Workspace, snapshot: &Snapshot, gated: &[Id]) -> Result<()> {
        let (mut unexplained, mut made_by_gates) =
            (self.undo_log.changed_since()?, FileStates::new());
        // A gate may format the files that it tests. To tell that from a person's edit, the gates
        // are rerun in the worker's checkout, to see whether they make the same change there.
        if let SubmittedWork::Diff { checkout: Some(checkout), .. } = self.submission.work
            && !unexplained.is_empty()
            && write_out(&self.git, self.edits, checkout, self.submission.temp_root).is_ok()
        {
            let nodes = gated.iter().filter_map(|id| snapshot.dag.find(id.as_str()));
            for node in nodes.map(|at| snapshot.node(at)) {
                let Some(gate) = node.command().filter(|_| !unexplained.is_empty()) else {
                    continue;
                };
                let limit = snapshot.topology.timeout_of(node).duration();
                let spec = ProcessSpec::script(gate, &checkout.join(&self.git.prefix), limit);
                let _ = workspace.context.launcher.run(ProcessSpec { grace: GRACE, ..spec });
                made_by_gates.extend(unexplained.extract_if(.., |path, here| {
                    undo::state(checkout, path).is_ok_and(|there| there == *here)
                }));
            }
        }
        workspace.undo(self.undo_log, &made_by_gates)
    }
}
