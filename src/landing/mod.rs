//! Turns a worker's diff into published work.
//!
//! A landing has three steps. [`prepare()`] checks the diff's scope and merges it, [`check()`] runs
//! the gates and records nothing, and [`publish()`] writes all the receipts at once. While the
//! gates run, the diff is in the user's tree, and an undo log can roll it back.

mod branch;
mod check;
mod history;
mod merge;
mod patches;
mod placed;
mod prepare;
mod publish;
mod rejection;
mod scope;
mod worktree;

use std::collections::HashSet;
use std::path::Path;

pub use branch::{has_work_to_branch, make_branch};
pub use history::whole_change;
pub use patches::{Patch, emit_patches, patches_in, read_patch};
pub use rejection::{AttemptFailure, Rejection};
pub use worktree::worktree_diff;

use crate::checkout::UserTree;
use crate::gate::{GateResult, GateRunner, GateSelection, GateSettings, GateStatus};
use crate::model::{Definition, Id};
use crate::system::crash;
use crate::system::git::{Diff, Edit};
use crate::workspace::{Draft, Result, Snapshot, Workspace};
use check::check;
use placed::PlacedDiff;
use prepare::{Candidate, prepare};
use publish::publish;

/// One node's work, submitted for landing.
pub struct Submission<'a> {
    pub node: &'a Id,
    /// The node's definition when the work began.
    pub definition: &'a Definition,
    pub work: SubmittedWork<'a>,
    pub agent: Option<&'a str>,
    /// The temporary folder that the gates' processes belong to.
    pub temp_root: &'a Path,
}

#[derive(Clone, Copy)]
pub enum SubmittedWork<'a> {
    Diff {
        edits: &'a [Edit],
        /// The root of the checkout that holds the work, if a gate may be run there.
        checkout: Option<&'a Path>,
    },
    /// The work was done in the workdir. `fingerprint` is the workdir's digest before the work.
    InPlace { fingerprint: Option<&'a str> },
}

pub struct Landing {
    /// The edits that were made to the user's tree, or why there were none.
    pub result: Result<Diff, Rejection>,
    /// The results of the rechecks that ran without the diff.
    pub rechecks: Vec<GateResult>,
}

/// Adds the caller's own records to the write that publishes the work. The callback receives the
/// edits and the node's index, and may be called more than once.
pub type OnPublish<'a> = &'a mut dyn FnMut(&[Edit], usize, &mut Draft) -> Result<()>;

/// Lands the work if its gates pass. Recording a rejection is left to the caller.
pub fn land(
    workspace: &Workspace,
    submission: &Submission,
    settings: GateSettings,
    on_publish: OnPublish,
) -> Result<Landing> {
    let (snapshot, _lock) = workspace.lock_exclusive()?;
    let recheck =
        |selection, snapshot| GateRunner::new(workspace, selection, settings).prove(snapshot);
    let (mut rechecks, mut snapshot) = recheck(GateSelection::Unleased, snapshot)?;
    loop {
        let (result, broken) = match prepare(&snapshot, submission)? {
            Ok(candidate) => {
                land_candidate(workspace, &snapshot, submission, &candidate, settings, on_publish)?
            }
            Err(rejection) => (Err(rejection), HashSet::new()),
        };
        if broken.is_empty() {
            return Ok(Landing { result, rechecks });
        }
        // A gate that also fails without the diff was not broken by it. Such a node loses its
        // receipt here, so the next try leaves it out, and the loop ends.
        let without_diff;
        (without_diff, snapshot) =
            recheck(GateSelection::Again(broken), workspace.load_quietly()?)?;
        let diff_is_to_blame =
            !without_diff.iter().any(|result| matches!(result.status, GateStatus::Failed(_)));
        rechecks.extend(without_diff);
        if diff_is_to_blame {
            return Ok(Landing { result, rechecks });
        }
    }
}

/// Checks and publishes a candidate. Also returns the done nodes that failed with its diff applied.
fn land_candidate(
    workspace: &Workspace,
    snapshot: &Snapshot,
    submission: &Submission,
    candidate: &Candidate,
    settings: GateSettings,
    on_publish: OnPublish,
) -> Result<(Result<Diff, Rejection>, HashSet<Id>)> {
    let mut broken = HashSet::new();
    let run_gates = || check(workspace, snapshot, candidate, &UserTree, settings);
    if let SubmittedWork::InPlace { .. } = submission.work {
        let checked = run_gates()?;
        return match checked.rejection() {
            Some(rejection) => Ok((Err(rejection), broken)),
            None => Ok((publish(workspace, submission, &checked, None, on_publish)?, broken)),
        };
    }

    let mut placed = PlacedDiff::stage(workspace, snapshot, submission, candidate)?;
    let mut gated = Vec::new();
    let mut check_and_publish = || {
        if let Some(changed) = placed.undo_log.place()? {
            return Ok(Err(Rejection::Conflict(vec![changed])));
        }
        gated.push(submission.node.clone());
        let checked = run_gates()?;
        gated = checked.gated();
        crash::point();
        match checked.rejection() {
            None => publish(workspace, submission, &checked, Some(&mut placed), on_publish),
            Some(_) if !placed.undo_log.is_still_applied()? => {
                let why = "something took its diff out while the gates ran";
                Ok(Err(Rejection::Declined(why.into())))
            }
            Some(mut rejection) => {
                broken = checked.broken();
                if let Rejection::Failed(failure) = &mut rejection
                    && candidate.edits.is_empty()
                {
                    failure.cause += ", and it had changed nothing";
                }
                Ok(Err(rejection))
            }
        }
    };
    let result = check_and_publish();
    match result {
        Ok(Ok(_)) => placed.undo_log.keep()?,
        _ => placed.roll_back(workspace, snapshot, &gated)?,
    }
    Ok((result?, broken))
}
