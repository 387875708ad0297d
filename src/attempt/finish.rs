//! Ends an attempt.

use crate::gate::Worker;
use crate::landing::AttemptFailure;
use crate::model::{Attribute, Failure, Hold, Id, Outcome, Record};
use crate::proof::gate_digest;
use crate::workspace::{Result, Workspace, brief_reason, now};

pub enum AttemptEnd<'a> {
    Failed(&'a AttemptFailure),
    /// With the reason, if the hold does not say it all.
    Held(Hold, &'a str),
    /// It is not counted, and the worker may have done something.
    CutShort,
    /// It is not counted, and the worker did nothing.
    NotBegun,
}

/// Ends an attempt that did not land, and its lease. Nothing that was proven is voided: the tree
/// is as it was.
pub fn close_attempt(
    workspace: &Workspace,
    id: &Id,
    worker: Worker,
    close: &AttemptEnd,
) -> Result<()> {
    let closed = workspace.record(|before, draft| {
        draft.leases.retain(|leased, lease| leased != id || lease.runner.is_none());
        let Some(at) = before.dag.find(id.as_str()) else { return Ok(()) };
        let node = &mut draft.topology.nodes[at];
        let came_to_an_end = match close {
            AttemptEnd::Failed(AttemptFailure { outcome, cause, tail }) => {
                let (cause, tail) = (cause.clone(), tail.clone());
                node.forget_failure();
                node.records.push(worker.attempt(*outcome));
                node.records.push(Record::Failure(Failure { cause, at: Some(now()), tail }));
                // To try a command again is to repeat it. An agent can be told what went wrong.
                node.get(Attribute::Run).is_none()
                    && !matches!(outcome, Outcome::TimedOut | Outcome::Conflict)
            }
            AttemptEnd::Held(hold, reason) => {
                node.hold(*hold, &gate_digest(node), &brief_reason(reason));
                false
            }
            AttemptEnd::CutShort => false,
            AttemptEnd::NotBegun => true,
        };
        // Only the run's own mark is lifted, not one that an earlier attempt left.
        if came_to_an_end && node.once && before.leases.contains_key(id) {
            node.lift_hold();
        }
        Ok(())
    });
    closed.map(drop)
}
