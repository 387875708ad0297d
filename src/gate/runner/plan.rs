//! Plans which gates a round runs, and which gates each pass unblocks.

use crate::gate::pool::RunsBefore;
use crate::graph::{Dag, Vertex};
use crate::model::State;
use crate::proof::Assessment;

/// What a vertex needs in order to be satisfied in this round.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Requirement {
    Nothing,
    Dependencies,
    /// The vertex needs its dependencies, and then a pass of its own gate.
    Gate,
    /// The vertex cannot be satisfied in this round.
    Unreachable,
}

pub struct RoundPlan<'a> {
    dag: &'a Dag,
    needs: Vec<Requirement>,
    /// How many of each vertex's dependencies have yet to be satisfied.
    waiting: Vec<usize>,
    /// For each vertex, the runs of its dependencies' gates.
    after: Vec<RunsBefore>,
    first: Vec<usize>,
}

impl<'a> RoundPlan<'a> {
    /// Plans a round. A `wanted` node satisfies no dependent until it passes, even if it is done.
    /// Its gate runs only if `runs` accepts the node and its dependencies can be satisfied.
    pub fn new(
        dag: &'a Dag,
        assessment: &Assessment,
        wanted: &[bool],
        runs: impl Fn(usize) -> bool,
    ) -> Self {
        let mut needs = vec![Requirement::Unreachable; dag.vertices()];
        for &vertex in dag.order() {
            let reachable = dag.before(vertex).all(|dep| needs[dep] != Requirement::Unreachable);
            needs[vertex] = match assessment.get(vertex) {
                Some(_) if wanted[vertex] && reachable && runs(vertex) => Requirement::Gate,
                Some(_) if wanted[vertex] && reachable => Requirement::Unreachable,
                Some(assessed) if assessed.satisfied && assessed.state == State::Unproven => {
                    Requirement::Nothing
                }
                Some(assessed) if !assessed.receipt_matches => Requirement::Unreachable,
                _ if reachable => Requirement::Dependencies,
                _ => Requirement::Unreachable,
            };
        }
        let waiting = (0..dag.vertices()).map(|vertex| dag.before(vertex).count()).collect();
        let after = vec![RunsBefore::default(); dag.vertices()];
        let mut plan = Self { dag, needs, waiting, after, first: Vec::new() };
        let is_free = |&vertex: &Vertex| {
            plan.needs[vertex] == Requirement::Nothing
                || (plan.waiting[vertex] == 0 && plan.needs[vertex] != Requirement::Unreachable)
        };
        let (gates, satisfied): (Vec<_>, Vec<_>) = (0..dag.vertices())
            .filter(is_free)
            .partition(|&vertex| plan.needs[vertex] == Requirement::Gate);
        plan.first = [gates, plan.satisfy(satisfied)].concat();
        plan.first.sort_unstable();
        plan
    }

    /// The nodes whose gates may run, in document order.
    pub fn gates(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.needs.len()).filter(|&vertex| self.needs[vertex] == Requirement::Gate)
    }

    /// The nodes whose gates wait for no other gate.
    pub fn first(&self) -> &[usize] {
        &self.first
    }

    pub fn after(&self, node: usize) -> RunsBefore {
        self.after[node]
    }

    /// Notes that `node` passed in `run`, and returns the gates that this unblocks.
    pub fn passed(&mut self, node: usize, run: RunsBefore) -> Vec<usize> {
        self.after[node] = self.after[node].and(run);
        self.satisfy(vec![node])
    }

    fn satisfy(&mut self, mut vertices: Vec<Vertex>) -> Vec<usize> {
        let mut gates = Vec::new();
        while let Some(vertex) = vertices.pop() {
            for next in self.dag.after(vertex) {
                self.waiting[next] -= 1;
                self.after[next] = self.after[next].and(self.after[vertex]);
                match self.needs[next] {
                    Requirement::Gate if self.waiting[next] == 0 => gates.push(next),
                    Requirement::Dependencies if self.waiting[next] == 0 => vertices.push(next),
                    _ => {}
                }
            }
        }
        gates
    }
}
