//! Ends an attempt.

use crate::edit;
use crate::event::OutcomeReport;
use crate::gate::{GateSettings, Worker};
use crate::landing::{self, AttemptFailure, Landing, Rejection, Submission, SubmittedWork};
use crate::model::{Attribute, Failure, FollowUp, Hold, Id, Outcome, Record};
use crate::proof::gate_digest;
use crate::system::git::Diff;
use crate::workspace::{Result, Workspace, brief_reason, names, now};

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

pub fn land_submission(
    workspace: &Workspace,
    submission: &Submission,
    worker: Worker,
    follow_ups: &[FollowUp],
    settings: GateSettings,
) -> Result<Landing> {
    let mut added = Vec::new();
    let landing = landing::land(workspace, submission, settings, &mut |_, at, draft| {
        draft.topology.nodes[at].records.push(worker.attempt(Outcome::Landed));
        added = edit::add_follow_ups(&mut draft.topology, Some(submission.node), follow_ups)?;
        Ok(())
    })?;
    edit::write_follow_up_specs(workspace, &added);
    if let SubmittedWork::Diff { edits, .. } = submission.work {
        let kept = if landing.result.is_ok() { &[] } else { edits };
        workspace.keep_diff(
            &workspace.load_quietly()?,
            submission.node,
            kept,
            submission.temp_root,
        )?;
    }
    Ok(landing)
}

pub fn landing_report(id: &Id, result: &Result<Diff, Rejection>) -> OutcomeReport {
    let (outcome, counted, tail) = match result {
        Ok(_) => (Outcome::Landed.as_str(), true, ""),
        Err(Rejection::Failed(failure)) => (failure.outcome.as_str(), true, failure.tail.as_str()),
        Err(Rejection::Conflict(_)) => (Outcome::Conflict.as_str(), false, ""),
        Err(Rejection::Redefined) => ("held", false, ""),
        Err(Rejection::Declined(_)) => ("declined", false, ""),
    };
    let why = match result {
        Ok(diff) if diff.is_empty() => "its gate is green".into(),
        Ok(diff) => names(diff.iter().map(|edit| &edit.path)),
        Err(rejection) => rejection.to_string(),
    };
    OutcomeReport { counted, tail: tail.to_owned(), ..OutcomeReport::new(id, outcome, why) }
}
