//! The nodes that have no gate, and giving them the gates that someone has proposed.

use super::{NewNode, NodeChanges, Result, Snapshot, Workspace};
use crate::model::{Attribute, Code, Node, Setting, Status, Topology, text};
use crate::policy;
use crate::proof::pins;

/// All that a proposal may change.
const PROPOSED: [Attribute; 6] = [
    Attribute::Files,
    Attribute::Inputs,
    Attribute::Artifacts,
    Attribute::Protect,
    Attribute::Verify,
    Attribute::Preflight,
];

/// The live nodes that have no gate, by index.
#[derive(Default)]
pub struct NodesWithoutGate {
    pub open: Vec<usize>,
    /// Their author has blocked these, so they need none yet.
    pub held: Vec<usize>,
    /// The file calls these done.
    pub finished: Vec<usize>,
}

impl NodesWithoutGate {
    pub fn of(topology: &Topology) -> Self {
        let mut without_gate = Self::default();
        for (at, node) in topology.nodes.iter().enumerate().filter(|(_, node)| !node.has_gate()) {
            match node.status {
                Status::Done | Status::Unproven => without_gate.finished.push(at),
                _ if is_open(node) => without_gate.open.push(at),
                Status::Blocked => without_gate.held.push(at),
                _ => {}
            }
        }
        without_gate
    }

    /// The command that gives these nodes gates, or says why it cannot.
    pub fn way_to_proof(&self, topology: &Topology) -> Option<&'static str> {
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

fn is_open(node: &Node) -> bool {
    let is_finished = matches!(node.status, Status::Done | Status::Unproven);
    !node.has_gate() && !is_finished && (!node.is_killed_or_blocked() || node.awaits_gate())
}

/// Gates for open nodes, and perhaps one for the whole.
pub struct GateProposal {
    pub nodes: Vec<NewNode>,
    pub whole: String,
}

impl GateProposal {
    /// Drops whatever is not a gate for an open node that has none, and says what is wrong with the rest.
    pub fn vet(&mut self, snapshot: &Snapshot) -> Vec<String> {
        let mut problems = Vec::new();
        self.nodes.retain_mut(|new| {
            let tried = snapshot.find(new.id.as_str()).and_then(|at| {
                let attributes = std::mem::take(&mut new.changes.attributes);
                let attributes = attributes.into_iter().filter(|it| PROPOSED.contains(&it.0));
                new.changes =
                    NodeChanges { attributes: attributes.collect(), ..NodeChanges::default() };
                let mut node = snapshot.node(at).clone();
                new.changes.apply(&mut node, &snapshot.topology)?;
                Ok((is_open(snapshot.node(at)) && node.has_gate()).then_some(node))
            });
            match tried {
                Ok(node) => node
                    .inspect(|node| problems.extend(faults(policy::lint_node(0, node))))
                    .is_some(),
                Err(error) => {
                    problems.push(error.to_string());
                    false
                }
            }
        });
        if snapshot.topology.settings.get(Setting::Verify).is_some() {
            self.whole.clear();
        }
        problems.extend(faults(policy::lint_setting(Setting::Verify, &self.whole)));
        problems
            .extend(self.whole.contains('\0').then(|| "the gate of the whole holds a NUL".into()));
        problems
    }
}

fn faults(warnings: impl IntoIterator<Item = crate::model::Diagnostic>) -> Vec<String> {
    let warnings = warnings.into_iter();
    let faults = warnings.filter(|it| matches!(it.code, Code::CannotFail | Code::IgnoredFailure));
    faults.map(|fault| text::one_line(&fault.to_string())).collect()
}

impl Workspace {
    /// Returns the nodes that took their gates, as they were before.
    pub fn take_gates(&self, proposal: &GateProposal) -> Result<Vec<Node>> {
        self.rework(|topology, _| {
            let (mut before, settings) = (Vec::new(), Topology::default());
            for node in topology.nodes.iter_mut().filter(|node| is_open(node)) {
                let Some(new) = proposal.nodes.iter().find(|new| new.id == node.id) else {
                    continue;
                };
                before.push(node.clone());
                if node.awaits_gate() {
                    node.release();
                }
                new.changes.apply(node, &settings)?;
            }
            if topology.settings.get(Setting::Verify).is_none() {
                topology.settings.set(Setting::Verify, &proposal.whole);
            }
            Ok(before)
        })
    }

    /// Undoes [`Self::take_gates`] for the nodes in `before`.
    pub fn withdraw_gates(&self, before: &[Node]) -> Result<()> {
        self.rework(|topology, _| {
            let proof_is_required = topology.settings.proof_is_required();
            for node in &mut topology.nodes {
                let Some(old) = before.iter().find(|old| old.id == node.id) else { continue };
                for attribute in PROPOSED {
                    node.set(attribute, &old.get(attribute).unwrap_or_default())?;
                }
                pins::unpin(node);
                node.await_gate_if(proof_is_required || old.awaits_gate());
            }
            Ok(())
        })
    }
}
