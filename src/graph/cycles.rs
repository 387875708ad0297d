//! Chooses edges to drop so that a graph has no cycle.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// The search is quadratic in the size of a strongly connected component. After this many steps,
/// the remaining loose edges inside such components are dropped without a search.
const MAX_STEPS: usize = 50_000_000;

/// Marks each `loose` edge that forms a cycle with `firm` and the loose edges kept before it.
pub fn closing_edges(
    vertices: usize,
    firm: &[(usize, usize)],
    loose: &[(usize, usize)],
) -> Vec<bool> {
    let mut whole = DiGraph::<(), ()>::new();
    for _ in 0..vertices {
        whole.add_node(());
    }
    for &(from, to) in firm.iter().chain(loose) {
        whole.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
    }
    let mut component_of = vec![0; vertices];
    for (knot, members) in kosaraju_scc(&whole).into_iter().enumerate() {
        members.into_iter().for_each(|member| component_of[member.index()] = knot);
    }

    let is_in_a_knot = |&(from, to): &(usize, usize)| component_of[from] == component_of[to];
    let mut search = Search { next: vec![Vec::new(); vertices], seen: vec![0; vertices], steps: 0 };
    firm.iter()
        .filter(|edge| is_in_a_knot(edge))
        .for_each(|&(from, to)| search.next[from].push(to));
    let closes = |edge @ &(from, to): &(usize, usize)| {
        let closes = is_in_a_knot(edge) && search.may_reach(to, from);
        search.next[from].extend((is_in_a_knot(edge) && !closes).then_some(to));
        closes
    };
    loose.iter().map(closes).collect()
}

struct Search {
    next: Vec<Vec<usize>>,
    /// The step at which the last search to reach each vertex began.
    seen: Vec<usize>,
    steps: usize,
}

impl Search {
    fn may_reach(&mut self, from: usize, to: usize) -> bool {
        let (mark, mut stack) = (self.steps + 1, vec![from]);
        while let Some(vertex) = stack.pop() {
            self.steps += 1;
            if vertex == to || self.steps > MAX_STEPS {
                return true;
            }
            if std::mem::replace(&mut self.seen[vertex], mark) != mark {
                stack.extend(&self.next[vertex]);
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use petgraph::algo::is_cyclic_directed;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn kept_edges_have_no_cycle_and_each_dropped_edge_closes_one(
            edges in prop::collection::vec((0..8_usize, 0..8_usize), 0..20),
        ) {
            let closing = closing_edges(8, &[], &edges);
            let kept = || edges.iter().zip(&closing).filter(|(_, closes)| !**closes).map(|it| it.0);
            let is_cyclic = |extra: Option<(usize, usize)>| {
                let edges = kept().copied().chain(extra).map(|(from, to)| (from as u32, to as u32));
                is_cyclic_directed(&DiGraph::<(), ()>::from_edges(edges))
            };
            prop_assert!(!is_cyclic(None));
            for (edge, &closes) in edges.iter().zip(&closing) {
                prop_assert_eq!(is_cyclic(Some(*edge)), closes);
            }
        }
    }
}
