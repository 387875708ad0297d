//! What can run now, and what can run together.

use super::assessment::Assessment;
use crate::graph::{self, Dag, Overlap};
use crate::model::{State, Topology};

#[derive(Clone, Copy)]
pub enum Sharding {
    None,
    /// Shards of this size, in document order.
    Plain(usize),
    /// Shards of this size, with nodes that share a path kept together.
    Packed(usize),
}

/// The ready and blocked nodes, by index. They are in document order, except in packed shards.
pub struct Frontier {
    pub ready: Vec<usize>,
    pub clusters: Vec<Vec<usize>>,
    pub isolate: Vec<usize>,
    /// What each still needs is left to [`Assessment::needs`], since together that may be millions.
    pub blocked: Vec<usize>,
    pub shards: Vec<Vec<usize>>,
}

impl Frontier {
    pub fn new(topology: &Topology, dag: &Dag, assessment: &Assessment, shards: Sharding) -> Self {
        let ready = assessment.in_state(State::Ready);
        let overlap = Overlap::new(ready.iter().map(|&at| &topology.nodes[at].files));
        let as_nodes = |groups: Vec<Vec<usize>>| {
            groups
                .into_iter()
                .map(|group| group.into_iter().map(|nth| ready[nth]).collect())
                .collect()
        };

        let mut hyperedges = vec![Vec::new(); ready.len()];
        for (number, hyperedge) in topology.hyperedges.iter().enumerate() {
            for nth in dag
                .find_all(&hyperedge.members)
                .filter_map(|member| ready.binary_search(&member).ok())
            {
                hyperedges[nth].push(number);
            }
        }
        let overlapping = overlap.overlapping(0..ready.len());
        let is_blocked = |&at: &usize| assessment[at].remains() && !assessment[at].unblocked;
        Self {
            clusters: as_nodes(graph::clusters(&overlap, &hyperedges)),
            isolate: ready
                .iter()
                .zip(overlapping)
                .filter(|&(&at, rival)| rival.is_some() || topology.nodes[at].isolate)
                .map(|(&at, _)| at)
                .collect(),
            blocked: (0..assessment.len()).filter(is_blocked).collect(),
            shards: match shards {
                Sharding::None => Vec::new(),
                Sharding::Plain(size) => ready.chunks(size.max(1)).map(<[usize]>::to_vec).collect(),
                Sharding::Packed(size) => {
                    let chains = dag.chain_lengths(|at| assessment[at].remains());
                    as_nodes(graph::pack(&overlap, |nth| chains[ready[nth]], size))
                }
            },
            ready,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::model::{Hyperedge, Node, Status};
    use crate::proof::{Keys, Leases, Scope, Tree};

    /// Edges go from lower numbers to higher, so there is no cycle. Document order is shuffled.
    fn topologies() -> impl Strategy<Value = Topology> {
        let statuses = prop::sample::select(
            &[
                Status::Todo,
                Status::Todo,
                Status::Done,
                Status::Doing,
                Status::Killed,
                Status::Blocked,
            ][..],
        );
        let nodes = prop::collection::vec(
            (statuses, prop::collection::vec((0..12_usize, any::<bool>()), 0..3)),
            12,
        );
        let hyperedges = prop::collection::vec(
            (prop::collection::btree_set(0..12_usize, 1..7), 0..7_usize, 0..7_usize),
            0..3,
        );
        (nodes, hyperedges, Just((0..12).collect::<Vec<usize>>()).prop_shuffle()).prop_map(
            |(specs, hyperedges, order)| {
                let name = |number: &usize| format!("n{number}");
                let mut nodes: Vec<_> =
                    (0..12).map(|number| Node::new(name(&number).parse().unwrap())).collect();
                for (number, (status, edges)) in specs.into_iter().enumerate() {
                    nodes[number].status = status;
                    for (dep, is_written_on_the_dep) in
                        edges.into_iter().filter(|&(dep, _)| dep < number)
                    {
                        if is_written_on_the_dep {
                            nodes[dep].blocks.push(name(&number))
                        } else {
                            nodes[number].deps.push(name(&dep))
                        }
                    }
                }
                let hyperedge = |(members, deps, blocks): (BTreeSet<usize>, usize, usize)| {
                    let members: Vec<_> = members.iter().map(name).collect();
                    let (deps, blocks) = (deps % members.len(), blocks % members.len());
                    let (deps, blocks) =
                        (members[..deps].to_vec(), members[(deps + 1).max(blocks + 1)..].to_vec());
                    Hyperedge { members, deps, blocks, ..Hyperedge::default() }
                };
                let nodes = order.iter().map(|&number| nodes[number].clone()).collect();
                Topology {
                    nodes,
                    hyperedges: hyperedges.into_iter().map(hyperedge).collect(),
                    ..Topology::default()
                }
            },
        )
    }

    /// A naive reference implementation of the dependency rules, for one pair of nodes.
    fn waits_for(topology: &Topology, node: usize, dep: usize) -> bool {
        let [node, dep] = [node, dep].map(|at| &topology.nodes[at]);
        let has = |list: &[String], node: &Node| list.contains(&node.id.to_string());
        has(&node.deps, dep)
            || has(&dep.blocks, node)
            || topology.hyperedges.iter().any(|edge| {
                let is_member = |node| {
                    has(&edge.members, node) && !has(&edge.deps, node) && !has(&edge.blocks, node)
                };
                (is_member(node) && has(&edge.deps, dep))
                    || (has(&edge.blocks, node) && is_member(dep))
            })
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn waves_agree_with_a_naive_model(topology in topologies()) {
            let mut left: Vec<_> = (0..12).collect();
            let mut expected = Vec::new();
            while !left.is_empty() {
                let (mut wave, rest): (Vec<usize>, _) = left
                    .iter()
                    .partition(|&&node| !left.iter().any(|&dep| waits_for(&topology, node, dep)));
                wave.sort_by_key(|&node| topology.nodes[node].id.to_string());
                expected.push(wave);
                left = rest;
            }
            let dag = Dag::new(&topology);
            prop_assert_eq!(dag.critical_path(|_| true).len(), expected.len());
            prop_assert_eq!(dag.waves(&topology), expected);
        }

        #[test]
        fn the_frontier_agrees_with_a_naive_model(topology in topologies()) {
            let status = |node: usize| topology.nodes[node].status;
            let needs = |node| {
                (0..12)
                    .filter(|&dep| waits_for(&topology, node, dep) && status(dep) != Status::Done)
                    .collect::<BTreeSet<_>>()
            };
            let open: Vec<_> = (0..12)
                .filter(|&node| !matches!(status(node), Status::Done | Status::Killed))
                .collect();
            let ready: Vec<_> = open
                .iter()
                .copied()
                .filter(|&node| status(node) != Status::Blocked && needs(node).is_empty())
                .collect();
            let blocked: Vec<_> = open
                .iter()
                .map(|&node| (node, needs(node)))
                .filter(|(_, needs)| !needs.is_empty())
                .collect();

            let (dag, scope) =
                (Dag::new(&topology), Scope::new(None, Path::new("/topology.html"), &topology));
            let assessment = Assessment::new(
                &topology,
                &dag,
                &mut Keys::new(&topology, &dag, Tree::new(&scope)),
                &Leases::new(),
                &Default::default(),
            )
            .unwrap();
            let frontier = Frontier::new(&topology, &dag, &assessment, Sharding::None);
            prop_assert_eq!(assessment.is_stuck(), !open.is_empty() && ready.is_empty());
            prop_assert_eq!(frontier.ready, ready);
            prop_assert_eq!(
                frontier
                    .blocked
                    .into_iter()
                    .map(|node| (node, BTreeSet::from_iter(assessment.needs(&dag, node))))
                    .collect::<Vec<_>>(),
                blocked
            );
        }
    }
}
