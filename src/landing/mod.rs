//! Taking a worker's diff into the user's tree, and believing nothing but the gates run there.
//!
//! The diff is inspected ([`fence`]), merged ([`merge`]), put in place under a [`journal`], and
//! gated along with whatever it made stale ([`trial`]). Until the one write that records the result,
//! the graph does not know of it, and the journal can take it out again.

mod branch;
mod check;
mod history;
mod merge;
mod patches;
mod roll_back;
mod scope;
mod worktree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use branch::make_branch;
pub use history::whole_change;
pub use merge::{DiffMerger, write_out};
pub use patches::{Patch, emit_patches, patches_in, read_patch};
pub use worktree::worktree_diff;

use crate::gate::{
    self, FailureReason, GateResult, GateRunner, GateSelection, GateSettings, GateStatus, Worker,
    free_of_leases, green_is_proof,
};
use crate::model::{FollowUp, Id, Node, Outcome, State, text};
use crate::proof::pins;
use crate::system::crash;
use crate::system::git::{Diff, Edit};
use crate::workspace::{GitWorkdir, LandedDiff, Result, Snapshot, UndoLog, Workspace, names};
use branch::commit_message;
use check::Checked;
use roll_back::roll_back;

pub struct Submission<'a> {
    /// As it was defined when the work began.
    pub node: &'a Node,
    pub work: SubmittedWork<'a>,
    pub worker: Worker<'a>,
    /// What its reviewers found missing. They become nodes in the write that records the landing.
    pub follow_ups: &'a [FollowUp],
    /// The [`Yard`](crate::system::Yard) that the gates' processes belong to.
    pub temp_root: &'a Path,
}

#[derive(Clone, Copy)]
pub enum SubmittedWork<'a> {
    Apart {
        diff: &'a [Edit],
        /// The top of a worktree of ours that holds the work, where a gate may be tried.
        worktree: Option<&'a Path>,
    },
    /// It was done in the workdir, whose digest had been this.
    InPlace { fingerprint: Option<&'a str> },
}

/// Only `Landed` has been recorded. The rest are for [`Workspace::close_attempt`].
pub enum LandingResult {
    Landed(Diff),
    Failed(AttemptFailure),
    /// These files were changed in the user's tree too, in a way that does not merge.
    Conflict(Vec<PathBuf>),
    Redefined,
    /// It cannot land now, through no fault of its own.
    Declined(String),
}

impl LandingResult {
    pub fn describe(&self) -> String {
        match self {
            Self::Landed(diff) if diff.is_empty() => "its gate is green".into(),
            Self::Landed(diff) => names(diff.iter().map(|edit| &edit.path)),
            Self::Failed(failure) => failure.cause.clone(),
            Self::Conflict(paths) => {
                format!("its diff does not merge with the tree: {}", names(paths))
            }
            Self::Redefined => "its definition changed during the attempt".into(),
            Self::Declined(why) => why.clone(),
        }
    }
}

pub fn land(
    workspace: &Workspace,
    offer: &Submission,
    settings: GateSettings,
) -> Result<(LandingResult, Vec<GateResult>)> {
    let (snapshot, _alone) = workspace.lock_exclusive()?;
    let (mut rechecks, mut snapshot) =
        GateRunner::new(workspace, GateSelection::Unleased, settings).prove(snapshot)?;
    let SubmittedWork::Apart { diff, .. } = offer.work else {
        return Ok((land_in_place(workspace, &snapshot, offer, settings)?, rechecks));
    };
    let git = snapshot.require_git("land work")?;
    let landing = loop {
        let (landing, broken) = land_apart(workspace, &snapshot, &git, offer, diff, settings)?;
        if broken.is_empty() {
            break landing;
        }
        // A gate that is red without the diff too was not broken by it. Each time round, one
        // more of those has lost its receipt.
        let control = GateRunner::new(workspace, GateSelection::Again(broken), settings)
            .prove(workspace.load_quietly()?)?;
        snapshot = control.1;
        rechecks.extend_from_slice(&control.0);
        if control.0.iter().all(|verdict| !matches!(verdict.status, GateStatus::Failed(_))) {
            break landing;
        }
    };
    let kept = if matches!(landing, LandingResult::Landed(_)) { &[] } else { diff };
    workspace.keep_diff(&snapshot, &offer.node.id, kept, offer.temp_root)?;
    Ok((landing, rechecks))
}

/// Also returns the nodes that were done, and failed with the diff in place.
fn land_apart(
    workspace: &Workspace,
    snapshot: &Snapshot,
    git: &GitWorkdir,
    offer: &Submission,
    diff: &[Edit],
    settings: GateSettings,
) -> Result<(LandingResult, HashSet<Id>)> {
    let alone = |landing| Ok((landing, HashSet::new()));
    let at = match find_wanted(snapshot, offer.node) {
        Ok(at) => at,
        Err(landing) => return alone(landing),
    };
    let (node, assessment) = (snapshot.node(at), snapshot.assess(&mut snapshot.keys())?);
    let needs = assessment.needs(&snapshot.dag, at);
    let broken_pins = pins::broken(node, &mut snapshot.tree())?;
    if assessment[at].state == State::Done {
        return alone(LandingResult::Declined("it is already done".into()));
    } else if needs.iter().any(|&dep| assessment[dep].state != State::Stale) {
        return alone(LandingResult::Declined(format!(
            "it needs {}",
            text::some(snapshot.ids(needs))
        )));
    } else if !broken_pins.is_empty() {
        return alone(LandingResult::Declined(FailureReason::Protected(broken_pins).to_string()));
    }

    let merger = DiffMerger::new(git, diff, offer.temp_root)?;
    let fenced = match scope::inspect(snapshot, git, node, merger.news(), offer.temp_root)? {
        Ok(fenced) => fenced,
        Err(failure) => return alone(LandingResult::Failed(failure)),
    };
    let diff = match merger.merge(&fenced)? {
        Ok(diff) => diff,
        Err(paths) => return alone(LandingResult::Conflict(paths)),
    };
    if fenced.work_in(&diff).next().is_none() && !green_is_proof(node) {
        return alone(LandingResult::Failed(changed_nothing()));
    }

    let done = snapshot.ids(assessment.in_state(State::Done)).into_iter().collect();
    let files = fenced.files_of(node, git, &diff);
    let state_dir = workspace.state_dir(snapshot);
    let mut journal = UndoLog::open(
        git,
        workspace.file(),
        &state_dir,
        &node.id,
        offer.temp_root,
        &diff,
        &merger,
    )?;
    let mut tried = Vec::new();
    let mut gate = || match journal.place()? {
        paths if !paths.is_empty() => alone(LandingResult::Conflict(paths)),
        _ => {
            tried.push(node.id.clone());
            let trial = Checked::run(workspace, snapshot, at, files.clone(), &done, settings)?;
            tried = trial.gated();
            crash::point();
            if let Some(landing) = trial.failure() {
                return match journal.is_still_there()? {
                    true => Ok((landing, trial.broken())),
                    false => alone(LandingResult::Declined(
                        "something took its diff out while the gates ran".into(),
                    )),
                };
            }
            let landed = LandedDiff {
                node: node.id.clone(),
                message: commit_message(node, offer.worker.agent, trial.key()),
                head: journal.facts.head.clone(),
                diff: if journal.is_as_placed()? {
                    diff.clone()
                } else {
                    merger.as_it_stands(&diff)?
                },
            };
            journal.passed(trial.key(), &landed)?;
            alone(trial.record(workspace, offer)?.unwrap_or(LandingResult::Landed(landed.diff)))
        }
    };
    match gate() {
        Ok(landed @ (LandingResult::Landed(_), _)) => journal.keep().map(|()| landed),
        result => {
            roll_back(workspace, journal, snapshot, offer, &diff, &tried)?;
            let (mut landing, broken) = result?;
            if let (LandingResult::Failed(failure), true) = (&mut landing, diff.is_empty()) {
                failure.cause += ", and it had changed nothing";
            }
            Ok((landing, broken))
        }
    }
}

/// There is no diff to inspect and nothing can be undone, so the pins and the gates decide.
fn land_in_place(
    workspace: &Workspace,
    snapshot: &Snapshot,
    offer: &Submission,
    settings: GateSettings,
) -> Result<LandingResult> {
    let at = match find_wanted(snapshot, offer.node) {
        Ok(at) => at,
        Err(landing) => return Ok(landing),
    };
    if let Some(cause) = gate::broken_pins(snapshot, snapshot.node(at))? {
        return Ok(LandingResult::Failed(AttemptFailure::new(Outcome::Refused, cause.to_string())));
    }
    if let SubmittedWork::InPlace { fingerprint: Some(before) } = offer.work
        && gate::fingerprint(snapshot)? == before
    {
        return Ok(LandingResult::Failed(changed_nothing()));
    }
    let nodes = snapshot.topology.nodes.iter().zip(free_of_leases(snapshot, Some(at)));
    let proven = nodes.filter(|(node, is_free)| *is_free && node.receipt().is_some());
    let proven = proven.map(|(node, _)| node.id.clone()).collect();
    let trial = Checked::run(workspace, snapshot, at, offer.node.files.clone(), &proven, settings)?;
    match trial.failure() {
        Some(landing) => Ok(landing),
        None => Ok(trial.record(workspace, offer)?.unwrap_or(LandingResult::Landed(Diff::new()))),
    }
}

/// The node as the graph now has it, provided that the work is still wanted.
fn find_wanted(snapshot: &Snapshot, node: &Node) -> Result<usize, LandingResult> {
    match snapshot.dag.find(node.id.as_str()).map(|at| (at, snapshot.node(at))) {
        None => Err(LandingResult::Declined("it was removed".into())),
        Some((_, now)) if now.is_killed_or_blocked() => {
            Err(LandingResult::Declined(format!("it was {}", now.status)))
        }
        Some((_, now)) if !now.is_defined_as(node) => Err(LandingResult::Redefined),
        Some((_, now)) if now.veto().is_some() => {
            Err(LandingResult::Declined("its plan was vetoed".into()))
        }
        Some((at, _)) => Ok(at),
    }
}

fn changed_nothing() -> AttemptFailure {
    AttemptFailure::new(
        Outcome::FalseClaim,
        "it changed nothing, and its gate has never been seen red",
    )
}

/// Why an attempt failed.
#[derive(Clone, Debug)]
pub struct AttemptFailure {
    pub outcome: Outcome,
    pub cause: String,
    pub tail: String,
}

impl AttemptFailure {
    pub fn new(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { outcome, cause: cause.into(), tail: String::new() }
    }
}
