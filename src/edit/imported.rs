//! What an import gave a node, and which of the inferred edges among those can be dropped.

use std::collections::{HashMap, HashSet};

use super::bulk::edit_in_bulk;
use crate::graph::Dag;
use crate::model::{Attribute, Id, Kind, Node, Status, Topology};
use crate::proof::Digest;
use crate::workspace::{Result, Workspace};

/// For each node, the earlier nodes whose work a planner says that it does not need.
pub type Independence = HashMap<Id, Vec<String>>;

/// A node's dependencies after some inferred edges are dropped.
#[derive(Debug, PartialEq)]
pub struct NewOrder {
    pub id: Id,
    pub dropped: Vec<String>,
    pub deps: Vec<String>,
}

/// A short digest of a field in an import record, which only has to detect an edit.
pub fn digest(value: &str) -> String {
    Digest::of(value).short().split_off(8)
}

/// Whether the node's gate is the one that its plan states.
pub fn has_imported_gate(node: &Node) -> bool {
    let gate = node.verify.as_deref().map(digest);
    gate.is_some()
        && node.imports().any(|it| it.fields.get(Attribute::Verify.as_str()) == gate.as_ref())
}

pub fn is_inferred(node: &Node, dep: &str) -> bool {
    node.imports().any(|record| record.inferred.iter().any(|it| it == dep))
}

/// Whether the node is open, and no work on it has begun.
pub fn is_unstarted(node: &Node) -> bool {
    (node.status == Status::Todo || node.awaits_gate())
        && node.receipt().is_none()
        && node.attempts().next().is_none()
}

/// The nodes whose dependencies change if each stops waiting for those that it is independent of.
///
/// Every other order is kept. In a chain `a`, `b`, `c`, if `b` stops waiting for `a`, then `c`
/// gains an edge to `a`, unless it is independent of `a` as well.
pub fn reorder(topology: &Topology, independence: &Independence) -> Vec<NewOrder> {
    let (dag, nodes) = (Dag::new(topology), &topology.nodes);
    // For each node, what it used to wait for and no longer does.
    let mut skipped: Vec<Vec<usize>> = vec![Vec::new(); nodes.len()];
    let mut changes = Vec::new();
    for at in dag.order().iter().copied().filter(|&at| dag.is_node(at)) {
        let (node, old) = (&nodes[at], Vec::from_iter(dag.find_all(&nodes[at].deps)));
        if !is_unstarted(node) {
            skipped[at] = old
                .iter()
                .flat_map(|&dep| skipped[dep].clone())
                .collect::<HashSet<_>>()
                .into_iter()
                .collect();
            continue;
        }
        let named = independence.get(&node.id).map_or(&[][..], Vec::as_slice);
        let may_skip = |dep: usize| {
            let is_stated = old.contains(&dep) && !is_inferred(node, nodes[dep].id.as_str());
            named.iter().any(|id| id == nodes[dep].id.as_str())
                && !is_stated
                && write_apart(node, &nodes[dep])
        };
        let (mut kept, mut gone, mut seen, mut next) =
            (Vec::new(), Vec::new(), HashSet::new(), old.clone());
        while let Some(dep) = next.pop() {
            if !seen.insert(dep) {
                continue;
            } else if may_skip(dep) {
                gone.push(dep);
                next.extend(dag.deps(dep));
            } else {
                kept.push(dep);
                next.extend(&skipped[dep]);
            }
        }
        kept.sort_unstable();
        let ids = |list: &[usize]| Vec::from_iter(list.iter().map(|&at| nodes[at].id.to_string()));
        let dropped = Vec::from_iter(old.iter().copied().filter(|dep| gone.contains(dep)));
        if !dropped.is_empty() || kept.len() > old.len() {
            changes.push(NewOrder {
                id: node.id.clone(),
                dropped: ids(&dropped),
                deps: ids(&kept),
            });
        }
        skipped[at] = gone;
    }
    changes.sort_by_key(|change| dag.find(change.id.as_str()));
    changes
}

/// Whether two tasks are known to write different files. If they are not, their order matters.
fn write_apart(a: &Node, b: &Node) -> bool {
    [a, b].iter().all(|node| node.kind == Kind::Task && !node.files.is_empty())
        && !a.files.iter().any(|path| b.files.iter().any(|other| path.overlaps(other)))
}

pub fn drop_inferred_edges(
    workspace: &Workspace,
    independence: &Independence,
) -> Result<Vec<NewOrder>> {
    edit_in_bulk(workspace, |topology, _| {
        let changes = reorder(topology, independence);
        let deps: HashMap<_, _> = changes.iter().map(|change| (&change.id, &change.deps)).collect();
        for node in &mut topology.nodes {
            deps.get(&node.id).iter().for_each(|deps| node.deps.clone_from(deps));
        }
        Ok(changes)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ImportRecord, Record};

    /// A chain of `a` to `d`. Each writes its own file but `d`, which writes that of `c`.
    fn reordered(independence: &[(&str, &str)], stated: &str) -> String {
        let mut topology = Topology::default();
        for (id, dep, file) in [("a", "", "a"), ("b", "a", "b"), ("c", "b", "c"), ("d", "c", "c")] {
            let mut node = Node::new(id.parse().unwrap());
            node.set(Attribute::Deps, dep).unwrap();
            node.set(Attribute::Files, file).unwrap();
            let inferred = if id == stated { Vec::new() } else { node.deps.clone() };
            node.records.push(Record::Imported(ImportRecord { inferred, ..Default::default() }));
            topology.nodes.push(node);
        }
        let named =
            |(id, of): &(&str, &str)| (id.parse().unwrap(), of.chars().map(String::from).collect());
        let changes = reorder(&topology, &independence.iter().map(named).collect());
        Vec::from_iter(changes.iter().map(|it| format!("{}<{}", it.id, it.deps.concat()))).join(" ")
    }

    #[test]
    fn only_the_order_that_was_named_is_lost() {
        assert_eq!(reordered(&[("b", "a")], ""), "b< c<ab");
        assert_eq!(reordered(&[("c", "b")], ""), "c<a d<bc");
        assert_eq!(reordered(&[("b", "a"), ("c", "ab"), ("d", "abc")], ""), "b< c<");
        assert_eq!(reordered(&[("c", "a")], ""), "");
        assert_eq!(reordered(&[("b", "a")], "b"), "");
    }
}
