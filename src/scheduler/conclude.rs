//! Records the outcomes of finished attempts, and updates the run's state.

use std::time::Instant;

use super::Scheduler;
use super::busy::Phase;
use crate::agent::TurnEnd;
use crate::attempt::{self, AttemptEnd, FinishedAttempt, JudgeAnswer, RUN_STOPPED};
use crate::edit;
use crate::event::{Event, OutcomeKind, OutcomeReport};
use crate::landing::Rejection;
use crate::model::{ScoreVerdict, text};
use crate::workspace::{Error, ErrorKind, Result};

impl Scheduler<'_, '_> {
    /// Queues the work of the finished attempts, and records how the others ended. Those wait while
    /// diffs are on trial in the user's tree. An attempt stays in the list until this succeeds.
    pub(super) fn conclude_finished(&mut self) -> Result<()> {
        let is_in_tree = self.queue.is_in_tree();
        let is_due =
            |(finished, _): &(FinishedAttempt, bool)| finished.submitted.is_some() || !is_in_tree;
        while let Some(at) = self.state.finished.iter().position(is_due) {
            let (mut finished, mut is_saved) = self.state.finished.remove(at);
            let saved = self.save_map_and_reviews(&finished, &mut is_saved);
            if let Err(error) = saved.and_then(|()| self.conclude(&mut finished)) {
                self.state.finished.insert(at, (finished, is_saved));
                return Err(error);
            }
        }
        Ok(())
    }

    /// Waits for the cancelled threads, and ends every open attempt as interrupted.
    pub(super) fn stop_attempts(&mut self) {
        let has_thread = |phase: &Phase| matches!(phase, Phase::Starting | Phase::Working(_));
        while (self.queue.has_running_jobs()
            || self.state.is_rechecking
            || self.state.busy.values().any(|busy| has_thread(&busy.phase)))
            && let Ok(message) = self.channel.1.recv()
        {
            // The run already has its reason for ending.
            let _ = self.receive(message);
        }
        self.stop_queue();
        for (finished, mut is_saved) in std::mem::take(&mut self.state.finished) {
            let saved = self.save_map_and_reviews(&finished, &mut is_saved);
            // If the graph cannot be written, the lease still ends with the run.
            let asked = finished.output.messages.question.clone().map(AttemptEnd::Asked);
            let end = asked.unwrap_or(AttemptEnd::Interrupted(RUN_STOPPED));
            let id = &finished.attempt.node().id;
            if saved.and_then(|()| self.finish_attempt(&finished, &end)).is_err() {
                self.report_unrecorded(&finished, OutcomeKind::Interrupted, RUN_STOPPED.into());
                self.rescue_diff(id, finished.diff());
            }
            if let Some(checkout) = &finished.output.beyond.checkout
                && finished.output.full_disk().is_some()
            {
                self.rescue_checkout(id, checkout);
            }
        }
    }

    /// Saves the plan and reviews. `is_saved` stops a retry from recording the reviews twice.
    fn save_map_and_reviews(&self, finished: &FinishedAttempt, is_saved: &mut bool) -> Result<()> {
        let (id, output) = (&finished.attempt.node().id, &finished.output);
        if !*is_saved {
            output.plan.as_ref().inspect(|plan| edit::save_map(self.workspace, id, plan));
            edit::record_reviews(self.workspace, Some(id), &output.reviews.reviews)?;
            *is_saved = true;
        }
        Ok(())
    }

    fn conclude(&mut self, finished: &mut FinishedAttempt) -> Result<()> {
        let FinishedAttempt { attempt, reply, output, began, .. } = &*finished;
        // A full disk is not the worker's doing, and would fail the next attempt too.
        if let Some(Error { message, fix, .. }) = output.full_disk() {
            return Err(Error::refused(message, fix));
        }
        let (id, mut retry_in) = (attempt.node().id.clone(), None);
        match &reply.answer {
            TurnEnd::Fault(fault) => {
                retry_in = self.backoff.fault(&output.last_asked, fault, *began, Instant::now())
            }
            TurnEnd::Interrupted => {}
            _ => {
                self.backoff.clear(&attempt.config().executor);
                self.backoff.clear(&output.last_asked);
            }
        }
        if self.plan.git.is_none() && output.has_worked {
            let is_busy = |id: &_| self.state.busy.contains_key(id);
            attempt::hold_redefined(self.workspace, &attempt.graph.topology, is_busy)?;
        }
        let state = self.node_state(&id);
        state.advice = output.advice.clone().or(state.advice.take());
        state.has_no_attempt_limit = attempt.task.budget.allowed.is_none();

        let is_fault = matches!(reply.answer, TurnEnd::Fault(_));
        let lost = self.lost_dependency(&id).filter(|_| !is_fault).map(Rejection::LostDependency);
        let report = match (&output.answer, finished.end(retry_in), &lost) {
            (None, None, _) => {
                finished
                    .submitted
                    .take()
                    .into_iter()
                    .for_each(|(attempt, work)| self.enqueue(attempt, work));
                return Ok(());
            }
            (.., Some(lost)) => {
                self.finish_attempt(finished, &AttemptEnd::Rejected(lost.clone()))?
            }
            (Some(answer), ..) => self.apply_answer(finished, answer)?,
            (None, Some(end), None) => self.finish_attempt(finished, &end)?,
        };
        self.retire(&report, finished.diff(), lost.is_some());
        Ok(())
    }

    fn finish_attempt(
        &self,
        finished: &FinishedAttempt,
        end: &AttemptEnd,
    ) -> Result<OutcomeReport> {
        let (started, report) = (&finished.attempt.started, finished.worker_report());
        let report = attempt::finish(
            self.workspace,
            started,
            &report,
            end,
            finished.diff(),
            self.temp_root(),
        )?;
        if finished.output.messages.question.is_some() {
            self.forget_saved_work(&started.node);
        }
        Ok(report)
    }

    /// Applies the answer of an attempt that ended with a judge, before any work.
    fn apply_answer(
        &mut self,
        finished: &FinishedAttempt,
        answer: &JudgeAnswer,
    ) -> Result<OutcomeReport> {
        let id = &finished.attempt.node().id;
        let applied = match answer {
            JudgeAnswer::FalsePremise(reason) => {
                return self.finish_attempt(finished, &AttemptEnd::FalsePremise(reason.clone()));
            }
            JudgeAnswer::Score(score) => {
                edit::score(self.workspace, id.as_str(), score).map(|()| {
                    let may_proceed = score.signal == ScoreVerdict::Proceed;
                    self.node_state(id).plan = finished.output.plan.clone().filter(|_| may_proceed);
                    let outcome =
                        if may_proceed { OutcomeKind::Scored } else { OutcomeKind::Redirected };
                    (outcome, text::clip(&score.explanation(), 500))
                })
            }
            JudgeAnswer::Repair(Ok(replacement)) => {
                let judge = finished.attempt.started.agent.as_deref();
                edit::repair(self.workspace, id.as_str(), replacement, judge).map(|repaired| {
                    *self.node_state(id) = Default::default();
                    let why = match repaired.added.is_empty() {
                        true => "it has fresh attempts".into(),
                        false => format!("it now comes after {}", text::some(&repaired.added)),
                    };
                    (OutcomeKind::Repaired, why)
                })
            }
            JudgeAnswer::Verdict(verdict) => {
                edit::take_verdict(self.workspace, id.as_str(), verdict).map(|result| {
                    let reasoning = text::clip(&text::one_line(&verdict.text), 300);
                    let Some(result) = result else {
                        attempt::notify_question(self.workspace, id, false);
                        return (
                            OutcomeKind::Held,
                            format!("its request is left to the owner: {reasoning}"),
                        );
                    };
                    result.redo.iter().for_each(|writer| self.node_state(writer).free_turns = 0);
                    match result.granted {
                        true => (
                            OutcomeKind::Answered,
                            format!("a reviewer agrees, and {}", result.describe()),
                        ),
                        false => {
                            (OutcomeKind::Answered, format!("a reviewer says no: {reasoning}"))
                        }
                    }
                })
            }
            JudgeAnswer::Repair(Err(why)) => {
                self.node_state(id).left = Some(why.clone());
                Ok((OutcomeKind::Left, why.clone()))
            }
        };
        let (outcome, why) = match applied {
            // The graph has changed since the judge was asked.
            Err(Error { kind: ErrorKind::Refused, message, .. }) => {
                (OutcomeKind::Declined, message)
            }
            applied => applied?,
        };
        Ok(self.report_unrecorded(finished, outcome, why))
    }

    /// Reports an outcome that leaves no attempt in the node's records.
    fn report_unrecorded(
        &self,
        finished: &FinishedAttempt,
        outcome: OutcomeKind,
        why: String,
    ) -> OutcomeReport {
        let report = finished.attempt.started.report(outcome, why, &finished.worker_report());
        self.emit(Event::Outcome(report.clone()));
        report
    }
}
