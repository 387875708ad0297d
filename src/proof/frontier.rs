//! What can run now, and what can run together.

use super::assessment::Assessment;
use crate::graph::{self, Dag, Overlap};
use crate::model::{State, Topology};

#[derive(Clone, Copy)]
pub enum Shards {
    None,
    /// Of this size, in document order.
    Plain(usize),
    /// Of this size, with nodes that share a path kept together.
    Packed(usize),
}

/// Nodes are given by index, in document order unless packed.
pub struct Frontier {
    pub ready: Vec<usize>,
    pub clusters: Vec<Vec<usize>>,
    pub isolate: Vec<usize>,
    /// Each with the dependencies that it still needs.
    pub blocked: Vec<(usize, Vec<usize>)>,
    pub shards: Vec<Vec<usize>>,
}

impl Frontier {
    pub fn new(topology: &Topology, dag: &Dag, assessment: &Assessment, shards: Shards) -> Self {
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
        let rivals = overlap.rivals(0..ready.len());
        let is_blocked = |&at: &usize| assessment[at].remains() && !assessment[at].unblocked;
        Self {
            clusters: as_nodes(graph::clusters(&overlap, &hyperedges)),
            isolate: ready
                .iter()
                .zip(rivals)
                .filter(|&(&at, rival)| rival.is_some() || topology.nodes[at].isolate)
                .map(|(&at, _)| at)
                .collect(),
            blocked: (0..assessment.len())
                .filter(is_blocked)
                .map(|at| (at, assessment.needs(dag, at)))
                .collect(),
            shards: match shards {
                Shards::None => Vec::new(),
                Shards::Plain(size) => ready.chunks(size.max(1)).map(<[usize]>::to_vec).collect(),
                Shards::Packed(size) => {
                    let chains = dag.chain_lengths(|at| assessment[at].remains());
                    as_nodes(graph::pack(&overlap, |nth| chains[ready[nth]], size))
                }
            },
            ready,
        }
    }
}
