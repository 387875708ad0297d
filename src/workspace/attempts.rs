//! The two ends of an attempt: the gate that runs before it, and the record of one that did not land.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::ledger::{self, Entry};
use super::prover::{Goal, Keep, Prover};
use super::scores::brief_reason;
use super::transaction::Draft;
use super::{Cause, Result, Ruling, Running, Snapshot, Survey, Verdict, Workspace, now};
use crate::model::{
    Attempt, Attribute, Colour, Failure, Hold, Id, Kind, Lease, Node, Outcome, Record, Sight,
    State, Status, Usage,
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
pub struct Setback {
    pub outcome: Outcome,
    pub cause: String,
    pub tail: String,
}

/// The nodes that a run would like to begin.
pub struct Opening {
    pub nodes: HashMap<Id, Terms>,
    /// The lock that the run's leases end with.
    pub runner: PathBuf,
    pub in_place: bool,
    /// Nothing is leased or held: a green gate may earn a receipt, and that is all.
    pub gate_only: bool,
}

#[derive(Default)]
pub struct Terms {
    pub agent: String,
    pub is_reviewed: bool,
}

pub struct Opened {
    pub starts: HashMap<Id, Start>,
    pub base: Option<String>,
    pub snapshot: Snapshot,
}

/// What the gate said before any worker did.
pub enum Start {
    /// It is leased, and needs a worker.
    Work {
        verdict: Verdict,
        /// For work in place whose gate proves nothing without a change: the tree's digest.
        fingerprint: Option<String>,
    },
    /// It has its receipt.
    Green,
    Hollow,
    /// No worker could help.
    Hopeless(Cause),
    /// Only its gate was wanted, or someone else got to it first.
    Passed,
}

pub enum Close<'a> {
    Failed(&'a Setback),
    /// With the reason, if the hold does not say it all.
    Held(Hold, &'a str),
    /// It is not counted, and the worker may have done something.
    CutShort,
    /// It is not counted, and the worker did nothing.
    NotBegun,
}

impl Setback {
    pub fn new(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { outcome, cause: cause.into(), tail: String::new() }
    }
}

impl Worker<'_> {
    pub(super) fn attempt(self, outcome: Outcome) -> Record {
        Record::Attempt(Attempt {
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
        || node.has_seen(Sight::Proven, &gate)
        || node.has_seen(Sight::Red, &gate)
}

pub(super) fn fingerprint(snapshot: &Snapshot) -> Result<String> {
    Ok(seal::fingerprint(&snapshot.topology, &mut snapshot.tree())?.digest.to_string())
}

/// For work in place: how anything protected differs from its pin. Another node's file may, if it is
/// for this node or one at work to write.
pub(super) fn broken_pins(snapshot: &Snapshot, node: &Node) -> Result<Option<Cause>> {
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
    Ok((!changes.is_empty()).then_some(Cause::Protected(changes)))
}

impl Workspace {
    /// Runs the nodes' gates, and leases those that need a worker. With a `survey`, it also returns the
    /// commit for them to start from.
    pub fn open_attempts(
        &self,
        opening: &Opening,
        survey: Option<&Survey>,
        running: &mut Running,
    ) -> Result<Opened> {
        let (snapshot, _calm) = self.load_calm()?;
        let goal = Goal::Named(opening.nodes.keys().cloned().collect());
        let proved = Prover::new(self, goal, running).keep(Keep::Nothing).run(snapshot)?;
        let base = survey.map(|survey| survey.commit(Some(&proved.snapshot))).transpose()?;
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
                    _ => Start::Passed,
                };
                starts.insert(id.clone(), start);
            }
            Ok(starts)
        })?;
        Ok(Opened { starts, base, snapshot })
    }

    /// Ends an attempt that did not land, and its lease. Nothing that was proven is voided: the tree
    /// is as it was.
    pub fn close_attempt(&self, id: &Id, worker: Worker, close: &Close) -> Result<()> {
        let closed = self.record(|before, draft| {
            draft.leases.retain(|leased, lease| leased != id || lease.runner.is_none());
            let Some(at) = before.dag.find(id.as_str()) else { return Ok(()) };
            let node = &mut draft.topology.nodes[at];
            let came_to_an_end = match close {
                Close::Failed(Setback { outcome, cause, tail }) => {
                    let (cause, tail) = (cause.clone(), tail.clone());
                    node.forget_failure();
                    node.records.push(worker.attempt(*outcome));
                    node.records.push(Record::Failure(Failure { cause, at: Some(now()), tail }));
                    // To try a command again is to repeat it. An agent can be told what went wrong.
                    node.get(Attribute::Run).is_none()
                        && !matches!(outcome, Outcome::TimedOut | Outcome::Conflict)
                }
                Close::Held(hold, reason) => {
                    node.hold(*hold, &gate_digest(node), &brief_reason(reason));
                    false
                }
                Close::CutShort => false,
                Close::NotBegun => true,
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
    opening: &Opening,
    entry: &Entry,
    at: usize,
    before: &Snapshot,
    draft: &mut Draft,
) -> Result<Start> {
    let (node, gate) = (&mut draft.topology.nodes[at], &entry.seen.gate);
    if let Some(cause) = opening.in_place.then(|| broken_pins(before, node)).transpose()?.flatten()
    {
        return Ok(Start::Hopeless(cause));
    }
    let is_unreviewed = node.has_seen(Sight::Unreviewed, gate);
    match &entry.verdict.ruling {
        Ruling::Passed if green_is_proof(node) && !is_unreviewed => {
            ledger::enter(std::slice::from_ref(entry), None, before, draft)?;
            return Ok(Start::Green);
        }
        _ if opening.gate_only => return Ok(Start::Passed),
        Ruling::Passed if node.colour_before_work() == Colour::Red && !is_unreviewed => {
            node.hold(Hold::Hollow, gate, "");
            return Ok(Start::Hollow);
        }
        Ruling::Failed(cause @ Cause::Protected(_)) => return Ok(Start::Hopeless(cause.clone())),
        Ruling::Failed(cause)
            if cause.is_failure_to_start() && node.has_seen(Sight::Proven, gate) =>
        {
            return Ok(Start::Hopeless(cause.clone()));
        }
        Ruling::Failed(_) if node.colour_before_work() != Colour::Green => {
            node.note_seen(Sight::Red, gate);
        }
        _ => {}
    }
    // Marked now and cleared at the end, so that the mark is there after any kind of death.
    if node.once {
        node.hold(Hold::CutShort, gate, "");
    }
    if opening.in_place && opening.nodes[&node.id].is_reviewed {
        node.note_seen(Sight::Unreviewed, gate);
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
    Ok(Start::Work { verdict: entry.verdict.clone(), fingerprint: fingerprint.transpose()? })
}
