//! The two ends of an attempt: the gate that runs before it, and the record of one that did not land.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::ledger::{self, PendingResult};
use super::prover::{GateRunner, GateSelection, Persist};
use super::scores::brief_reason;
use super::transaction::Draft;
use super::{
    BaseBuilder, FailureReason, GateResult, GateSettings, GateStatus, Result, Snapshot, Workspace,
    now,
};
use crate::model::{
    AttemptRecord, Attribute, Colour, Failure, Hold, Id, Kind, Lease, Node, Observation, Outcome,
    Record, State, Status, Usage,
};
use crate::proof::{gate_digest, pins, seal};

/// Who did some work, and what it took.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub agent: Option<&'a str>,
    pub usage: &'a Usage,
}

/// Why an attempt failed.
#[derive(Clone, Debug)]
pub struct AttemptFailure {
    pub outcome: Outcome,
    pub cause: String,
    pub tail: String,
}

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

pub enum AttemptEnd<'a> {
    Failed(&'a AttemptFailure),
    /// With the reason, if the hold does not say it all.
    Held(Hold, &'a str),
    /// It is not counted, and the worker may have done something.
    CutShort,
    /// It is not counted, and the worker did nothing.
    NotBegun,
}

impl AttemptFailure {
    pub fn new(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { outcome, cause: cause.into(), tail: String::new() }
    }
}

impl Worker<'_> {
    pub(super) fn attempt(self, outcome: Outcome) -> Record {
        Record::Attempt(AttemptRecord {
            outcome: outcome.to_string(),
            agent: self.agent.map(str::to_owned),
            at: Some(now()),
            usage: self.usage.clone(),
        })
    }
}

/// Whether a green gate shows that the node is done, though nobody has changed anything.
pub(super) fn green_is_proof(node: &Node) -> bool {
    let gate = gate_digest(node);
    node.kind == Kind::Check
        || node.has_observed(Observation::Proven, &gate)
        || node.has_observed(Observation::Red, &gate)
}

pub(super) fn fingerprint(snapshot: &Snapshot) -> Result<String> {
    Ok(seal::fingerprint(&snapshot.topology, &mut snapshot.tree())?.digest.to_string())
}

/// For work in place: how anything protected differs from its pin. Another node's file may, if it is
/// for this node or one at work to write.
pub(super) fn broken_pins(snapshot: &Snapshot, node: &Node) -> Result<Option<FailureReason>> {
    let (nodes, mut tree, mut changes) = (&snapshot.topology.nodes, snapshot.tree(), Vec::new());
    let at_work = nodes.iter().filter(|other| snapshot.leases.contains_key(&other.id));
    let written: Vec<_> = at_work.chain([node]).flat_map(|writer| &writer.files).collect();
    for guard in nodes.iter().filter(|guard| guard.status != Status::Killed) {
        let may_differ = |name: &str| {
            guard.id != node.id
                && written.iter().any(|path| path.covers(name.trim_end_matches('/')))
        };
        for change in pins::broken(guard, &mut tree)? {
            if !change.file().is_some_and(may_differ) && !changes.contains(&change) {
                changes.push(change);
            }
        }
    }
    Ok((!changes.is_empty()).then_some(FailureReason::Protected(changes)))
}

impl Workspace {
    /// Runs the nodes' gates, and leases those that need a worker. With a `base_builder`, it also returns the
    /// commit for them to start from.
    pub fn open_attempts(
        &self,
        opening: &StartRequest,
        base_builder: Option<&BaseBuilder>,
        running: &mut GateSettings,
    ) -> Result<StartedNodes> {
        let (snapshot, _calm) = self.lock_shared()?;
        let goal = GateSelection::Named(opening.nodes.keys().cloned().collect());
        let proved = GateRunner::new(self, goal, running).keep(Persist::Nothing).run(snapshot)?;
        let base = base_builder
            .map(|base_builder| base_builder.commit(Some(&proved.snapshot)))
            .transpose()?;
        let mut entries = proved.withheld;
        // A gate may have run twice. The last run is the one that stands.
        entries.reverse();
        entries.sort_by(|a, b| a.verdict.id.cmp(&b.verdict.id));
        entries.dedup_by(|a, b| a.verdict.id == b.verdict.id);

        let (starts, snapshot) = self.record(|before, draft| {
            let assessment = before.assess(&mut before.keys())?;
            let mut starts = HashMap::new();
            for entry in
                entries.iter().filter(|entry| opening.nodes.contains_key(&entry.verdict.id))
            {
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

    /// Ends an attempt that did not land, and its lease. Nothing that was proven is voided: the tree
    /// is as it was.
    pub fn close_attempt(&self, id: &Id, worker: Worker, close: &AttemptEnd) -> Result<()> {
        let closed = self.record(|before, draft| {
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
            ledger::enter(std::slice::from_ref(entry), None, before, draft)?;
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
