//! What a pass and a failure each leave on record.

use super::result::{FailureReason, GateResult, GateStatus};
use crate::checkout::GateTree;
use crate::model::{
    AttemptRecord, Failure, Node, Observation, Outcome, Receipt, Record, Status, Usage,
};
use crate::proof::{gate_digest, pins};
use crate::workspace::{Draft, Result, Snapshot, now};

/// A pass or a failure, ready to be written down.
#[derive(Clone)]
pub struct PendingResult {
    pub verdict: GateResult,
    /// What the gate saw.
    pub seen: Receipt,
}

/// Enters verdicts in `draft`, and says of each whether it was entered.
///
/// The draft may be newer than the graph that the gates were taken from. A verdict on a gate that
/// is no longer there is dropped. Any other is safe, as a receipt counts only while its key matches.
pub fn enter(
    entries: &[PendingResult],
    agent: Option<&str>,
    tree: &dyn GateTree,
    before: &Snapshot,
    draft: &mut Draft,
) -> Result<Vec<bool>> {
    let mut tree = tree.files(before);
    let (mut entered, mut writers) = (Vec::new(), Vec::new());
    for PendingResult { verdict, seen } in entries {
        let at = before
            .dag
            .find(verdict.id.as_str())
            .filter(|&at| gate_digest(before.node(at)) == seen.gate);
        entered.push(at.is_some());
        let Some(at) = at else { continue };

        let (node, agent) = (&mut draft.topology.nodes[at], agent.filter(|_| !verdict.recheck));
        pins::pin(node, &mut tree)?;
        node.forget_failure();
        match &verdict.status {
            GateStatus::Failed(cause) => fail(node, verdict, cause, agent),
            _ => pass(node, seen, agent),
        }
        // A recheck moves no pin. If it did, a worker could edit its test, and have the edit
        // blessed by the automatic recheck of the node that wrote the test.
        if verdict.is_good() && !verdict.recheck {
            draft.leases.remove(&verdict.id);
            writers.push(before.node(at));
        }
    }
    pins::follow(&mut draft.topology.nodes, &writers, &mut tree)?;
    Ok(entered)
}

fn fail(node: &mut Node, verdict: &GateResult, cause: &FailureReason, agent: Option<&str>) {
    // Without its receipt a `once` step would be handed out again. It stays held instead.
    if !node.once {
        node.void_receipt();
    }
    if !node.is_killed_or_blocked() {
        node.status = Status::GateFail;
    }
    if !verdict.recheck {
        attempt(node, if agent.is_some() { Outcome::FalseClaim } else { Outcome::Failed }, agent);
    }
    let tail = verdict.run.as_ref().map(|run| run.tail.clone()).unwrap_or_default();
    node.records.push(Record::Failure(Failure { cause: cause.to_string(), at: Some(now()), tail }));
}

fn pass(node: &mut Node, seen: &Receipt, agent: Option<&str>) {
    if agent.is_some() && node.receipt().is_none() {
        attempt(node, Outcome::Proven, agent);
    }
    node.record_observation(Observation::Proven, &seen.gate);
    node.lift_hold();
    node.forget_observation(Observation::Unreviewed);
    issue(node, seen, agent);
}

/// A receipt for the same key stays as it is, and one renewed by a recheck keeps its agent.
fn issue(node: &mut Node, seen: &Receipt, agent: Option<&str>) {
    let old = node.receipt();
    if old.is_some_and(|old| old.key == seen.key) {
        return;
    }
    let agent =
        agent.map(str::to_owned).or_else(|| old.filter(|_| !node.is_human())?.agent.clone());
    node.void_receipt();
    node.records.push(Record::Receipt(Receipt { agent, at: Some(now()), ..seen.clone() }));
}

pub fn attempt(node: &mut Node, outcome: Outcome, agent: Option<&str>) {
    node.records.push(Worker { agent, usage: &Usage::default() }.attempt(outcome));
}

/// Who did some work, and what it took.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub agent: Option<&'a str>,
    pub usage: &'a Usage,
}

impl Worker<'_> {
    pub fn attempt(self, outcome: Outcome) -> Record {
        Record::Attempt(AttemptRecord {
            outcome: outcome.to_string(),
            agent: self.agent.map(str::to_owned),
            at: Some(now()),
            usage: self.usage.clone(),
        })
    }
}
