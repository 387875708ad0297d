//! Checks proposed gates, and applies them to nodes that have none.

use super::batch::NewNode;
use super::bulk::edit_in_bulk;
use super::changes::NodeChanges;
use super::imported::is_unstarted;
use crate::model::{Attribute, Code, Diagnostic, Kind, Node, Setting, Topology, text};
use crate::policy;
use crate::proof::pins;
use crate::query::needs_gate;
use crate::workspace::{Result, Snapshot, Workspace};

/// The only attributes that a proposal may change.
const PROPOSED: [Attribute; 6] = [
    Attribute::Files,
    Attribute::Inputs,
    Attribute::Artifacts,
    Attribute::Protect,
    Attribute::Verify,
    Attribute::Preflight,
];

/// Proposed gates for unfinished nodes, and optionally a whole gate.
pub struct GateProposal {
    pub nodes: Vec<NewNode>,
    pub whole: String,
}

impl GateProposal {
    /// Keeps the gates for unfinished nodes that have none, and the files for imported nodes that
    /// lack only those. Returns the problems found.
    pub fn retain_valid(&mut self, snapshot: &Snapshot) -> Vec<String> {
        let mut problems = Vec::new();
        self.nodes.retain_mut(|new| {
            let tried = snapshot.find(new.id.as_str()).and_then(|at| {
                let mut node = snapshot.node(at).clone();
                let allowed = match needs_gate(&node) {
                    true => &PROPOSED[..],
                    false if lacks_files(&node) => &[Attribute::Files],
                    false => &[],
                };
                let mut attributes = std::mem::take(&mut new.changes.attributes);
                attributes.retain(|(attribute, _)| allowed.contains(attribute));
                new.changes = NodeChanges { attributes, ..NodeChanges::default() };
                new.changes.apply(&mut node, &snapshot.topology)?;
                Ok((node.has_gate() && node != *snapshot.node(at)).then_some(node))
            });
            match &tried {
                Ok(Some(node)) => problems.extend(faults(policy::lint_node(0, node))),
                Ok(None) => {}
                Err(error) => problems.push(error.to_string()),
            }
            matches!(tried, Ok(Some(_)))
        });
        if snapshot.topology.settings.get(Setting::Verify).is_some() {
            self.whole.clear();
        }
        problems.extend(faults(policy::lint_setting(Setting::Verify, &self.whole)));
        problems.extend(self.whole.contains('\0').then(|| "the whole gate contains a NUL".into()));
        problems
    }
}

/// Whether an imported task has a command for a gate, but nothing that its worker may write.
pub fn lacks_files(node: &Node) -> bool {
    let is_imported_task = node.imports().next().is_some() && node.kind == Kind::Task;
    is_imported_task && node.command().is_some() && node.files.is_empty() && is_unstarted(node)
}

fn faults(warnings: impl IntoIterator<Item = Diagnostic>) -> Vec<String> {
    let warnings = warnings.into_iter();
    let faults = warnings.filter(|it| matches!(it.code, Code::CannotFail | Code::IgnoredFailure));
    faults.map(|fault| text::one_line(&fault.to_string())).collect()
}

/// Applies the proposal. Returns the nodes that it changed, as they were before.
pub fn accept_gates(workspace: &Workspace, proposal: &GateProposal) -> Result<Vec<Node>> {
    edit_in_bulk(workspace, |topology, _| {
        let (mut before, settings) = (Vec::new(), Topology::default());
        for node in topology.nodes.iter_mut().filter(|node| needs_gate(node) || lacks_files(node)) {
            let Some(new) = proposal.nodes.iter().find(|new| new.id == node.id) else { continue };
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

/// Undoes [`accept_gates`] for the nodes in `before`.
pub fn withdraw_gates(workspace: &Workspace, before: &[Node]) -> Result<()> {
    edit_in_bulk(workspace, |topology, _| {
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
