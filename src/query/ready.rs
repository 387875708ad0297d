//! The order in which ready nodes are handed out.

use std::cmp::Reverse;

use crate::model::State;
use crate::proof::Assessment;
use crate::workspace::Snapshot;

/// The ready nodes: by priority, then by the longest remaining chain, then in document order.
pub fn ready_in_order(snapshot: &Snapshot, assessment: &Assessment) -> Vec<usize> {
    let chains = snapshot.dag.chain_lengths(|at| assessment[at].remains());
    let mut ready = assessment.in_state(State::Ready);
    ready.sort_by_key(|&at| (snapshot.node(at).rank(), Reverse(chains[at])));
    ready
}
