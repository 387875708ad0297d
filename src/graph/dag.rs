//! The dependency graph and its traversals. No traversal uses recursion.

use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::model::{Hyperedge, Id, Topology};

/// A node's index in the topology or, past the last node, a junction.
///
/// A junction is an extra vertex between two sides of a hyperedge, so that joining a thousand nodes
/// to a thousand others takes two thousand edges instead of a million.
pub type Vertex = usize;

pub struct Dag {
    edges: DiGraph<(), ()>,
    index: HashMap<Id, usize>,
    /// Topological order. Omits vertices that are in a cycle or depend on one.
    order: Vec<Vertex>,
}

impl Dag {
    /// Builds the graph, skipping names that match no node; [`check`](super::check) reports them.
    pub fn new(topology: &Topology) -> Self {
        let nodes = &topology.nodes;
        let index = nodes.iter().enumerate().map(|(at, node)| (node.id.clone(), at)).collect();
        let mut dag = Self { edges: DiGraph::new(), index, order: Vec::new() };

        let mut edges = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            edges.extend(dag.find_all(&node.deps).map(|dep| (dep, at)));
        }
        for (at, node) in nodes.iter().enumerate() {
            edges.extend(dag.find_all(&node.blocks).map(|blocked| (at, blocked)));
        }
        let mut vertices = nodes.len();
        for hyperedge in &topology.hyperedges {
            for pair in dag.layers(hyperedge).windows(2) {
                edges.extend(pair[0].iter().map(|&from| (from, vertices)));
                edges.extend(pair[1].iter().map(|&to| (vertices, to)));
                vertices += 1;
            }
        }

        let mut seen = HashSet::with_capacity(edges.len());
        edges.retain(|&edge| seen.insert(edge));
        for _ in 0..vertices {
            dag.edges.add_node(());
        }
        // petgraph lists neighbours newest first, and `needs:` follows the order of the file.
        for &(from, to) in edges.iter().rev() {
            dag.edges.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
        }
        dag.order = dag.kahn();
        dag
    }

    /// A hyperedge's deps, plain members and blocks, leaving out any that is empty.
    fn layers(&self, hyperedge: &Hyperedge) -> Vec<Vec<usize>> {
        let [deps, blocks] =
            [&hyperedge.deps, &hyperedge.blocks].map(|ids| self.find_all(ids).collect());
        let layers = [deps, self.plain_members(hyperedge), blocks];
        layers.into_iter().filter(|layer| !layer.is_empty()).collect()
    }

    /// The members that are in neither of the hyperedge's other lists.
    pub fn plain_members(&self, hyperedge: &Hyperedge) -> Vec<usize> {
        let has_role: HashSet<_> =
            self.find_all(&hyperedge.deps).chain(self.find_all(&hyperedge.blocks)).collect();
        self.find_all(&hyperedge.members).filter(|member| !has_role.contains(member)).collect()
    }

    fn kahn(&self) -> Vec<Vertex> {
        let mut waiting: Vec<_> =
            (0..self.vertices()).map(|vertex| self.before(vertex).count()).collect();
        let mut order: Vec<_> =
            (0..self.vertices()).filter(|&vertex| waiting[vertex] == 0).collect();
        let mut done = 0;
        while let Some(&vertex) = order.get(done) {
            done += 1;
            for next in self.after(vertex) {
                waiting[next] -= 1;
                if waiting[next] == 0 {
                    order.push(next);
                }
            }
        }
        order
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    pub fn find_all<'a>(&'a self, ids: &'a [String]) -> impl Iterator<Item = usize> + 'a {
        ids.iter().filter_map(|id| self.find(id))
    }

    pub fn vertices(&self) -> usize {
        self.edges.node_count()
    }

    pub fn is_node(&self, vertex: Vertex) -> bool {
        vertex < self.index.len()
    }

    pub fn junctions(&self) -> std::ops::Range<Vertex> {
        self.index.len()..self.vertices()
    }

    /// How many edges between nodes the junctions stand for.
    pub fn implied_edges(&self) -> usize {
        self.junctions().map(|at| self.before(at).count() * self.after(at).count()).sum()
    }

    /// Whether two nodes have the same edges in, as the members of a hyperedge often do.
    pub fn have_same_deps(&self, one: usize, other: usize) -> bool {
        self.before(one).eq(self.before(other))
    }

    pub fn order(&self) -> &[Vertex] {
        &self.order
    }

    pub fn before(&self, vertex: Vertex) -> impl Iterator<Item = Vertex> + '_ {
        self.edges.neighbors_directed(NodeIndex::new(vertex), Incoming).map(NodeIndex::index)
    }

    pub fn after(&self, vertex: Vertex) -> impl Iterator<Item = Vertex> + '_ {
        self.edges.neighbors_directed(NodeIndex::new(vertex), Outgoing).map(NodeIndex::index)
    }

    /// The nodes that `node` directly waits for, each once.
    pub fn deps(&self, node: usize) -> Vec<usize> {
        self.past_junctions(self.before(node), |junction| self.before(junction))
    }

    /// For each vertex, whether it directly waits for a node that `matches`.
    pub fn has_dep(&self, matches: impl Fn(usize) -> bool) -> Vec<bool> {
        self.has_neighbour(|vertex| self.before(vertex), matches)
    }

    /// For each vertex, whether a node that `matches` directly waits for it.
    pub fn has_dependent(&self, matches: impl Fn(usize) -> bool) -> Vec<bool> {
        self.has_neighbour(|vertex| self.after(vertex), matches)
    }

    fn has_neighbour<I: Iterator<Item = Vertex>>(
        &self,
        step: impl Fn(Vertex) -> I,
        matches: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        let of_junctions = self.junctions().map(|junction| step(junction).any(&matches));
        let counts: Vec<_> = (0..self.index.len()).map(&matches).chain(of_junctions).collect();
        (0..self.vertices()).map(|vertex| step(vertex).any(|next| counts[next])).collect()
    }

    /// The nodes that directly wait for `node`, each once.
    pub fn dependents(&self, node: usize) -> Vec<usize> {
        self.past_junctions(self.after(node), |junction| self.after(junction))
    }

    fn past_junctions<I: Iterator<Item = Vertex>>(
        &self,
        near: impl Iterator<Item = Vertex>,
        beyond: impl Fn(Vertex) -> I,
    ) -> Vec<usize> {
        let (mut nodes, junctions): (Vec<_>, Vec<_>) =
            near.partition(|&vertex| self.is_node(vertex));
        if let ([], &[junction]) = (&nodes[..], &junctions[..]) {
            nodes.extend(beyond(junction));
        } else if !junctions.is_empty() {
            let mut seen: HashSet<_> = nodes.iter().copied().collect();
            nodes.extend(junctions.into_iter().flat_map(beyond).filter(|&node| seen.insert(node)));
        }
        nodes
    }

    /// Marks `nodes` and everything that they depend on, however indirectly.
    pub fn upstream(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<bool> {
        self.reach(nodes, |vertex| self.before(vertex))
    }

    /// Marks `nodes` and everything that depends on them, however indirectly.
    pub fn downstream(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<bool> {
        self.reach(nodes, |vertex| self.after(vertex))
    }

    /// The nodes that `node` depends on, nearest first. Only as many are found as are asked for.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.outwards(node, |vertex| self.before(vertex))
    }

    /// The nodes that depend on `node`, in the same way.
    pub fn descendants(&self, node: usize) -> impl Iterator<Item = usize> {
        self.outwards(node, |vertex| self.after(vertex))
    }

    fn outwards<I: Iterator<Item = Vertex>>(
        &self,
        from: usize,
        step: impl Fn(Vertex) -> I,
    ) -> impl Iterator<Item = usize> {
        let (mut seen, mut steps) = (HashSet::<_>::from_iter([from]), VecDeque::from([step(from)]));
        let vertices = std::iter::from_fn(move || {
            loop {
                match steps.front_mut()?.find(|&vertex| seen.insert(vertex)) {
                    Some(vertex) => {
                        steps.push_back(step(vertex));
                        return Some(vertex);
                    }
                    None => _ = steps.pop_front(),
                }
            }
        });
        vertices.filter(|&vertex| self.is_node(vertex))
    }

    fn reach<I: Iterator<Item = Vertex>>(
        &self,
        from: impl IntoIterator<Item = usize>,
        step: impl Fn(Vertex) -> I,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.vertices()];
        let mut stack: Vec<_> = from.into_iter().collect();
        while let Some(vertex) = stack.pop() {
            if !std::mem::replace(&mut reached[vertex], true) {
                stack.extend(step(vertex));
            }
        }
        reached
    }

    /// Groups the nodes by dependency depth (Kahn's layers), each group sorted by id.
    pub fn waves(&self, topology: &Topology) -> Vec<Vec<usize>> {
        let mut depth = vec![0; self.vertices()];
        let mut waves: Vec<Vec<usize>> = Vec::new();
        for &vertex in &self.order {
            let below = |dep| depth[dep] + usize::from(self.is_node(dep));
            depth[vertex] = self.before(vertex).map(below).max().unwrap_or(0);
            if self.is_node(vertex) {
                waves.resize(waves.len().max(depth[vertex] + 1), Vec::new());
                waves[depth[vertex]].push(vertex);
            }
        }
        for wave in &mut waves {
            wave.sort_unstable_by_key(|&node| &topology.nodes[node].id);
        }
        waves
    }

    /// For each vertex, the largest number of `remaining` nodes on a chain that starts there.
    pub fn chain_lengths(&self, remaining: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut length = vec![0; self.vertices()];
        for &vertex in self.order.iter().rev() {
            let own = usize::from(self.is_node(vertex) && remaining(vertex));
            length[vertex] = own + self.after(vertex).map(|next| length[next]).max().unwrap_or(0);
        }
        length
    }

    /// The longest chain of `remaining` nodes. Ties go to the one written first.
    pub fn critical_path(&self, remaining: impl Fn(usize) -> bool) -> Vec<usize> {
        let length = self.chain_lengths(&remaining);
        let longest = |&vertex: &Vertex| (std::cmp::Reverse(length[vertex]), vertex);
        let first = (0..self.index.len()).filter(|&node| remaining(node)).min_by_key(longest);
        std::iter::successors(first, |&vertex| self.after(vertex).min_by_key(longest))
            .filter(|&vertex| self.is_node(vertex) && remaining(vertex))
            .collect()
    }

    /// The nodes that are in a cycle or depend on one, and one cycle among them, in which each node
    /// waits for the next.
    pub fn cycle(&self) -> Option<(Vec<usize>, Vec<usize>)> {
        let mut stuck = vec![true; self.vertices()];
        for &vertex in &self.order {
            stuck[vertex] = false;
        }
        let among: Vec<_> = (0..self.index.len()).filter(|&node| stuck[node]).collect();
        let mut step_of = HashMap::new();
        let mut walk = Vec::new();
        let mut vertex = *among.first()?;
        while !step_of.contains_key(&vertex) {
            step_of.insert(vertex, walk.len());
            walk.push(vertex);
            vertex = self.before(vertex).find(|&dep| stuck[dep])?;
        }
        let cycle = walk.drain(step_of[&vertex]..).filter(|&vertex| self.is_node(vertex)).collect();
        Some((among, cycle))
    }
}
