//! Choosing the next errands, and who goes on them.

use std::collections::HashMap;
use std::time::Instant;

use super::barriers::keep_to_one_wave;
use super::{POLL, Scheduler, Stop};
use crate::model::{Hold, Id, Node, State, text};
use crate::policy::budget::Budget;
use crate::policy::trust::Trust;
use crate::proof::Assessment;
use crate::run::attempt::Assignment;
use crate::run::pick::{self, Claim};
use crate::run::{Crew, Ending, Hand, Rigour};
use crate::workspace::{Result, Snapshot};

/// What a node is waiting for an executor to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Work,
    Score,
    Repair,
}

/// Why nothing more was started.
#[derive(Default)]
pub struct Stall {
    /// When that may change by itself.
    pub until: Option<Instant>,
    /// How the run ends if it does not, unless that is for lack of ready nodes.
    pub stop: Option<Stop>,
}

impl Stall {
    fn wake_by(&mut self, moment: Instant) {
        self.until = Some(self.until.map_or(moment, |until| until.min(moment)));
    }
}

impl Need {
    fn is_met_under(self, rigour: Rigour) -> bool {
        match self {
            Self::Work => true,
            Self::Score => rigour.score,
            Self::Repair => rigour.repair,
        }
    }

    pub fn is_judged(self, rigour: Rigour) -> bool {
        self != Self::Work || rigour.is_judged()
    }

    /// Whether the errand draws on `--max-cost`.
    pub fn is_paid(self, Assignment { doer, judge, rigour, .. }: &Assignment) -> bool {
        (self == Self::Work && doer.executor.reports_cost())
            || (self.is_judged(*rigour) && judge.executor.reports_cost())
    }
}

impl Scheduler<'_, '_> {
    /// `None` if something was done.
    pub(super) fn dispatch(
        &mut self,
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<Option<Stall>> {
        let mut stall = Stall::default();
        let room = self.plan.jobs - self.busy.len();
        if room == 0 {
            return Ok(Some(stall));
        }
        let (mut ready, mut crews) = (Vec::new(), HashMap::new());
        for (node, need) in self.needs(snapshot, assessment) {
            match Crew::of(node, &snapshot.topology, &self.plan.registry, self.options) {
                Ok(crew) if crew.doers.iter().any(|(_, rigour)| need.is_met_under(*rigour)) => {
                    ready.push(node);
                    crews.insert(&node.id, (need, crew));
                }
                Err(error) if need == Need::Work => {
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
        let mut errands: HashMap<Id, (Need, Assignment)> = HashMap::new();
        for node in &ready {
            let (need, crew) = &crews[&node.id];
            errands.extend(
                self.assign(node, *need, crew, &trust, &mut stall)
                    .map(|given| (node.id.clone(), (*need, given))),
            );
        }
        let (picked, is_short) = self.pick(&ready, &others, &errands, room);
        if picked.is_empty() {
            stall.stop = is_short.then(|| self.out_of_money()).or(stall.stop);
            if self.is_waiting_for(&others, snapshot, &ready) {
                self.notice(format!(
                    "waiting for leases that others hold: {}",
                    text::some(others.iter().map(|node| &node.id))
                ));
                stall.wake_by(Instant::now() + POLL);
            }
            return Ok(Some(stall));
        }
        if let Some(stop) = self.checkpoint(snapshot, wave, &ready) {
            return Ok(Some(Stall { until: None, stop: Some(stop) }));
        }
        let picked = picked.into_iter().filter_map(|id| errands.remove_entry(&id));
        self.start(picked.collect(), wave).map(|()| None)
    }

    /// The nodes that this run could send an executor to, best first.
    fn needs<'s>(&self, snapshot: &'s Snapshot, assessment: &Assessment) -> Vec<(&'s Node, Need)> {
        // A shard's graph is not the one that its work will land in, so that one is not repaired.
        let can_repair = |at| {
            self.plan.shard.is_none()
                && !Budget::of_repairs(&snapshot.topology, snapshot.node(at)).is_spent()
        };
        let is_stalled = |at: usize| {
            self.memories
                .get(&snapshot.node(at).id)
                .is_some_and(|memory| memory.repeats.is_stalled())
        };
        let judgement = |at: usize| match (assessment[at].state, assessment[at].hold) {
            (State::Ready, _) if is_stalled(at) => can_repair(at).then_some((at, Need::Repair)),
            (_, Some(Hold::Score)) => Some((at, Need::Score)),
            (State::Exhausted, _) | (_, Some(Hold::Redirected)) => {
                can_repair(at).then_some((at, Need::Repair))
            }
            _ => None,
        };
        let work = snapshot
            .ready_in_order(assessment)
            .into_iter()
            .filter(|&at| !is_stalled(at))
            .map(|at| (at, Need::Work));
        let needs = (0..assessment.len())
            .filter_map(judgement)
            .chain(work)
            .map(|(at, need)| (snapshot.node(at), need));
        let is_open = |id: &Id| {
            self.plan.wants(id)
                && !self.busy.contains_key(id)
                && self.memories.get(id).is_none_or(|memory| memory.left.is_none())
        };
        needs.filter(|(node, _)| node.command().is_some() && is_open(&node.id)).collect()
    }

    /// The most trusted executor does the work, unless it has just failed at it. Another judges it.
    fn assign(
        &self,
        node: &Node,
        need: Need,
        crew: &Crew,
        trust: &Trust,
        stall: &mut Stall,
    ) -> Option<Assignment> {
        let last = node
            .attempts()
            .last()
            .filter(|_| node.failure().is_some())
            .and_then(|attempt| attempt.agent.as_deref());
        let doers = crew.doers.iter().filter(|(_, rigour)| need.is_met_under(*rigour));
        let doers = doers.filter(|(hand, _)| need != Need::Work || self.is_in_order(hand, stall));
        let (doer, rigour) =
            pick::by_trust(doers, |(hand, _)| &hand.executor, trust, last)?.clone();

        // The settings may ask for an agent's work to be judged. They cannot ask it of a command.
        let can_judge = |hand: &&Hand| {
            hand.executor.is_agent()
                || !doer.executor.is_agent()
                || self.options.scrutiny.reviewers.is_some()
        };
        let judges = crew
            .judges
            .iter()
            .filter(can_judge)
            .filter(|hand| !need.is_judged(rigour) || self.is_in_order(hand, stall));
        let not = if need == Need::Work { Some(doer.executor.name()) } else { last };
        let judge = pick::by_trust(judges, |hand| &hand.executor, trust, not)?.clone();
        Some(Assignment { doer, judge, rigour, capabilities: crew.capabilities.clone() })
    }

    /// If it is not, `stall` is told when it may be, or that it will not.
    pub(super) fn is_in_order(&self, Hand { executor, .. }: &Hand, stall: &mut Stall) -> bool {
        match self.backoff.next_try(executor) {
            Ok(Some(moment)) if moment > Instant::now() => stall.wake_by(moment),
            Ok(_) => return true,
            Err(fault) => {
                let why = format!("the executor {} is out of order ({fault})", executor.name());
                stall.stop = Some(Stop::new(
                    Ending::Stopped,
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
        ready: &[&Node],
        others: &[&Node],
        errands: &HashMap<Id, (Need, Assignment)>,
        room: usize,
    ) -> (Vec<Id>, bool) {
        let claim = |node| self.claim(node);
        let foreign = others.iter().map(|node| Claim { node, is_apart: false, is_solo: false });
        let running = self.busy.values().map(claim).chain(foreign).collect();
        let candidates =
            ready.iter().copied().filter(|node| errands.contains_key(&node.id)).map(claim);
        let (mut affordable, mut is_short) = (self.purse.room(), false);
        let picked = pick::fitting(candidates, running, room, |node| {
            let (need, assignment) = &errands[&node.id];
            let left = affordable.checked_sub(need.is_paid(assignment).into());
            is_short |= left.is_none();
            left.inspect(|&left| affordable = left).is_some()
        });
        (picked.into_iter().map(|node| node.id.clone()).collect(), is_short)
    }

    pub(super) fn out_of_money(&self) -> Stop {
        let why = format!(
            "--max-cost {} is spent",
            self.options.hiring.max_cost.unwrap_or_default().rounded()
        );
        Stop::new(Ending::Stopped, why, "`topo run` goes on, with a new allowance")
    }

    fn claim<'n>(&self, node: &'n Node) -> Claim<'n> {
        let is_solo = self.memories.get(&node.id).is_some_and(|memory| memory.conflict.is_some());
        Claim { node, is_apart: self.plan.site.is_some(), is_solo }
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
