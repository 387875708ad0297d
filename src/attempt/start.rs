//! The two ends of an attempt: the gate that runs before it, and the record of one that did not land.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;

use crate::checkout::{BaseBuilder, UserTree};
use crate::gate::{
    FailureReason, GateResult, GateRunner, GateSelection, GateSettings, GateStatus, PendingResult,
    Persist, broken_pins, fingerprint, green_is_proof, receipts,
};
use crate::model::{Colour, Hold, Id, Lease, Observation, State};
use crate::proof::{gate_digest, pins};
use crate::workspace::{Draft, Result, Snapshot, Workspace};

/// The nodes that a run would like to begin.
pub struct StartRequest {
    pub nodes: HashMap<Id, StartOptions>,
    /// The lock that the run's leases end with.
    pub runner: PathBuf,
    pub in_place: bool,
    /// Nothing is leased or held: a green gate may earn a receipt, and that is all.
    pub gate_only: bool,
}

#[derive(Default)]
pub struct StartOptions {
    pub agent: String,
    pub is_reviewed: bool,
}

pub struct StartedNodes {
    pub starts: HashMap<Id, StartResult>,
    pub base: Option<String>,
    pub snapshot: Snapshot,
}

/// What the gate said before any worker did.
pub enum StartResult {
    /// It is leased, and needs a worker.
    Work {
        verdict: GateResult,
        /// For work in place whose gate proves nothing without a change: the tree's digest.
        fingerprint: Option<String>,
    },
    /// It has its receipt.
    Green,
    Hollow,
    /// No worker could help.
    CannotPass(FailureReason),
    /// Only its gate was wanted, or someone else got to it first.
    Passed,
}

/// Runs the nodes' gates, and leases those that need a worker. With a `base_builder`, it also returns the
/// commit for them to start from.
pub fn open_attempts(
    workspace: &Workspace,
    opening: &StartRequest,
    base_builder: Option<&BaseBuilder>,
    settings: GateSettings,
) -> Result<StartedNodes> {
    let (snapshot, _calm) = workspace.lock_shared()?;
    let goal = GateSelection::Named(opening.nodes.keys().cloned().collect());
    let proved = GateRunner::new(workspace, goal, settings).keep(Persist::Nothing).run(snapshot)?;
    let base =
        base_builder.map(|base_builder| base_builder.commit(Some(&proved.snapshot))).transpose()?;
    let mut entries = proved.withheld;
    // A gate may have run twice. The last run is the one that stands.
    entries.reverse();
    entries.sort_by(|a, b| a.verdict.id.cmp(&b.verdict.id));
    entries.dedup_by(|a, b| a.verdict.id == b.verdict.id);

    let (starts, snapshot) = workspace.record(|before, draft| {
        let assessment = before.assess(&mut before.keys())?;
        let mut starts = HashMap::new();
        for entry in entries.iter().filter(|entry| opening.nodes.contains_key(&entry.verdict.id)) {
            let id = &entry.verdict.id;
            let at = before.dag.find(id.as_str());
            let at = at.filter(|&at| gate_digest(before.node(at)) == entry.seen.gate);
            let start = match at.map(|at| (at, assessment[at].state)) {
                Some((at, State::Ready)) => open(opening, entry, at, before, draft)?,
                Some((at, State::Exhausted)) if opening.gate_only => {
                    open(opening, entry, at, before, draft)?
                }
                _ => StartResult::Passed,
            };
            starts.insert(id.clone(), start);
        }
        Ok(starts)
    })?;
    Ok(StartedNodes { starts, base, snapshot })
}

fn open(
    opening: &StartRequest,
    entry: &PendingResult,
    at: usize,
    before: &Snapshot,
    draft: &mut Draft,
) -> Result<StartResult> {
    let (node, gate) = (&mut draft.topology.nodes[at], &entry.seen.gate);
    if let Some(cause) = opening.in_place.then(|| broken_pins(before, node)).transpose()?.flatten()
    {
        return Ok(StartResult::CannotPass(cause));
    }
    let is_unreviewed = node.has_observed(Observation::Unreviewed, gate);
    match &entry.verdict.status {
        GateStatus::Passed if green_is_proof(node) && !is_unreviewed => {
            receipts::enter(std::slice::from_ref(entry), None, &UserTree, before, draft)?;
            return Ok(StartResult::Green);
        }
        _ if opening.gate_only => return Ok(StartResult::Passed),
        GateStatus::Passed if node.colour_before_work() == Colour::Red && !is_unreviewed => {
            node.hold(Hold::Hollow, gate, "");
            return Ok(StartResult::Hollow);
        }
        GateStatus::Failed(cause @ FailureReason::Protected(_)) => {
            return Ok(StartResult::CannotPass(cause.clone()));
        }
        GateStatus::Failed(cause)
            if cause.is_failure_to_start() && node.has_observed(Observation::Proven, gate) =>
        {
            return Ok(StartResult::CannotPass(cause.clone()));
        }
        GateStatus::Failed(_) if node.colour_before_work() != Colour::Green => {
            node.record_observation(Observation::Red, gate);
        }
        _ => {}
    }
    // Marked now and cleared at the end, so that the mark is there after any kind of death.
    if node.once {
        node.hold(Hold::CutShort, gate, "");
    }
    if opening.in_place && opening.nodes[&node.id].is_reviewed {
        node.record_observation(Observation::Unreviewed, gate);
    }
    let fingerprint = (opening.in_place && !green_is_proof(node)).then(|| fingerprint(before));
    let lease = Lease {
        agent: opening.nodes[&node.id].agent.clone(),
        expires: Timestamp::MAX,
        runner: Some(opening.runner.clone()),
        apart: !opening.in_place,
    };
    draft.leases.insert(node.id.clone(), lease);

    // Work in place leaves no diff to inspect, so pins are all that guards any node's tests.
    let mut tree = before.tree();
    let pinned = if opening.in_place { 0..draft.topology.nodes.len() } else { at..at + 1 };
    draft.topology.nodes[pinned].iter_mut().try_for_each(|node| pins::pin(node, &mut tree))?;
    Ok(StartResult::Work { verdict: entry.verdict.clone(), fingerprint: fingerprint.transpose()? })
}
