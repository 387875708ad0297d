//! Builds the summary that a run ends with.

use std::time::Duration;

use super::{RunStop, Scheduler};
use crate::event::{RunEnding, RunSummary, StuckNode};
use crate::landing;
use crate::model::{State, Usage};
use crate::proof::Assessment;
use crate::query;
use crate::system::interrupt;
use crate::workspace::{Error, ErrorKind, Snapshot};

impl Scheduler<'_, '_> {
    pub(super) fn stop_for(&self, error: Error) -> RunStop {
        const AGAIN: &str = "`topo run` goes on from here";
        match (error.kind, self.options.executors.max_time) {
            (ErrorKind::Interrupted, Some(limit)) if interrupt::signal().is_none() => {
                RunStop::new(RunEnding::Stopped, format!("--max-time {limit} is up"), AGAIN)
            }
            (ErrorKind::Interrupted, _) => {
                RunStop::new(RunEnding::Interrupted, "unfinished attempts are not counted", AGAIN)
            }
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
            match landing::emit_patches(
                self.workspace,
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

        let needing_a_person = query::needing_a_person(snapshot, assessment);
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
                _ if needing_a_person.binary_search(&at).is_ok() || left.is_some() => true,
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

impl StuckNode {
    /// `left` is why the run left the node alone, if it did.
    pub fn new(
        snapshot: &Snapshot,
        assessment: &Assessment,
        at: usize,
        left: Option<&str>,
    ) -> Self {
        let (node, state) = (snapshot.node(at), assessment[at].state);
        let why = match (left, state, node.failure()) {
            (Some(left), State::Exhausted | State::Held, _) => {
                format!("{}; {left}", query::why(snapshot, assessment, at, &[]))
            }
            (Some(left), ..) => left.to_owned(),
            (_, State::Ready | State::Unproven, _) if node.command().is_none() => {
                "it has no gate".into()
            }
            (_, State::Stale, _) if assessment[at].is_due() => {
                "it passes, but its files keep changing".into()
            }
            (_, State::Exhausted, Some(failure)) => {
                format!(
                    "{}; in the last, {}",
                    query::why(snapshot, assessment, at, &[]),
                    failure.cause
                )
            }
            _ => query::why(snapshot, assessment, at, &[]),
        };
        let next = match left {
            Some(_) => format!("topo show {}", node.id),
            None => query::first_command(snapshot, assessment, at),
        };
        Self { id: node.id.clone(), state, why, next }
    }
}
