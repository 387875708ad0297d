//! How the nodes that write tests relate to the nodes that protect them.

use crate::graph::Dag;
use crate::model::{Attribute, Code, Diagnostic, Location, Node, Pattern, Status, Topology};

/// How many relatives of a node are looked at. It keeps a lint of a long chain linear.
const MAX_RELATIVES: usize = 2_000;

/// Whether `node` is live, and declares that it writes some of `path`.
pub fn writes(node: &Node, path: &Pattern) -> bool {
    node.status != Status::Killed && node.outputs().any(|own| own.overlaps(path))
}

/// The nearest ancestor of the node at `at` that writes `test`.
pub fn writer_of(topology: &Topology, dag: &Dag, at: usize, test: &Pattern) -> Option<usize> {
    let has_worker =
        |node: &Node| node.command().is_some() && !node.once && node.get(Attribute::Run).is_none();
    let is_writer = |node: &Node| has_worker(node) && writes(node, test);
    dag.ancestors(at).find(|&ancestor| is_writer(&topology.nodes[ancestor]))
}

/// Whether a dependent has been proven against the test that the node at `writer` wrote.
pub fn is_implemented(topology: &Topology, dag: &Dag, writer: usize) -> bool {
    let own = &topology.nodes[writer];
    let relies_on_it = |node: &Node| {
        node.command() == own.command() || node.protect.iter().any(|path| writes(own, path))
    };
    let mut dependents = dag.descendants(writer).map(|at| &topology.nodes[at]);
    dependents.any(|node| node.receipt().is_some() && !node.is_test_red() && relies_on_it(node))
}

/// Whether it is certain that none of `relatives` is a node for which `is_wanted` holds.
pub fn is_none_of(
    topology: &Topology,
    mut relatives: impl Iterator<Item = usize>,
    is_wanted: impl Fn(&Node) -> bool,
) -> bool {
    !relatives.by_ref().take(MAX_RELATIVES).any(|at| is_wanted(&topology.nodes[at]))
        && relatives.next().is_none()
}

/// Warns if the node at `at` writes a failing test that its dependents could then weaken.
pub(super) fn unprotected_test(topology: &Topology, dag: &Dag, at: usize) -> Option<Diagnostic> {
    let node =
        Some(&topology.nodes[at]).filter(|it| it.is_test_red() && it.status != Status::Killed)?;
    let protects = |other: &Node| {
        let is_test = |path: &Pattern| node.files.is_empty() || writes(node, path);
        other.status != Status::Killed && other.protect.iter().any(is_test)
    };
    is_none_of(topology, dag.descendants(at), protects).then(|| {
        Diagnostic::new(
            Code::UnprotectedTest,
            Location::Attribute(at, Attribute::Gate, None),
            format!("node \"{}\" writes a failing test, and no dependent protects it", node.id),
            "have the node that makes the test pass depend on this one, and protect its files",
        )
    })
}

/// Says which nodes write a test for a dependent to pass, and yet have that dependent's gate as an
/// ordinary one. Such a node can never pass.
pub fn writers_that_cannot_pass(topology: &Topology, dag: &Dag) -> Vec<String> {
    let problem = |(at, node): (usize, &Node)| {
        let passes_it = |other: &&Node| {
            other.command() == node.command()
                && node.files.iter().all(|it| other.protect.iter().any(|own| own.overlaps(it)))
        };
        let is_suspect = node.command().is_some()
            && !node.is_test_red()
            && !node.files.is_empty()
            && node.receipt().is_none();
        let dependents = is_suspect.then(|| dag.dependents(at))?;
        let other = dependents.into_iter().map(|at| &topology.nodes[at]).find(passes_it)?;
        Some(format!(
            "node \"{}\" only writes the test that \"{}\" is to pass, so its gate cannot pass; give it the gate type test-red",
            node.id, other.id
        ))
    };
    topology.nodes.iter().enumerate().filter_map(problem).collect()
}
