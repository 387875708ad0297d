//! Finds the nodes that have no gate.

use crate::model::{Node, Status, Topology};

/// The live nodes that have no gate, by index.
#[derive(Default)]
pub struct NodesWithoutGate {
    pub open: Vec<usize>,
    /// Nodes that their author has blocked, which need no gate yet.
    pub held: Vec<usize>,
    /// Nodes that the file marks as done.
    pub finished: Vec<usize>,
}

impl NodesWithoutGate {
    pub fn of(topology: &Topology) -> Self {
        let mut without_gate = Self::default();
        for (at, node) in topology.nodes.iter().enumerate().filter(|(_, node)| !node.has_gate()) {
            match node.status {
                Status::Done | Status::Unproven => without_gate.finished.push(at),
                _ if needs_gate(node) => without_gate.open.push(at),
                Status::Blocked => without_gate.held.push(at),
                _ => {}
            }
        }
        without_gate
    }

    /// The command that gives these nodes gates, or that explains why it cannot.
    pub fn command_to_add_gates(&self, topology: &Topology) -> Option<&'static str> {
        if !self.open.is_empty() && !topology.settings.proof_is_required() {
            Some("topo plan --gates")
        } else {
            (!self.finished.is_empty()).then_some("topo adopt")
        }
    }

    pub fn count(&self) -> usize {
        self.open.len() + self.held.len() + self.finished.len()
    }
}

pub fn needs_gate(node: &Node) -> bool {
    let is_finished = matches!(node.status, Status::Done | Status::Unproven);
    !node.has_gate() && !is_finished && (!node.is_killed_or_blocked() || node.awaits_gate())
}
