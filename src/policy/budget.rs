//! How many attempts a node has spent, and how many it has.

use serde::Serialize;

use crate::model::{Node, Outcome, Topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Attempts {
    pub spent: u32,
    pub allowed: u32,
}

impl Attempts {
    pub fn of(topology: &Topology, node: &Node) -> Self {
        let inherited = topology.tombstones.get(&node.id).map_or(0, |tombstone| tombstone.attempts);
        let costly = node.attempts().filter(|attempt| attempt.outcome != Outcome::Proven.as_str());
        Self {
            spent: costly.fold(inherited, |spent, _| spent.saturating_add(1)),
            allowed: node.max_attempts.unwrap_or_else(|| topology.settings.max_attempts()),
        }
    }

    pub fn are_exhausted(self) -> bool {
        self.spent >= self.allowed
    }
}
