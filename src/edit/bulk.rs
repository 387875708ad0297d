//! Edits many nodes at once, and then updates their specs.

use std::sync::Arc;

use super::changes::outdate_score;
use super::spec::{graph_was_saved, refresh_spec};
use crate::model::Topology;
use crate::proof::Leases;
use crate::workspace::{Result, Workspace};

/// Returns, for each node of a valid topology, whether its receipt matches the workdir.
pub type ReceiptCheck<'a> = &'a dyn Fn(&Topology) -> Result<Vec<bool>>;

/// Applies `change` and refreshes specs. `change` may be retried, so it must only edit the graph.
pub fn edit_in_bulk<T>(
    workspace: &Workspace,
    mut change: impl FnMut(&mut Topology, ReceiptCheck) -> Result<T>,
) -> Result<T> {
    let check_receipts = |topology: &Topology| {
        let snapshot = workspace.snapshot(Arc::new(topology.clone()), Leases::new());
        Ok(snapshot.assess(&mut snapshot.keys())?.iter().map(|it| it.receipt_matches).collect())
    };
    let ((value, before), after) = workspace.record(|before, draft| {
        let value = change(&mut draft.topology, &check_receipts)?;
        for (node, old) in draft.topology.nodes.iter_mut().zip(&before.topology.nodes) {
            outdate_score(old, node);
        }
        Ok((value, Arc::clone(&before.topology)))
    })?;
    for old in &before.nodes {
        let new = after.dag.find(old.id.as_str()).map(|at| after.node(at));
        if let Some(new) = new.filter(|new| *new != old) {
            refresh_spec(workspace, old, new).map_err(graph_was_saved)?;
        }
    }
    Ok(value)
}
