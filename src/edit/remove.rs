//! Removes nodes and hyperedges.

use std::collections::{BTreeSet, HashSet};

use super::result::EditResult;
use crate::model::{Id, Status, text};
use crate::policy::budget;
use crate::workspace::{Draft, Error, Result, Snapshot, UpdateKind, Workspace};

/// Removes nodes and hyperedges. Without `force`, refuses a node that live nodes depend on.
pub fn remove(workspace: &Workspace, ids: &[String], force: bool) -> Result<EditResult> {
    let saved = workspace.update(UpdateKind::Edit, |before, draft| {
        let named: HashSet<_> = before.topology.hyperedges.iter().map(|edge| &edge.id).collect();
        let is_hyperedge = |id: &String| before.dag.find(id).is_none() && named.contains(id);
        let (hyperedges, nodes): (Vec<_>, Vec<_>) = ids.iter().cloned().partition(is_hyperedge);
        let removed = before.find_all(&nodes)?;
        let stranded = live_below(before, &removed);
        if !stranded.is_empty() && !force {
            let (nodes, stranded) = (text::some(&nodes), text::some(&stranded));
            let fix = "remove those too, change their deps, \
                or pass --force to let them go on without it";
            return Err(Error::refused(format!("removing {nodes} would strand {stranded}"), fix));
        }
        remove_nodes(before, &removed, draft);
        draft.topology.hyperedges.retain(|hyperedge| !hyperedges.contains(&hyperedge.id));
        Ok(stranded)
    })?;
    let edited = EditResult::new(&saved, &[]);
    Ok(EditResult { stranded: saved.value, ..edited })
}

/// The live nodes that depend on `nodes`, directly or indirectly.
pub fn live_below(snapshot: &Snapshot, nodes: &[usize]) -> Vec<Id> {
    let mut below = snapshot.dag.downstream(nodes.iter().copied());
    nodes.iter().for_each(|&at| below[at] = false);
    let nodes = snapshot.nodes().zip(below);
    let live = nodes.filter(|(node, below)| *below && node.status != Status::Killed);
    live.map(|(node, _)| node.id.clone()).collect()
}

/// Removes nodes, and leaves their tombstones.
pub fn remove_nodes(before: &Snapshot, removed: &[usize], draft: &mut Draft) {
    reconnect_dependents(before, removed, draft);
    let nodes = || removed.iter().map(|&at| before.node(at));
    let tombstones =
        nodes().map(|node| (node.id.clone(), budget::tombstone(&before.topology, node)));
    draft.topology.tombstones.extend(tombstones);
    remove_mentions(draft, &nodes().map(|node| node.id.as_str()).collect());
}

/// Makes each dependent of the `removed` nodes depend on their dependencies instead.
fn reconnect_dependents(before: &Snapshot, removed: &[usize], draft: &mut Draft) {
    let removed: HashSet<_> = removed.iter().copied().collect();
    let dependents: BTreeSet<_> =
        removed.iter().flat_map(|&at| before.dag.dependents(at)).collect();
    for dependent in dependents.into_iter().filter(|at| !removed.contains(at)) {
        let (direct, node) = (before.dag.deps(dependent), &mut draft.topology.nodes[dependent]);
        let mut through: Vec<_> =
            direct.iter().copied().filter(|dep| removed.contains(dep)).collect();
        let mut seen: HashSet<_> = direct.into_iter().collect();
        while let Some(gone) = through.pop() {
            for dep in before.dag.deps(gone).into_iter().filter(|&dep| seen.insert(dep)) {
                match removed.contains(&dep) {
                    true => through.push(dep),
                    false => node.deps.push(before.node(dep).id.to_string()),
                }
            }
        }
    }
}

/// Removes the nodes, and every reference to them.
fn remove_mentions(draft: &mut Draft, ids: &HashSet<&str>) {
    let topology = &mut draft.topology;
    topology.nodes.retain(|node| !ids.contains(node.id.as_str()));
    let of_nodes = topology.nodes.iter_mut().flat_map(|node| [&mut node.deps, &mut node.blocks]);
    let edges = topology.hyperedges.iter_mut();
    let of_hyperedges = edges.flat_map(|edge| edge.lists_mut().map(|(_, list)| list));
    of_nodes.chain(of_hyperedges).for_each(|list| list.retain(|id| !ids.contains(id.as_str())));
}
