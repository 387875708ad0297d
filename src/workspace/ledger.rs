//! What a pass and a failure each leave on record.

use super::transaction::Draft;
use super::{Result, Ruling, Snapshot, Verdict, now};
use crate::model::{Attempt, Failure, Node, Outcome, Receipt, Record, Sight, Status};
use crate::proof::{Tree, gate_digest, pins};

/// A pass or a failure, ready to be written down.
pub struct Entry {
    pub verdict: Verdict,
    /// What the gate saw.
    pub seen: Receipt,
}

/// Enters a verdict in `draft`, which may be newer than the graph that the gate was taken from.
/// A receipt is safe to enter regardless, since it is only believed while its key matches.
pub fn enter(
    entry: &Entry,
    agent: Option<&str>,
    before: &Snapshot,
    draft: &mut Draft,
    tree: &mut Tree,
) -> Result<()> {
    let Verdict { id, ruling, recheck, run } = &entry.verdict;
    let Some(at) = before.dag.find(id.as_str()) else { return Ok(()) };
    let node = &mut draft.topology.nodes[at];
    if gate_digest(node) != entry.seen.gate {
        return Ok(());
    }
    let agent = agent.filter(|_| !recheck);
    pins::pin(node, tree)?;
    node.forget_failure();

    if let Ruling::Failed(cause) = ruling {
        node.void_receipt();
        if !node.is_set_aside() {
            node.status = Status::GateFail;
        }
        if !recheck {
            attempt(
                node,
                if agent.is_some() { Outcome::FalseClaim } else { Outcome::Failed },
                agent,
            );
        }
        let tail = run.as_ref().map(|run| run.tail.clone()).unwrap_or_default();
        node.records.push(Record::Failure(Failure {
            cause: cause.to_string(),
            at: Some(now()),
            tail,
        }));
        return Ok(());
    }

    if agent.is_some() && node.receipt().is_none() {
        attempt(node, Outcome::Proven, agent);
    }
    node.note_seen(Sight::Proven, &entry.seen.gate);
    issue(node, &entry.seen, agent);
    if !recheck {
        draft.leases.remove(id);
        // A recheck moves no pin. If it did, a worker could edit its test, and have the edit
        // blessed by the automatic recheck of the node that wrote the test.
        for (_, other) in
            draft.topology.nodes.iter_mut().enumerate().filter(|&(other, _)| other != at)
        {
            pins::follow(other, &before.node(at).files, tree)?;
        }
    }
    Ok(())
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

fn attempt(node: &mut Node, outcome: Outcome, agent: Option<&str>) {
    node.records.push(Record::Attempt(Attempt {
        outcome: outcome.to_string(),
        agent: agent.map(str::to_owned),
        at: Some(now()),
    }));
}
