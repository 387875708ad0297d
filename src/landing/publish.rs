//! The last step of a landing: records all its receipts in one write.

use super::check::Checked;
use super::placed::PlacedDiff;
use super::prepare::find_wanted;
use super::rejection::Rejection;
use super::{OnPublish, Submission};
use crate::checkout::UserTree;
use crate::gate;
use crate::model::{Receipt, Record};
use crate::system::git::Diff;
use crate::workspace::{Result, Workspace};

/// Returns the landed edits, or a rejection if the node can no longer accept the work. `placed` is
/// `None` for work in place.
pub fn publish(
    workspace: &Workspace,
    submission: &Submission,
    checked: &Checked,
    placed: Option<&mut PlacedDiff>,
    on_publish: OnPublish,
) -> Result<Result<Diff, Rejection>> {
    let edits = placed.map_or(Ok(Diff::new()), |placed| placed.mark_passed(checked.key()))?;
    let (published, _) = workspace.record(|before, draft| {
        let at = match find_wanted(before, submission) {
            Ok(at) => at,
            Err(rejection) => return Ok(Err(rejection)),
        };
        gate::enter(&checked.pending, None, &UserTree, before, draft)?;
        let node = &mut draft.topology.nodes[at];
        node.files.clone_from(&checked.candidate.files);

        // The receipt goes after the caller's records, so that the records are in time order.
        let agent = submission.agent.map(String::from);
        let receipt = node.receipt().map(|receipt| Receipt { agent, ..receipt.clone() });
        node.void_receipt();
        on_publish(&edits, at, draft)?;
        draft.topology.nodes[at].records.extend(receipt.map(Record::Receipt));
        Ok(Ok(()))
    })?;
    Ok(published.map(|()| edits))
}
