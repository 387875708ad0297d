//! Choosing the next errands, and who goes on them.

use std::collections::HashMap;
use std::time::Instant;

use super::barriers::keep_to_one_wave;
use super::need::NodeNeed;
use super::pick::{self, Reservation};
use super::{POLL, RunStop, Scheduler};
use crate::agent::{self, ExecutorConfig, NodeExecutors};
use crate::attempt::Assignment;
use crate::event::RunEnding;
use crate::model::{Hold, Id, Node, State, text};
use crate::policy::budget::Budget;
use crate::policy::trust::Trust;
use crate::proof::Assessment;
use crate::query;
use crate::workspace::{Conflicts, Result, Snapshot};

/// Why nothing more was started.
#[derive(Default)]
pub struct IdleReason {
    /// When that may change by itself.
    pub until: Option<Instant>,
    /// How the run ends if it does not, unless that is for lack of ready nodes.
    pub stop: Option<RunStop>,
}

impl IdleReason {
    fn wake_by(&mut self, moment: Instant) {
        self.until = Some(self.until.map_or(moment, |until| until.min(moment)));
    }
}

impl Scheduler<'_, '_> {
    /// `None` if something was done.
    pub(super) fn dispatch(
        &mut self,
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<Option<IdleReason>> {
        let mut idle = IdleReason::default();
        let room = self.plan.jobs - self.busy.len();
        if room == 0 {
            return Ok(Some(idle));
        }
        let (mut ready, mut executors_by_node) = (Vec::new(), HashMap::new());
        for (node, need) in self.needs(snapshot, assessment) {
            match NodeExecutors::of(
                node,
                &snapshot.topology,
                &self.plan.registry,
                &self.options.executors,
                self.options.stage_flags,
            ) {
                Ok(node_executors)
                    if node_executors
                        .workers
                        .iter()
                        .any(|(_, stages)| need.is_met_under(*stages)) =>
                {
                    ready.push(node);
                    executors_by_node.insert(&node.id, (need, node_executors));
                }
                Err(error) if need == NodeNeed::Work => {
                    self.leave(&node.id, error.message);
                    return Ok(None);
                }
                _ => {}
            }
        }
        let others = assessment.in_state(State::Doing).into_iter().map(|at| snapshot.node(at));
        let others: Vec<_> = others.filter(|node| !self.busy.contains_key(&node.id)).collect();
        let wave = keep_to_one_wave(
            snapshot,
            &mut ready,
            self.busy.keys().chain(others.iter().map(|node| &node.id)),
        );

        let trust = Trust::of(&snapshot.topology);
        let mut assignments: HashMap<Id, (NodeNeed, Assignment)> = HashMap::new();
        for node in &ready {
            let (need, node_executors) = &executors_by_node[&node.id];
            assignments.extend(
                self.assign(node, *need, node_executors, &trust, &mut idle)
                    .map(|given| (node.id.clone(), (*need, given))),
            );
        }
        let (picked, is_short) =
            self.pick(&self.workspace.conflicts(snapshot), &ready, &others, &assignments, room);
        if picked.is_empty() {
            idle.stop = is_short.then(|| self.out_of_money()).or(idle.stop);
            if self.is_waiting_for(&others, snapshot, &ready) {
                self.notice(format!(
                    "waiting for leases that others hold: {}",
                    text::some(others.iter().map(|node| &node.id))
                ));
                idle.wake_by(Instant::now() + POLL);
            }
            return Ok(Some(idle));
        }
        if let Some(stop) = self.checkpoint(snapshot, wave, &ready) {
            return Ok(Some(IdleReason { until: None, stop: Some(stop) }));
        }
        let picked = picked.into_iter().filter_map(|id| assignments.remove_entry(&id));
        self.start(picked.collect(), wave).map(|()| None)
    }

    /// The nodes that this run could send an executor to, best first.
    fn needs<'s>(
        &self,
        snapshot: &'s Snapshot,
        assessment: &Assessment,
    ) -> Vec<(&'s Node, NodeNeed)> {
        // A shard's graph is not the one that its work will land in, so that one is not repaired.
        let can_repair = |at| {
            self.plan.shard.is_none()
                && !Budget::of_repairs(&snapshot.topology, snapshot.node(at)).is_spent()
        };
        let is_stalled = |at: usize| {
            self.node_states
                .get(&snapshot.node(at).id)
                .is_some_and(|node_state| node_state.repeats.is_stalled())
        };
        let judgement = |at: usize| match (assessment[at].state, assessment[at].hold) {
            (State::Ready, _) if is_stalled(at) => can_repair(at).then_some((at, NodeNeed::Repair)),
            (_, Some(Hold::Score)) => Some((at, NodeNeed::Score)),
            (State::Exhausted, _) | (_, Some(Hold::Redirected)) => {
                can_repair(at).then_some((at, NodeNeed::Repair))
            }
            _ => None,
        };
        let work = query::ready_in_order(snapshot, assessment)
            .into_iter()
            .filter(|&at| !is_stalled(at))
            .map(|at| (at, NodeNeed::Work));
        let needs = (0..assessment.len())
            .filter_map(judgement)
            .chain(work)
            .map(|(at, need)| (snapshot.node(at), need));
        let is_open = |id: &Id| {
            self.plan.wants(id)
                && !self.busy.contains_key(id)
                && self.node_states.get(id).is_none_or(|node_state| node_state.left.is_none())
        };
        needs.filter(|(node, _)| node.command().is_some() && is_open(&node.id)).collect()
    }

    /// The most trusted executor does the work, unless it has just failed at it. Another judges it.
    fn assign(
        &self,
        node: &Node,
        need: NodeNeed,
        node_executors: &NodeExecutors,
        trust: &Trust,
        idle: &mut IdleReason,
    ) -> Option<Assignment> {
        let last = node
            .attempts()
            .last()
            .filter(|_| node.failure().is_some())
            .and_then(|attempt| attempt.agent.as_deref());
        let workers =
            node_executors.workers.iter().filter(|(_, stages)| need.is_met_under(*stages));
        let workers =
            workers.filter(|(config, _)| need != NodeNeed::Work || self.is_available(config, idle));
        let (worker, stages) =
            agent::by_trust(workers, |(config, _)| &config.executor, trust, last)?.clone();

        // The settings may ask for an agent's work to be judged. They cannot ask it of a command.
        let can_judge = |config: &&ExecutorConfig| {
            config.executor.is_agent()
                || !worker.executor.is_agent()
                || self.options.stage_flags.reviewers.is_some()
        };
        let judges = node_executors
            .judges
            .iter()
            .filter(can_judge)
            .filter(|config| !need.is_judged(stages) || self.is_available(config, idle));
        let not = if need == NodeNeed::Work { Some(worker.executor.name()) } else { last };
        let judge_config = agent::by_trust(judges, |config| &config.executor, trust, not)?.clone();
        Some(Assignment {
            worker,
            judge_config,
            stages,
            capabilities: node_executors.capabilities.clone(),
        })
    }

    /// If it is not, `idle` is told when it may be, or that it will not.
    pub(super) fn is_available(
        &self,
        ExecutorConfig { executor, .. }: &ExecutorConfig,
        idle: &mut IdleReason,
    ) -> bool {
        match self.backoff.next_try(executor) {
            Ok(Some(moment)) if moment > Instant::now() => idle.wake_by(moment),
            Ok(_) => return true,
            Err(fault) => {
                let why = fault.why_stopped(executor.name());
                idle.stop = Some(RunStop::new(
                    RunEnding::Stopped,
                    why,
                    format!("{}, then `topo run`", fault.fix()),
                ));
            }
        }
        false
    }

    /// As many of `ready` as fit, and whether any was passed over for want of money.
    fn pick(
        &self,
        conflicts: &Conflicts,
        ready: &[&Node],
        others: &[&Node],
        assignments: &HashMap<Id, (NodeNeed, Assignment)>,
        room: usize,
    ) -> (Vec<Id>, bool) {
        let is_in_checkout = self.plan.git.is_some();
        let claim =
            |node| Reservation { node, is_in_checkout, is_solo: conflicts.of(node).is_some() };
        let foreign =
            others.iter().map(|node| Reservation { node, is_in_checkout: false, is_solo: false });
        let running = self.busy.values().map(claim).chain(foreign).collect();
        let candidates =
            ready.iter().copied().filter(|node| assignments.contains_key(&node.id)).map(claim);
        let (mut affordable, mut is_short) = (self.budget.room(), false);
        let picked = pick::fitting(candidates, running, room, |node| {
            let (need, assignment) = &assignments[&node.id];
            let left = affordable.checked_sub(need.is_paid(assignment).into());
            is_short |= left.is_none();
            left.inspect(|&left| affordable = left).is_some()
        });
        (picked.into_iter().map(|node| node.id.clone()).collect(), is_short)
    }

    pub(super) fn out_of_money(&self) -> RunStop {
        let why = format!(
            "--max-cost {} is spent",
            self.options.executors.max_cost.unwrap_or_default().rounded()
        );
        RunStop::new(RunEnding::Stopped, why, "`topo run` goes on, with a new allowance")
    }

    /// Whether the nodes that `others` have leased stand between this run and its end.
    fn is_waiting_for(&self, others: &[&Node], snapshot: &Snapshot, ready: &[&Node]) -> bool {
        let Some(shard) = &self.plan.shard else { return !others.is_empty() };
        let needed =
            snapshot.dag.upstream(shard.iter().filter_map(|id| snapshot.dag.find(id.as_str())));
        others.iter().any(|node| {
            !ready.is_empty() || snapshot.dag.find(node.id.as_str()).is_some_and(|at| needed[at])
        })
    }
}
