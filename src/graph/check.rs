//! Graph validation: undefined nodes, cycles and missing gates.

use super::Dag;
use crate::model::{Attribute, Code, Diagnostic, Location, Node, Topology, text};

/// Each suggestion scans every id, so only this many undefined names get one.
const SUGGESTIONS: usize = 20;

pub fn check(topology: &Topology, dag: &Dag) -> Vec<Diagnostic> {
    let mut errors = dangling(topology, dag);
    errors.extend(cycle(topology, dag));
    if topology.settings.proof_is_required() {
        errors.extend(
            topology.nodes.iter().enumerate().filter_map(|(at, node)| missing_gate(at, node)),
        );
    }
    errors
}

fn dangling(topology: &Topology, dag: &Dag) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut report = |place, message, name: &str| {
        let ids = topology.nodes.iter().map(|node| node.id.as_str());
        let fix = match (errors.len() < SUGGESTIONS).then(|| text::nearest(name, ids)).flatten() {
            Some(id) => format!("did you mean \"{id}\"?"),
            None => format!("add a node \"{name}\", or take it out of this list"),
        };
        errors.push(Diagnostic::new(Code::Dangling, place, message, fix));
    };
    let undefined = |name: &&String| dag.find(name).is_none();

    for (at, node) in topology.nodes.iter().enumerate() {
        for (attribute, verb, names) in [
            (Attribute::Deps, "depends on", &node.deps),
            (Attribute::Blocks, "blocks", &node.blocks),
        ] {
            for name in names.iter().filter(undefined) {
                let message = format!("node \"{}\" {verb} undefined node: {name}", node.id);
                report(Location::Attribute(at, attribute, Some(name.clone())), message, name);
            }
        }
    }
    for (at, hyperedge) in topology.hyperedges.iter().enumerate() {
        for (list, names) in hyperedge.lists() {
            for name in names.iter().filter(undefined) {
                let message =
                    format!("hyperedge \"{}\" references undefined node: {name}", hyperedge.id);
                report(Location::Hyperedge(at, list, name.clone()), message, name);
            }
        }
    }
    errors
}

fn cycle(topology: &Topology, dag: &Dag) -> Option<Diagnostic> {
    const MAX_SHOWN: usize = 40;
    let (among, cycle) = dag.cycle()?;
    let id = |&node: &usize| topology.nodes[node].id.as_str();
    let mut among: Vec<_> = among.iter().map(id).collect();
    among.sort_unstable();

    let first = cycle.first()?;
    let mut path: Vec<_> = cycle.iter().take(MAX_SHOWN).map(id).collect();
    path.extend((cycle.len() > MAX_SHOWN).then_some("…"));
    path.push(id(first));
    Some(Diagnostic::new(
        Code::Cycle,
        Location::Attribute(*first, Attribute::Deps, Some(path[1].to_owned())),
        format!("cycle among: {}", among.join(", ")),
        format!("each waits for the next: {}; remove one of these edges", path.join(" -> ")),
    ))
}

fn missing_gate(at: usize, node: &Node) -> Option<Diagnostic> {
    (!node.has_gate() && !node.is_killed_or_blocked()).then(|| {
        Diagnostic::new(
            Code::NoGate,
            Location::Node(at),
            format!("node \"{}\" has no gate, and proof is required", node.id),
            "give it one with --verify 'COMMAND' (data-verify), \
             or make it --gate human, --kind milestone or --status blocked",
        )
    })
}
