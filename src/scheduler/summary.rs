//! Builds the summary that a run ends with.

use std::time::Duration;

use super::{RunStop, Scheduler};
use crate::event::{RunEnding, RunSummary, StuckNode};
use crate::landing;
use crate::model::{RunEnd, State};
use crate::proof::Assessment;
use crate::query;
use crate::system::interrupt;
use crate::workspace::{Error, ErrorKind, Snapshot, short_reason};

impl Scheduler<'_, '_> {
    pub(super) fn stop_for(&self, error: Error) -> RunStop {
        const AGAIN: &str = "`topo run` goes on from here";
        let (ending, why, next) = match (error.kind, self.options.executors.max_time) {
            (ErrorKind::Interrupted, Some(limit)) if interrupt::signal().is_none() => {
                (RunEnding::Stopped, format!("--max-time {limit} is up"), AGAIN)
            }
            (ErrorKind::Interrupted, _) => {
                (RunEnding::Interrupted, "unfinished attempts are not counted".into(), AGAIN)
            }
            (ErrorKind::Stuck, _) => (RunEnding::Stuck, error.message, error.fix.as_str()),
            (ErrorKind::Stopped, _) => (RunEnding::Stopped, error.message, error.fix.as_str()),
            (ErrorKind::Invalid { .. }, _) => (RunEnding::Failed, error.message, "topo validate"),
            _ => (RunEnding::Failed, error.message, error.fix.as_str()),
        };
        RunStop::new(ending, why, next)
    }

    /// Keeps a bad ending in the graph, for its page. A shard's says nothing about the whole job.
    pub(super) fn record_end(&self, RunStop { ending, why, next }: &RunStop) {
        let is_bad = matches!(ending, RunEnding::Stuck | RunEnding::Stopped | RunEnding::Failed);
        let (ending, why, next) =
            (<&str>::from(*ending).into(), short_reason(why), short_reason(next));
        let end = is_bad.then_some(RunEnd { ending, why, next });
        let is_new = |graph: Snapshot| graph.topology.last_run() != end.as_ref();
        if self.plan.shard.is_none() && self.workspace.load_quietly().is_ok_and(is_new) {
            // The summary says the same, so a failure here loses little.
            let _ = self.workspace.record(|_, draft| {
                draft.topology.set_last_run(end.clone());
                Ok(())
            });
        }
    }

    pub(super) fn summarise(&self, mut stop: RunStop, took: Duration) -> RunSummary {
        let mut emitted = None;
        if let Some(folder) = &self.options.emit {
            let shard = self.plan.shard.as_deref();
            match landing::emit_patches(self.workspace, shard, folder, self.temp_root()) {
                Ok(patches) => emitted = Some(patches),
                Err(error) => stop = RunStop::new(RunEnding::Failed, error.message, error.fix),
            }
        }
        let mut summary = RunSummary {
            done: self.state.progress.0,
            total: self.state.progress.1,
            attempts: self.state.attempts,
            emitted,
            usage: self.budget.spent.clone(),
            ..RunSummary::new(stop.ending, &stop.why, &stop.next)
        };
        summary.usage.seconds = Some(took.as_secs_f64().round() as u64);
        // An error here is ignored: an unreadable graph is already the reason for stopping.
        if let Ok(snapshot) = self.workspace.load_quietly()
            && let Ok(assessment) = snapshot.assess(&mut snapshot.keys())
        {
            self.list_nodes(&mut summary, &snapshot, &assessment);
        }
        if summary.next.is_empty() {
            summary.next = summary.stuck.first().map_or("topo status".into(), |it| it.next.clone());
        }
        summary
    }

    fn list_nodes(&self, summary: &mut RunSummary, snapshot: &Snapshot, assessment: &Assessment) {
        let in_state = |state| {
            let mut ids = snapshot.ids(assessment.in_state(state));
            ids.retain(|id| self.plan.wants(id));
            ids
        };
        (summary.proven, summary.killed) = (in_state(State::Done), in_state(State::Killed));
        summary.done = summary.proven.len();
        let done_before = self.state.done_before.as_ref();
        summary.proven.retain(|id| done_before.is_some_and(|done| !done.contains(id)));

        let needs_outside_work = snapshot
            .dag
            .has_dep(|dep| !assessment[dep].satisfied && !self.plan.wants(&snapshot.node(dep).id));
        let needing_a_person = query::needing_a_person(snapshot, assessment);
        for at in (0..assessment.len()).filter(|&at| self.plan.wants(&snapshot.node(at).id)) {
            let assessed = assessment[at];
            let left = self.state.nodes.get(&snapshot.node(at).id).and_then(|state| {
                let stalled = state.repeats.is_stalled();
                state.left.as_deref().or(stalled.then_some("its last attempts made no progress"))
            });
            let is_stuck = match assessed.state {
                State::Done | State::Killed => false,
                _ if needing_a_person.binary_search(&at).is_ok() || left.is_some() => true,
                _ if !assessed.unblocked => needs_outside_work[at],
                _ => {
                    snapshot.node(at).command().is_none()
                        || (summary.ending == RunEnding::Stuck && assessed.is_due())
                }
            };
            // A run that ended early has not rechecked it, so nothing is known against it.
            let is_stuck = is_stuck
                && (self.state.was_idle || left.is_some() || assessed.state != State::Stale);
            summary.stuck.extend(is_stuck.then(|| stuck_node(snapshot, assessment, at, left)));
        }
        summary.questions = query::open_questions(&snapshot.topology);
        summary.whole =
            query::whole_status(&snapshot.topology, summary.ending == RunEnding::Sealed);
        // A question is the quickest for the owner to settle.
        summary.stuck.sort_by_key(|stuck| summary.questions.iter().all(|it| it.id != stuck.id));
    }
}

/// Describes a stuck node. `left` is why the run stopped working on the node, if it did.
fn stuck_node(
    snapshot: &Snapshot,
    assessment: &Assessment,
    at: usize,
    left: Option<&str>,
) -> StuckNode {
    let (node, state) = (snapshot.node(at), assessment[at].state);
    let usual = || query::why(snapshot, assessment, at, &[]);
    let why = match (left, state, node.failure()) {
        (Some(left), State::Exhausted | State::Held, _) => format!("{}; {left}", usual()),
        (Some(left), ..) => left.to_owned(),
        (_, State::Ready | State::Unproven, _) if node.command().is_none() => {
            "it has no gate".into()
        }
        (_, State::Stale, _) if assessment[at].is_due() => {
            "it passes, but its files keep changing".into()
        }
        (_, State::Exhausted, Some(last)) => format!("{}; in the last, {}", usual(), last.cause),
        _ => usual(),
    };
    let next = match left {
        Some(_) => format!("topo show {}", node.id),
        None => query::first_command(snapshot, assessment, at),
    };
    StuckNode {
        id: node.id.clone(),
        state,
        why,
        next,
        reason: node.give_up_reason().map(String::from),
    }
}
