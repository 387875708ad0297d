//! The end of a run: the seal, or the reason that there is none.

use std::time::Duration;

use super::last_review::LastReviewResult;
use super::{Rechecks, RunStop, Scheduler, gates};
use crate::model::{State, Usage, text};
use crate::policy::ideal;
use crate::proof::Assessment;
use crate::run::summary::StuckNode;
use crate::run::{RunEnding, RunSummary, Stage};
use crate::system::interrupt;
use crate::system::paths::friendly;
use crate::workspace::{
    Error, ErrorKind, FailureReason, OutcomeReport, Result, SealResult, Snapshot, StartOptions,
    StartRequest, StartResult, Unobserved,
};

/// A gate that passes by itself and fails in the seal would otherwise keep a run going for ever.
const MOST_SEALS: u32 = 3;

impl Scheduler<'_, '_> {
    /// Nothing is running, and nothing can be started. `None` if that may no longer be so.
    pub(super) fn finish(
        &mut self,
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<Option<RunStop>> {
        let left = (0..assessment.len()).filter(|&at| self.plan.wants(&snapshot.node(at).id));
        let left =
            left.filter(|&at| !matches!(assessment[at].state, State::Done | State::Killed)).count();
        if left > 0 {
            let why = format!("{} left, and none can go on", text::plural(left, "node"));
            return Ok((!self.look_again(snapshot, assessment)?)
                .then(|| RunStop::new(RunEnding::Stuck, why, "")));
        }
        if self.plan.shard.is_some() {
            let next = match &self.options.emit {
                Some(folder) => format!("topo land {}", text::shell_word(&friendly(folder))),
                None => "topo status".into(),
            };
            return Ok(Some(RunStop::new(
                RunEnding::Done,
                "the nodes that were asked for are done",
                next,
            )));
        }
        if snapshot.is_sealed(assessment, &mut snapshot.keys())? {
            return Ok(Some(self.sealed(snapshot.topology.seal().map_or("", |seal| &seal.key))));
        }
        // The seal would be refused, so the whole is not worth reviewing.
        let seal_result =
            SealResult { unserved: ideal::unserved(&snapshot.topology), ..SealResult::default() };
        if let Some((why, fix)) =
            seal_result.obstacle().filter(|_| !seal_result.unserved.is_empty())
        {
            return Ok(Some(RunStop::new(RunEnding::Stuck, format!("not sealed: {why}"), fix)));
        }
        match self.review_the_whole(snapshot)? {
            LastReviewResult::Passed => self.seal(),
            LastReviewResult::NotYet => Ok(None),
            LastReviewResult::Stopped(stop) => Ok(Some(stop)),
        }
    }

    fn seal(&mut self) -> Result<Option<RunStop>> {
        self.watcher.see(&Stage::Seal.event(None));
        let mut rechecks = Rechecks::default();
        let seal_result = self.workspace.seal(false, &mut gates(&mut rechecks))?;
        rechecks.check_tools()?;
        let Some((mut why, fix)) = seal_result.obstacle() else {
            return Ok(Some(self.sealed(seal_result.key.as_deref().unwrap_or_default())));
        };
        self.seals += 1;
        let whole = seal_result.whole.as_ref().filter(|run| FailureReason::of_run(run).is_some());
        if whole.is_none()
            && self.seals < MOST_SEALS
            && seal_result.done + seal_result.unfinished.len() > 0
        {
            self.last_look = None;
            return Ok(None);
        }
        if let Some(log) = whole.and_then(|run| run.log.as_ref()) {
            why += &format!(" (see {})", friendly(log));
        } else if !seal_result.changed.is_empty() {
            why += &format!(": {}", text::some(&seal_result.changed));
        }
        Ok(Some(RunStop::new(RunEnding::Stuck, format!("not sealed: {why}"), fix)))
    }

    fn sealed(&self, key: &str) -> RunStop {
        let next = match self.workspace.has_landings() {
            true => "`topo branch NAME` makes a commit of each node's work",
            false => "read the work, and commit it",
        };
        RunStop::new(RunEnding::Sealed, text::clip(key, 19), next)
    }

    /// Tries the gates of the nodes that get no more workers, since the tree may have put them right.
    /// Says whether it has.
    fn look_again(&mut self, snapshot: &Snapshot, assessment: &Assessment) -> Result<bool> {
        if self.last_look.replace(self.landings) == Some(self.landings) {
            return Ok(false);
        }
        let hopeless = [State::Ready, State::Exhausted]
            .into_iter()
            .flat_map(|state| assessment.in_state(state));
        let hopeless = hopeless
            .map(|at| snapshot.node(at))
            .filter(|node| self.plan.wants(&node.id) && node.command().is_some());
        let nodes = hopeless.map(|node| (node.id.clone(), StartOptions::default())).collect();
        let opening = StartRequest { nodes, gate_only: true, ..self.opening() };
        let starts =
            self.workspace.open_attempts(&opening, None, &mut gates(&mut Unobserved))?.starts;
        let mut green: Vec<_> =
            starts.iter().filter(|(_, start)| matches!(start, StartResult::Green)).collect();
        green.sort_by_key(|(id, _)| *id);
        green.iter().for_each(|(id, _)| {
            self.report(&OutcomeReport::new(id, "green", "its gate passes after all"))
        });
        Ok(!green.is_empty())
    }

    pub(super) fn stop_for(&self, error: Error) -> RunStop {
        const AGAIN: &str = "`topo run` goes on from here";
        match (error.kind, self.options.executor_options.max_time) {
            (ErrorKind::Interrupted, Some(limit)) if interrupt::signal().is_none() => {
                RunStop::new(RunEnding::Stopped, format!("--max-time {limit} is up"), AGAIN)
            }
            (ErrorKind::Interrupted, _) => RunStop::new(
                RunEnding::Interrupted,
                "attempts that were cut short count for nothing",
                AGAIN,
            ),
            (ErrorKind::Stuck, _) => RunStop::new(RunEnding::Stuck, error.message, error.fix),
            (ErrorKind::Invalid { .. }, _) => {
                RunStop::new(RunEnding::Failed, error.message, "topo validate")
            }
            _ => RunStop::new(RunEnding::Failed, error.message, error.fix),
        }
    }

    pub(super) fn summarise(
        &self,
        RunStop { ending, why, next }: RunStop,
        took: Duration,
    ) -> RunSummary {
        let usage =
            Usage { seconds: Some(took.as_secs_f64().round() as u64), ..self.budget.spent.clone() };
        let (done, total, attempts) = (self.progress.0, self.progress.1, self.attempts);
        let (proven, stuck, killed) = Default::default();
        let mut summary = RunSummary {
            ending,
            why,
            next,
            done,
            total,
            proven,
            attempts,
            stuck,
            killed,
            emitted: None,
            usage,
        };
        if let Some(folder) = &self.options.emit {
            match self.workspace.emit(
                self.plan.shard.as_deref(),
                folder,
                self.run_lock.temp_root.path(),
            ) {
                Ok(patches) => summary.emitted = Some(patches),
                Err(error) => {
                    (summary.ending, summary.why, summary.next) =
                        (RunEnding::Failed, error.message, error.fix)
                }
            }
        }
        // If the graph cannot be read, that is already the reason given.
        if let Ok(snapshot) = self.workspace.load_quietly()
            && let Ok(assessment) = snapshot.assess(&mut snapshot.keys())
        {
            self.account(&mut summary, &snapshot, &assessment);
        }
        if summary.next.is_empty() {
            summary.next =
                summary.stuck.first().map_or("topo status".into(), |stuck| stuck.next.clone());
        }
        summary
    }

    fn account(&self, summary: &mut RunSummary, snapshot: &Snapshot, assessment: &Assessment) {
        let in_state = |state| {
            let mut ids = snapshot.ids(assessment.in_state(state));
            ids.retain(|id| self.plan.wants(id));
            ids
        };
        (summary.proven, summary.killed) = (in_state(State::Done), in_state(State::Killed));
        summary.done = summary.proven.len();
        summary
            .proven
            .retain(|id| self.done_before.as_ref().is_some_and(|done| !done.contains(id)));

        let for_a_person = snapshot.for_a_person(assessment);
        for at in (0..assessment.len()).filter(|&at| self.plan.wants(&snapshot.node(at).id)) {
            let assessed = assessment[at];
            let node_state = self.node_states.get(&snapshot.node(at).id);
            let stalled = node_state
                .filter(|node_state| node_state.repeats.is_stalled())
                .map(|_| "its last attempts made no progress");
            let left = node_state.and_then(|node_state| node_state.left.as_deref()).or(stalled);
            let is_outside = |&dep: &usize| !self.plan.wants(&snapshot.node(dep).id);
            let is_in_the_way = match assessed.state {
                State::Done | State::Killed => false,
                _ if for_a_person.binary_search(&at).is_ok() || left.is_some() => true,
                _ if !assessed.unblocked => {
                    assessment.needs(&snapshot.dag, at).iter().any(is_outside)
                }
                _ => {
                    snapshot.node(at).command().is_none()
                        || (summary.ending == RunEnding::Stuck && assessed.is_due())
                }
            };
            summary
                .stuck
                .extend(is_in_the_way.then(|| StuckNode::new(snapshot, assessment, at, left)));
        }
    }
}
