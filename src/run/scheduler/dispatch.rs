//! Starting attempts: on which nodes, behind which barriers, and after what gate.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::{POLL, Scheduler, Stop, gates, tool_is_missing};
use crate::model::{Autostart, FrontierMode, Id, Node, Setting, State, text};
use crate::policy::budget::Attempts;
use crate::proof::Assessment;
use crate::run::attempt::Attempt;
use crate::run::executor::Executor;
use crate::run::pick::{self, Claim};
use crate::run::prompt::{self, Circumstances};
use crate::run::{Assignment, Ending, Event, Stage};
use crate::workspace::{
    Cause, Error, Opened, Opening, Report, Result, Snapshot, Start, Unobserved,
};

/// How many turns a node may have in one run that cost it no attempt.
const MOST_FREE_TURNS: u32 = 3;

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
        let others = assessment.in_state(State::Doing).into_iter().map(|at| snapshot.node(at));
        let others: Vec<_> = others.filter(|node| !self.busy.contains_key(&node.id)).collect();
        let mut ready = self.candidates(snapshot, assessment);
        let wave = keep_to_one_wave(
            snapshot,
            &mut ready,
            self.busy.keys().chain(others.iter().map(|node| &node.id)),
        );

        let mut assignments = HashMap::new();
        for node in &ready {
            let assignment = match self.assign(snapshot, node) {
                Ok(assignment) => assignment,
                Err(error) => {
                    self.leave(&node.id, error.message);
                    return Ok(None);
                }
            };
            match self.backoff.next_try(&assignment.executor) {
                Ok(Some(moment)) if moment > Instant::now() => stall.wake_by(moment),
                Ok(_) => drop(assignments.insert(node.id.clone(), assignment)),
                Err(fault) => {
                    let why = format!(
                        "the executor {} is out of order ({fault})",
                        assignment.executor.name()
                    );
                    stall.stop = Some(Stop::new(
                        Ending::Stopped,
                        why,
                        format!("{}, then `topo run`", fault.fix()),
                    ));
                }
            }
        }

        let claim = |node| self.claim(node);
        let foreign = others.iter().map(|node| Claim { node, is_apart: false, is_solo: false });
        let running = self.busy.values().map(claim).chain(foreign).collect();
        let candidates =
            ready.iter().copied().filter(|node| assignments.contains_key(&node.id)).map(claim);
        let (mut affordable, mut is_short) = (self.purse.room(), false);
        let picked = pick::fitting(candidates, running, room, |node| {
            let costs = assignments[&node.id].executor.reports_cost();
            is_short |= costs && affordable == 0;
            affordable.checked_sub(usize::from(costs)).inspect(|&left| affordable = left).is_some()
        });
        let picked: Vec<_> = picked.into_iter().map(|node| node.id.clone()).collect();

        if picked.is_empty() {
            if let Some(limit) = self.options.max_cost.filter(|_| is_short) {
                let why = format!("--max-cost {} is spent", limit.rounded());
                stall.stop = Some(Stop::new(
                    Ending::Stopped,
                    why,
                    "`topo run` goes on, with a new allowance",
                ));
            }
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
        assignments.retain(|id, _| picked.contains(id));
        self.open(&picked, assignments, wave).map(|()| None)
    }

    /// The ready nodes that this run could give a worker, best first.
    fn candidates<'s>(&self, snapshot: &'s Snapshot, assessment: &Assessment) -> Vec<&'s Node> {
        let ready = snapshot.ready_in_order(assessment).into_iter().map(|at| snapshot.node(at));
        let is_open = |id: &Id| {
            self.plan.wants(id)
                && !self.busy.contains_key(id)
                && self.memories.get(id).is_none_or(|memory| memory.left.is_none())
        };
        ready.filter(|node| node.command().is_some() && is_open(&node.id)).collect()
    }

    fn assign(&self, snapshot: &Snapshot, node: &Node) -> Result<Assignment> {
        let assignment = Assignment::new(node, &snapshot.topology.settings, self.options)?;
        assignment.check_cost(node, self.options).map(|()| assignment)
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

    fn checkpoint(
        &mut self,
        snapshot: &Snapshot,
        wave: Option<usize>,
        ready: &[&Node],
    ) -> Option<Stop> {
        let ids = || text::some(ready.iter().map(|node| &node.id));
        let autostart = snapshot.topology.settings.word::<Autostart>(Setting::Autostart);
        let (question, next) = match autostart {
            Autostart::GateOnce if !self.tenure.was_agreed() => (
                format!("the first work is ready to start: {}", ids()),
                "look the graph over, then `topo run --yes`",
            ),
            Autostart::PerWave if self.wave.is_some() && wave > self.wave => (
                format!("a wave has ended, and the next is ready: {}", ids()),
                "`topo run` does the next wave, and `topo run --yes` all of them",
            ),
            _ => return None,
        };
        if !self.options.yes && !self.watcher.may_go_on(&question) {
            return Some(Stop::new(
                Ending::Stopped,
                format!("th:autostart is {autostart}, and {question}"),
                next,
            ));
        }
        self.tenure.note_agreement();
        self.wave = self.wave.max(wave);
        None
    }

    /// Runs the gates of `picked`, and starts a worker on each that needs one.
    fn open(
        &mut self,
        picked: &[Id],
        mut assignments: HashMap<Id, Assignment>,
        wave: Option<usize>,
    ) -> Result<()> {
        picked.iter().for_each(|id| self.watcher.see(&Stage::Gate.event(Some(id))));
        let names = assignments
            .iter()
            .map(|(id, assignment)| (id.clone(), assignment.executor.name().into()));
        let opening = Opening { nodes: names.collect(), ..self.opening() };
        let Opened { mut starts, base, snapshot } = self.workspace.open_attempts(
            &opening,
            self.survey.as_ref(),
            &mut gates(&mut Unobserved),
        )?;

        let is_paid = |id: &&Id| {
            matches!(starts.get(*id), Some(Start::Work { .. }))
                && assignments[*id].executor.reports_cost()
        };
        let mut ways = picked.iter().filter(is_paid).count();

        for id in picked {
            let (start, assignment) =
                (starts.remove(id).unwrap_or(Start::Passed), assignments.remove(id));
            let (Start::Work { verdict, fingerprint }, Some(assignment)) = (&start, assignment)
            else {
                self.went_without_worker(id, &start)?;
                continue;
            };
            let node = snapshot.node(snapshot.find(id.as_str())?);
            let circumstances = Circumstances {
                verdict,
                conflict: self.memories.get(id).and_then(|memory| memory.conflict.as_deref()),
                is_agent: matches!(assignment.executor, Executor::Client(_)),
            };
            let prompt = prompt::to_do(self.workspace, &snapshot, node, &circumstances)?;
            let share =
                assignment.executor.reports_cost().then(|| self.purse.share(ways)).flatten();
            ways -= usize::from(assignment.executor.reports_cost());
            self.wave = self.wave.max(wave);
            self.spawn(Attempt {
                node: node.clone(),
                graph: Arc::clone(&snapshot.topology),
                number: Attempts::of(&snapshot.topology, node).spent.saturating_add(1),
                assignment,
                prompt,
                share,
                base: base.clone(),
                setup: snapshot.topology.settings.get(Setting::Setup).map(String::from),
                fingerprint: fingerprint.clone(),
            })?;
        }
        if let Some((git, base)) =
            self.shop.git.as_ref().zip(base).filter(|_| !self.busy.is_empty())
        {
            let width = self.plan.waves.iter().map(Vec::len).max().unwrap_or(0).min(self.plan.jobs);
            self.benches.warm(width, self.tenure.yard.path(), git, &base, self.threads);
        }
        Ok(())
    }

    pub(super) fn opening(&self) -> Opening {
        let in_place = self.plan.site.is_none();
        Opening {
            nodes: HashMap::new(),
            runner: self.tenure.yard.lock(),
            in_place,
            gate_only: false,
        }
    }

    fn spawn(&mut self, attempt: Attempt) -> Result<()> {
        let bench = self.benches.take(self.tenure.yard.path());
        let (shop, sender, node) = (self.shop, self.channel.0.clone(), attempt.node.clone());
        let work = move || drop(sender.send(attempt.run(shop, bench.wait())));
        std::thread::Builder::new().spawn_scoped(self.threads, work).map_err(|error| {
            Error::refused(format!("cannot start an attempt: {error}"), "lower --jobs")
        })?;
        self.busy.insert(node.id.clone(), node);
        Ok(())
    }

    pub(super) fn went_without_worker(&mut self, id: &Id, start: &Start) -> Result<()> {
        match start {
            Start::Green => {
                self.report(&Report::new(id, "green", "its gate passes, so it needs no worker"))
            }
            Start::Hollow => {
                self.report(&Report::new(
                    id,
                    "held",
                    "its gate is green before any work, and was never seen red",
                ));
            }
            Start::Hopeless(cause @ Cause::Protected(_)) => self.leave(id, cause.to_string()),
            Start::Hopeless(cause) => return Err(tool_is_missing(id, cause)),
            Start::Passed | Start::Work { .. } => {
                self.watcher.see(&Event::Outcome(&Report::new(
                    id,
                    "skipped",
                    "it is no longer ready",
                )));
            }
        }
        self.count_free_turn(id);
        Ok(())
    }

    pub(super) fn count_free_turn(&mut self, id: &Id) {
        let memory = self.memory(id);
        memory.free_turns += 1;
        if memory.free_turns > MOST_FREE_TURNS && memory.left.is_none() {
            self.leave(id, "it keeps coming back without an attempt that counts".into());
        }
    }

    fn leave(&mut self, id: &Id, why: String) {
        self.report(&Report::new(id, "left", why.as_str()));
        self.memory(id).left = Some(why);
    }
}

/// Where there are barriers between waves, drops the nodes that are behind one, and returns the wave
/// that is open. A node that is stuck holds up only its own dependents.
fn keep_to_one_wave<'a>(
    snapshot: &Snapshot,
    ready: &mut Vec<&Node>,
    running: impl Iterator<Item = &'a Id>,
) -> Option<usize> {
    let settings = &snapshot.topology.settings;
    if settings.word::<FrontierMode>(Setting::FrontierMode) == FrontierMode::Stream
        && settings.word::<Autostart>(Setting::Autostart) != Autostart::PerWave
    {
        return None;
    }
    let waves = snapshot.dag.waves(&snapshot.topology).into_iter().enumerate();
    let wave_of: HashMap<_, _> = waves
        .flat_map(|(wave, nodes)| nodes.into_iter().map(move |at| (&snapshot.node(at).id, wave)))
        .collect();
    let running = running.filter_map(|id| wave_of.get(id));
    let open = running.chain(ready.iter().filter_map(|node| wave_of.get(&node.id))).min().copied();
    ready.retain(|node| wave_of.get(&node.id).copied() == open);
    open
}
