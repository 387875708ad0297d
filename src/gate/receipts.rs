//! What a pass and a failure each leave on record.

use super::result::{FailureReason, GateResult, GateStatus};
use crate::checkout::GateTree;
use crate::model::{Failure, Node, Observation, Receipt, Record, Status};
use crate::proof::{gate_digest, pins};
use crate::workspace::{Draft, Result, Snapshot, now};

/// A pass or a failure, ready to be written down.
#[derive(Clone)]
pub struct PendingResult {
    pub result: GateResult,
    /// What the gate saw.
    pub seen: Receipt,
}

/// Someone's claim that the named nodes are done. Each result of theirs ends an attempt.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub agent: Option<&'a str>,
    /// Counts the attempt. It is given the node's index, before the result itself is entered.
    pub count: &'a dyn Fn(&GateResult, usize, &mut Draft),
}

/// Enters verdicts in `draft`, and says of each whether it was entered.
///
/// The draft may be newer than the graph that the gates were taken from. A verdict on a gate that
/// is no longer there is dropped. Any other is safe, as a receipt counts only while its key matches.
pub fn enter(
    entries: &[PendingResult],
    claim: Option<Claim>,
    tree: &dyn GateTree,
    before: &Snapshot,
    draft: &mut Draft,
) -> Result<Vec<bool>> {
    let mut tree = tree.files(before);
    let (mut entered, mut writers) = (Vec::new(), Vec::new());
    for PendingResult { result, seen } in entries {
        let at = before.dag.find(result.id.as_str());
        let at = at.filter(|&at| gate_digest(before.node(at)) == seen.gate);
        entered.push(at.is_some());
        let Some(at) = at else { continue };

        let claim = claim.filter(|_| !result.recheck);
        pins::pin(&mut draft.topology.nodes[at], &mut tree)?;
        claim.inspect(|claim| (claim.count)(result, at, draft));
        let node = &mut draft.topology.nodes[at];

        node.forget_failure();
        match &result.status {
            GateStatus::Failed(cause) => fail(node, result, cause),
            _ => pass(node, seen, claim.and_then(|claim| claim.agent)),
        }
        // A recheck moves no pin. If it did, a worker could edit its test, and have the edit
        // blessed by the automatic recheck of the node that wrote the test.
        if result.is_good() && !result.recheck {
            draft.leases.remove(&result.id);
            writers.push(before.node(at));
        }
    }
    pins::follow(&mut draft.topology.nodes, &writers, &mut tree)?;
    Ok(entered)
}

fn fail(node: &mut Node, result: &GateResult, cause: &FailureReason) {
    // Without its receipt a `once` step would be handed out again. It stays held instead.
    if !node.once {
        node.void_receipt();
    }
    if !node.is_killed_or_blocked() {
        node.status = Status::GateFail;
    }

    let tail = result.tail();
    node.records.push(Record::Failure(Failure { cause: cause.to_string(), at: Some(now()), tail }));
}

fn pass(node: &mut Node, seen: &Receipt, agent: Option<&str>) {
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
