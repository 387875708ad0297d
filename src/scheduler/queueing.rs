//! Hands finished work to the landing queue, and records what becomes of it.

use std::collections::HashMap;
use std::sync::Arc;

use super::Scheduler;
use super::busy::{BusyNode, Phase};
use crate::attempt::{self, AttemptEnd, NextTurn, OwnLease, QueuedAttempt, RUN_STOPPED, SavedWork};
use crate::event::{Event, OutcomeKind, Stage};
use crate::landing::{Landing, Rejection, SubmittedWork};
use crate::model::{Id, Node, State};
use crate::queue::Activity;
use crate::workspace::{Result, Snapshot};

impl Scheduler<'_, '_> {
    pub(super) fn enqueue(&mut self, attempt: Arc<QueuedAttempt>, work: SubmittedWork) {
        let id = attempt.started.node.clone();
        let Some(busy) = self.state.busy.get_mut(&id) else { return };
        let takes_a_job =
            !matches!(&work, SubmittedWork::Diff { beyond, .. } if beyond.checkout.is_none());
        let ticket =
            self.queue.push(attempt.submission(work), busy.built_on.clone(), busy.needs.clone());
        busy.phase = Phase::Queued { attempt, takes_a_job, shown: Activity::Waiting };
        self.state.queued.insert(ticket, id);
        self.state.has_news |= self.room() > 0;
    }

    /// Starts the queue's next jobs, and says what each diff now waits for.
    pub(super) fn advance_queue(&mut self) -> Result<()> {
        let is_tree_free = !self.state.is_rechecking && self.state.starts_in_tree == 0;
        let advanced = self.queue.advance(self.expects_diffs(), is_tree_free);
        for (ticket, activity) in self.queue.activities() {
            let busy = self.state.queued.get(&ticket).and_then(|id| self.state.busy.get_mut(id));
            if let Some(BusyNode { phase: Phase::Queued { attempt, shown, .. }, .. }) = busy
                && std::mem::replace(shown, activity) != activity
            {
                let stage = match activity {
                    Activity::Waiting => Stage::Queued,
                    Activity::Landing => Stage::Land,
                    Activity::Rechecking => Stage::Recheck,
                    Activity::Bisecting => Stage::Bisect,
                };
                self.workspace.context.emit(attempt.started.stage(stage));
            }
        }
        advanced
    }

    /// Records the outcome of each diff that has left the queue. One stays listed until this succeeds.
    pub(super) fn conclude_landings(&mut self) -> Result<()> {
        self.state.landings_to_record.extend(self.queue.take_landings());
        // A rejection is recorded with the graph's statuses, which a diff on trial would falsify.
        while !self.queue.is_in_tree()
            && let Some(landing) = self.state.landings_to_record.pop_front()
        {
            if let Err(error) = self.conclude_landing(&landing) {
                self.state.landings_to_record.push_front(landing);
                return Err(error);
            }
        }
        for (id, busy) in &self.state.busy {
            if let (Phase::Working(launcher), Some(_)) = (&busy.phase, self.lost_dependency(id)) {
                launcher.cancel();
            }
        }
        self.state.has_news |= !self.queue.rechecks.is_empty();
        Ok(())
    }

    fn conclude_landing(&mut self, landing: &Landing) -> Result<()> {
        let id = &landing.submission.node;
        let Some(attempt) = self.queued_attempt(id) else { return Ok(()) };
        let (rejection, busy) = (landing.result.as_ref().err(), self.state.busy.get(id));
        let next_turn = rejection.zip(busy).and_then(|(rejection, busy)| {
            NextTurn::after(rejection, (&attempt.started, &attempt.worker), &busy.node)
        });
        if let Some(next) = next_turn {
            let diff = landing.submission.edits();
            attempt::hand_back(self.workspace, &next, &attempt.worker, &diff, self.temp_root())?;
            self.forget_saved_work(id);
            self.state.queued.remove(&landing.ticket);
            self.node_state(id).next_turn = Some(next);
            self.free(id, &diff);
            return Ok(());
        }
        let report = attempt.finish(self.workspace, landing, self.temp_root())?;
        self.forget_saved_work(id);
        self.state.queued.remove(&landing.ticket);
        match &landing.result {
            Ok(landed) => {
                self.state.landings += 1;
                self.state
                    .landed
                    .extend(landed.iter().map(|edit| (edit.path.clone(), edit.after.clone())));
                self.retire(&report, &[], false);
            }
            Err(why) => self.retire(
                &report,
                &landing.submission.edits(),
                matches!(why, Rejection::LostDependency(_)),
            ),
        }
        Ok(())
    }

    pub(super) fn forget_saved_work(&self, id: &Id) {
        if let Ok(graph) = self.workspace.load_unchecked() {
            self.workspace.forget_queued_work(&graph, id);
        }
    }

    fn queued_attempt(&self, id: &Id) -> Option<Arc<QueuedAttempt>> {
        let Phase::Queued { attempt, .. } = &self.state.busy.get(id)?.phase else { return None };
        Some(Arc::clone(attempt))
    }

    /// Ends the attempts that are still queued. Their work stays saved for the next run.
    pub(super) fn stop_queue(&mut self) {
        // If the graph cannot be written, the leases still end with the run.
        let _ = self.conclude_landings();
        let unrecorded = std::mem::take(&mut self.state.landings_to_record).into_iter();
        for submission in unrecorded.map(|landing| landing.submission).chain(self.queue.abandon()) {
            let Some(attempt) = self.queued_attempt(&submission.node) else { continue };
            let QueuedAttempt { started, worker, .. } = &*attempt;
            let (end, diff) = (AttemptEnd::Interrupted(RUN_STOPPED), submission.edits());
            if attempt::finish(self.workspace, started, worker, &end, &diff, self.temp_root())
                .is_err()
            {
                self.emit(Event::Outcome(started.report(
                    OutcomeKind::Interrupted,
                    RUN_STOPPED,
                    worker,
                )));
                self.rescue_diff(&started.node, &diff);
            }
        }
    }

    /// Queues the work that earlier runs finished and did not get to land.
    pub(super) fn resume_saved_work(&mut self) -> Result<()> {
        let Some(git) = &self.plan.git else { return Ok(()) };
        let (mut graph, _lock) = self.workspace.lock_shared()?;
        let mut resumed = HashMap::new();
        for saved in attempt::saved_work(self.workspace, &graph, &git.repository) {
            let id = saved.attempt.started.node.clone();
            let at = graph.dag.find(id.as_str()).filter(|&at| saved.is_open(graph.node(at)));
            let state = at
                .map(|at| graph.assess(&mut graph.keys()).map(|all| all[at].state))
                .transpose()?;
            let question = saved.attempt.worker.messages.question.clone();
            match (at.map(|at| graph.node(at).clone()), question) {
                (Some(_), _) if !self.plan.wants(&id) => {}
                (Some(_), Some(question)) => {
                    let (QueuedAttempt { started, worker, .. }, end) =
                        (&saved.attempt, AttemptEnd::Asked(question));
                    attempt::finish(
                        self.workspace,
                        started,
                        worker,
                        &end,
                        &saved.diff,
                        self.temp_root(),
                    )?;
                    self.workspace.forget_queued_work(&graph, &id);
                }
                (Some(node), None)
                    if state == Some(State::Ready) && self.can_resume(&saved, &node, &graph) =>
                {
                    let ahead = self.state.queued.iter().map(|(&ticket, id)| (ticket, id));
                    let (needs, built_on) = (graph.ancestors_among(&id, ahead), Vec::new());
                    self.state.busy.insert(
                        id.clone(),
                        BusyNode { node, phase: Phase::Finished, built_on, needs },
                    );
                    let (mut attempt, work) = saved.into_parts();
                    attempt.started.lease = OwnLease::Run(self.run_lock.temp_root.lock());
                    self.emit(attempt.started.stage(Stage::Queued));
                    resumed.insert(id.clone(), attempt.started.agent.clone().unwrap_or_default());
                    graph.presumed.insert(id);
                    self.enqueue(Arc::new(attempt), work);
                }
                (node, _) => {
                    if node.is_some() && state != Some(State::Done) {
                        self.workspace.keep_diff(&graph, &id, &saved.diff, self.temp_root())?;
                    }
                    self.workspace.forget_queued_work(&graph, &id);
                }
            }
        }
        if resumed.is_empty() {
            return Ok(());
        }
        let ids = crate::model::text::some(self.state.queued.values());
        self.notice(format!("landing the work that an earlier run had finished: {ids}"));
        let runner = self.run_lock.temp_root.lock();
        let leases = || {
            resumed.iter().map(|(id, agent)| (id.clone(), attempt::run_lease(agent, &runner, true)))
        };
        self.workspace.record(|_, draft| {
            draft.leases.extend(leases());
            Ok(())
        })?;
        Ok(())
    }

    /// Whether the work is for the node as it now is, and has had the reviews that this run asks for.
    fn can_resume(&self, saved: &SavedWork, node: &Node, graph: &Snapshot) -> bool {
        let executors = self.plan.executors(node, &graph.topology, self.options);
        let needs_review =
            executors.is_ok_and(|it| it.workers.iter().all(|(_, stages)| stages.reviewers > 0));
        saved.attempt.started.definition == node.definition()
            && !saved.attempt.lacks_reviews
            && (saved.was_reviewed || !needs_review)
    }
}
