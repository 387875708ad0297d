//! What becomes of an errand that has ended.

use std::path::Path;
use std::time::Instant;

use super::Scheduler;
use super::rechecks::check_tools;
use crate::agent::TurnEnd;
use crate::attempt::{self, AttemptEnd, AttemptKind, FinishedAttempt, JudgeAnswer};
use crate::edit::{self, CheckedReview};
use crate::event::{Event, OutcomeReport, Stage};
use crate::gate::{GateResult, GateSettings, Worker};
use crate::landing::{AttemptFailure, Rejection, Submission, SubmittedWork};
use crate::model::{Hold, Outcome, ReviewVerdict, ScoreVerdict, text};
use crate::workspace::{ErrorKind, Result, last_lines};

const STOPPED: &str = "the run stopped first";

impl Scheduler<'_, '_> {
    /// An errand leaves the queue only when its outcome is on record.
    pub(super) fn conclude_one(&mut self) -> Result<()> {
        let Some((finished, mut is_noted)) = self.queue.pop_front() else { return Ok(()) };
        let mut rechecks = Vec::new();
        match self
            .note(&finished, &mut is_noted)
            .and_then(|()| self.conclude(&finished, &mut rechecks))
        {
            Ok(report) => self.retire(finished, report),
            Err(error) => {
                self.queue.push_front((finished, is_noted));
                return Err(error);
            }
        }
        check_tools(&rechecks)
    }

    /// Writes down its map and its reviews, once, whatever becomes of it.
    fn note(
        &self,
        FinishedAttempt { attempt, output, .. }: &FinishedAttempt,
        is_noted: &mut bool,
    ) -> Result<()> {
        if !*is_noted {
            output
                .plan
                .as_ref()
                .inspect(|plan| edit::save_map(self.workspace, &attempt.node().id, plan));
            edit::record_reviews(
                self.workspace,
                Some(&attempt.node().id),
                &output.review_results.reviews,
            )?;
            *is_noted = true;
        }
        Ok(())
    }

    fn conclude(
        &mut self,
        finished: &FinishedAttempt,
        rechecks: &mut Vec<GateResult>,
    ) -> Result<OutcomeReport> {
        let FinishedAttempt { attempt, reply, output, .. } = finished;
        let id = &attempt.node().id;
        if !matches!(reply.answer, TurnEnd::Fault(_) | TurnEnd::Interrupted) {
            self.backoff.clear(&attempt.config().executor);
            self.backoff.clear(&output.last_asked);
        }
        if self.plan.git.is_none() && output.has_worked {
            self.hold_redefined(finished)?;
        }
        if let Some(decision) = &output.decision {
            return self.decide(finished, decision);
        }
        let failure = match (&reply.answer, &output.diff, output.review_results.refutation()) {
            (TurnEnd::Claim, _, Some(refutation)) => self.refuted(finished, refutation)?,
            (TurnEnd::Claim, Ok(_), None) => return self.land(finished, rechecks),
            (TurnEnd::Claim, Err(error), None) => AttemptFailure::new(
                Outcome::Refused,
                format!("its work cannot be read: {}", error.message),
            ),
            (TurnEnd::GaveUp(why), ..) => {
                let failure = AttemptFailure::new(Outcome::GaveUp, format!("it gave up: {why}"));
                explained(AttemptFailure { tail: last_words(finished), ..failure }, finished)
            }
            (TurnEnd::RanOut(why), ..) => AttemptFailure::new(Outcome::GaveUp, *why),
            (TurnEnd::TimedOut, ..) => AttemptFailure::new(
                Outcome::TimedOut,
                format!("it timed out after {}", attempt.config().limit),
            ),
            (TurnEnd::Fault(fault), ..) => {
                self.set_aside(finished, &uncounted(finished))?;
                let wait =
                    self.backoff.fault(&output.last_asked, fault, finished.began, Instant::now());
                let wait =
                    wait.map(|wait| format!("; trying again in {}s", wait.as_secs_f64().ceil()));
                let report =
                    OutcomeReport::new(id, "fault", format!("{fault}{}", wait.unwrap_or_default()));
                return Ok(OutcomeReport { fault: Some(fault.kind.as_str()), ..report });
            }
            (TurnEnd::OverBudget, ..) => {
                return self.cut_short(finished, "it spent its share of --max-cost");
            }
            (TurnEnd::Interrupted, ..) => return self.cut_short(finished, STOPPED),
        };
        self.set_aside(finished, &AttemptEnd::Failed(&failure))?;
        self.node_state(id).conflict = None;
        let tail =
            if failure.outcome == Outcome::Refuted { failure.tail.clone() } else { String::new() };
        Ok(OutcomeReport { tail, ..attempt::landing_report(id, &Err(Rejection::Failed(failure))) })
    }

    fn decide(
        &mut self,
        finished: &FinishedAttempt,
        decision: &JudgeAnswer,
    ) -> Result<OutcomeReport> {
        let (id, judge_config) =
            (&finished.attempt.node().id, finished.attempt.assignment.judge_config.executor.name());
        let decided = match decision {
            JudgeAnswer::FalsePremise(reason) => {
                let held = attempt::close_attempt(
                    self.workspace,
                    id,
                    worker(finished),
                    &AttemptEnd::Held(Hold::FalsePremise, reason),
                );
                held.map(|()| {
                    OutcomeReport::new(
                        id,
                        "held",
                        format!("its map found a false premise: {}", text::clip(reason, 500)),
                    )
                })
            }
            JudgeAnswer::Score(score) => {
                edit::score(self.workspace, id.as_str(), score).map(|()| {
                    self.node_state(id).plan = finished
                        .output
                        .plan
                        .clone()
                        .filter(|_| score.signal == ScoreVerdict::Proceed);
                    OutcomeReport::new(
                        id,
                        if score.signal == ScoreVerdict::Proceed { "scored" } else { "redirected" },
                        text::clip(&score.grounds(), 500),
                    )
                })
            }
            JudgeAnswer::Repair(Ok(replacement)) => {
                edit::repair(self.workspace, id.as_str(), replacement, Some(judge_config)).map(
                    |repaired| {
                        *self.node_state(id) = Default::default();
                        let added = if repaired.added.is_empty() {
                            "it has fresh attempts".into()
                        } else {
                            format!("it now comes after {}", text::some(&repaired.added))
                        };
                        OutcomeReport::new(id, "repaired", added)
                    },
                )
            }
            JudgeAnswer::Repair(Err(why)) => Ok(OutcomeReport::new(
                id,
                "left",
                self.node_state(id).left.insert(why.clone()).as_str(),
            )),
        };
        // The graph has moved on since the executor was asked.
        decided.or_else(|error| match error.kind {
            ErrorKind::Refused => {
                self.count_free_turn(id);
                Ok(OutcomeReport::new(id, "declined", error.message))
            }
            _ => Err(error),
        })
    }

    fn refuted(
        &self,
        finished: &FinishedAttempt,
        objector: &CheckedReview,
    ) -> Result<AttemptFailure> {
        let review_results = &finished.output.review_results;
        if review_results.critical().is_some() {
            let hold = AttemptEnd::Held(Hold::Security, &objector.review.reasoning);
            attempt::close_attempt(
                self.workspace,
                &finished.attempt.node().id,
                worker(finished),
                &hold,
            )?;
        }
        let tail = review_results.digest(|checked| {
            checked.review.verdict == ReviewVerdict::Refuted || checked.lens == objector.lens
        });
        Ok(AttemptFailure { outcome: Outcome::Refuted, cause: objector.objection(), tail })
    }

    /// A worker in place can reach the real graph, and its edits cannot be told from the owner's.
    fn hold_redefined(&self, finished: &FinishedAttempt) -> Result<()> {
        let now = self.workspace.load_quietly()?;
        for then in
            finished.attempt.graph.nodes.iter().filter(|node| !self.busy.contains_key(&node.id))
        {
            let node = now.dag.find(then.id.as_str()).map(|at| now.node(at));
            let was_repaired =
                node.is_some_and(|node| node.repairs().count() > then.repairs().count());
            if !was_repaired
                && node.is_some_and(|node| !node.is_defined_as(then) && !node.has_hold())
            {
                attempt::close_attempt(
                    self.workspace,
                    &then.id,
                    worker(finished),
                    &AttemptEnd::Held(Hold::Changed, ""),
                )?;
                self.report(OutcomeReport::new(
                    &then.id,
                    "held",
                    "its definition changed while a worker had the workdir",
                ));
            }
        }
        Ok(())
    }

    fn land(
        &mut self,
        finished: &FinishedAttempt,
        rechecks: &mut Vec<GateResult>,
    ) -> Result<OutcomeReport> {
        let FinishedAttempt { attempt, slot, output, .. } = finished;
        let (node, id) = (attempt.node(), &attempt.node().id);
        let executor = Some(attempt.config().executor.name());
        self.workspace.context.emit(Event::Stage {
            stage: Stage::Land,
            node: Some(id.clone()),
            attempt: Some(attempt.number()),
            executor: executor.map(String::from),
        });
        let work = match (&slot.worktree, &output.diff, &attempt.kind) {
            (Some(worktree), Ok(diff), _) => {
                SubmittedWork::Diff { edits: diff, checkout: Some(worktree.top()) }
            }
            (.., AttemptKind::Work(work)) => {
                SubmittedWork::InPlace { fingerprint: work.fingerprint.as_deref() }
            }
            _ => SubmittedWork::InPlace { fingerprint: None },
        };
        let follow_ups = output.review_results.follow_ups();
        let submission = Submission {
            node: id,
            definition: &node.definition(),
            work,
            agent: executor,
            temp_root: self.run_lock.temp_root.path(),
        };
        let had_conflict = self.node_state(id).conflict.is_some();
        let landing = attempt::land_submission(
            self.workspace,
            &submission,
            worker(finished),
            &follow_ups,
            GateSettings::default(),
        )?;
        *rechecks = landing.rechecks;
        let result = landing.result.map_err(|rejection| match rejection {
            Rejection::Conflict(_) if had_conflict => {
                Rejection::failed(Outcome::Conflict, rejection.to_string())
            }
            Rejection::Failed(failure) => Rejection::Failed(explained(failure, finished)),
            rejection => rejection,
        });
        let close = match &result {
            Ok(diff) => {
                self.landings += 1;
                self.workspace.forget_baseline(id);
                self.landed.extend(diff.iter().map(|edit| (edit.path.clone(), edit.after.clone())));
                None
            }
            Err(Rejection::Failed(failure)) => Some(AttemptEnd::Failed(&failure)),
            Err(Rejection::Redefined) => Some(AttemptEnd::Held(Hold::Changed, "")),
            Err(_) => Some(AttemptEnd::CutShort),
        };
        close
            .map(|close| attempt::close_attempt(self.workspace, id, worker(finished), &close))
            .transpose()?;
        let report = attempt::landing_report(id, &result);
        self.node_state(id).conflict =
            matches!(result, Err(Rejection::Conflict(_))).then(|| report.why.clone());
        if matches!(result, Err(Rejection::Conflict(_) | Rejection::Declined(_))) {
            self.count_free_turn(id);
        }
        Ok(report)
    }

    /// Closes an attempt that is not going to be landed, and keeps what it had done.
    fn set_aside(&self, finished: &FinishedAttempt, close: &AttemptEnd) -> Result<()> {
        let (id, diff) =
            (&finished.attempt.node().id, finished.output.diff.as_deref().unwrap_or_default());
        // An attempt that is not counted leaves the last failure on record, and so its diff.
        if (finished.output.has_worked && !diff.is_empty())
            || matches!(close, AttemptEnd::Failed(_))
        {
            self.workspace.keep_diff(
                &self.workspace.load_quietly()?,
                id,
                diff,
                self.run_lock.temp_root.path(),
            )?;
        }
        attempt::close_attempt(self.workspace, id, worker(finished), close)
    }

    fn cut_short(&self, finished: &FinishedAttempt, why: &str) -> Result<OutcomeReport> {
        self.set_aside(finished, &uncounted(finished))?;
        Ok(OutcomeReport::new(&finished.attempt.node().id, "cut-short", why))
    }

    fn retire(&mut self, finished: FinishedAttempt, report: OutcomeReport) {
        let by = if report.fault.is_some() {
            &finished.output.last_asked
        } else {
            &finished.attempt.config().executor
        };
        let report = OutcomeReport {
            attempt: matches!(finished.attempt.kind, AttemptKind::Work(_))
                .then(|| finished.attempt.number()),
            executor: Some(by.name().into()),
            message: last_words(&finished),
            usage: finished.reply.usage,
            ..report
        };
        let node_state = self.node_state(&report.node);
        node_state.advice = finished.output.advice.or(node_state.advice.take());
        if report.counted && finished.attempt.task.budget.allowed.is_none() {
            // An agent's own words are never the same twice, so only a gate's are compared.
            let is_a_gates = [Outcome::FalseClaim, Outcome::BrokeSibling]
                .iter()
                .any(|outcome| outcome.as_str() == report.outcome);
            node_state.repeats.note(&format!(
                "{} {}",
                report.outcome,
                if is_a_gates { &report.tail } else { "" }
            ));
        }
        self.busy.remove(&report.node);
        self.checkouts.put_back(finished.slot);
        self.attempts += usize::from(report.counted);
        self.report(report);
    }

    /// Waits for the workers, which have been told to stop, and closes every attempt that is open.
    pub(super) fn stop_attempts(&mut self) {
        while self.queue.len() < self.busy.len()
            && let Ok(finished) = self.channel.1.recv()
        {
            self.receive(finished);
        }
        while let Some((finished, mut is_noted)) = self.queue.pop_front() {
            // If even this cannot be written, the lease still ends with the run.
            let _ = self
                .note(&finished, &mut is_noted)
                .and_then(|()| self.cut_short(&finished, STOPPED));
            let report = OutcomeReport::new(&finished.attempt.node().id, "cut-short", STOPPED);
            self.retire(finished, report);
        }
    }
}

fn uncounted(finished: &FinishedAttempt) -> AttemptEnd<'static> {
    if finished.output.has_worked { AttemptEnd::CutShort } else { AttemptEnd::NotBegun }
}

fn worker(finished: &FinishedAttempt) -> Worker<'_> {
    Worker { agent: Some(finished.attempt.config().executor.name()), usage: &finished.reply.usage }
}

fn last_words(finished: &FinishedAttempt) -> String {
    let folder = finished.slot.worktree.as_ref().map_or(Path::new("/"), |worktree| worktree.top());
    last_lines(&finished.reply.message, folder)
}

/// Adds what only the run knows of why an attempt failed.
fn explained(mut failure: AttemptFailure, finished: &FinishedAttempt) -> AttemptFailure {
    if finished.output.edited_the_graph {
        failure.cause += "; its edit to the graph was not taken, and never is";
    }
    // An agent that was kept from its tools has not lied, and its owner needs to know which they were.
    let denials = &finished.reply.denials;
    if !denials.is_empty() && matches!(failure.outcome, Outcome::FalseClaim | Outcome::GaveUp) {
        failure.cause += &format!("; its client denied it {}", text::some(denials));
        failure.outcome = Outcome::Denied;
    }
    failure
}
