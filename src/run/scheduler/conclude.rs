//! What becomes of an errand that has ended.

use std::path::Path;
use std::time::Instant;

use super::{Rechecks, Scheduler, gates};
use crate::model::{Dollars, Hold, Opinion, Outcome, Signal, text};
use crate::run::attempt::{Decision, Errand, Finished};
use crate::run::executor::Answer;
use crate::run::{Event, Stage};
use crate::workspace::{
    Close, ErrorKind, Landing, Offer, Report, Result, Setback, Signed, Work, Worker, last_lines,
};

const STOPPED: &str = "the run stopped first";

impl Scheduler<'_, '_> {
    /// Money is counted at once, since a landing may be a long way off.
    pub(super) fn receive(&mut self, finished: Finished) {
        let Finished { attempt, reply, .. } = &finished;
        let unknown = attempt.share.filter(|_| reply.answer == Answer::TimedOut);
        let cost = reply.usage.cost.or(unknown).unwrap_or(Dollars::NONE);
        self.purse.settle(&reply.usage, attempt.share, cost, reply.answer == Answer::OverBudget);
        self.queue.push_back((finished, false));
    }

    /// An errand leaves the queue only when its outcome is on record.
    pub(super) fn conclude_one(&mut self) -> Result<()> {
        let Some((finished, mut is_noted)) = self.queue.pop_front() else { return Ok(()) };
        let mut rechecks = Rechecks::default();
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
        rechecks.check_tools()
    }

    /// Writes down its map and its reviews, once, whatever becomes of it.
    fn note(
        &self,
        Finished { attempt, yielded, .. }: &Finished,
        is_noted: &mut bool,
    ) -> Result<()> {
        if !*is_noted {
            yielded.plan.as_ref().inspect(|plan| self.workspace.save_map(&attempt.node().id, plan));
            self.workspace.record_reviews(Some(&attempt.node().id), &yielded.hearing.reviews)?;
            *is_noted = true;
        }
        Ok(())
    }

    fn conclude(&mut self, finished: &Finished, rechecks: &mut Rechecks) -> Result<Report> {
        let Finished { attempt, reply, yielded, .. } = finished;
        let id = &attempt.node().id;
        if !matches!(reply.answer, Answer::Fault(_) | Answer::Interrupted) {
            self.backoff.clear(&attempt.hand().executor);
            self.backoff.clear(&yielded.last_asked);
        }
        if self.plan.site.is_none() && yielded.has_worked {
            self.hold_redefined(finished)?;
        }
        if let Some(decision) = &yielded.decision {
            return self.decide(finished, decision);
        }
        let setback = match (&reply.answer, &yielded.diff, yielded.hearing.refutation()) {
            (Answer::Claim, _, Some(refutation)) => self.refuted(finished, refutation)?,
            (Answer::Claim, Ok(_), None) => return self.land(finished, rechecks),
            (Answer::Claim, Err(error), None) => Setback::new(
                Outcome::Refused,
                format!("its work cannot be read: {}", error.message),
            ),
            (Answer::GaveUp(why), ..) => {
                let setback = Setback::new(Outcome::GaveUp, format!("it gave up: {why}"));
                explained(Setback { tail: last_words(finished), ..setback }, finished)
            }
            (Answer::RanOut(why), ..) => Setback::new(Outcome::GaveUp, *why),
            (Answer::TimedOut, ..) => Setback::new(
                Outcome::TimedOut,
                format!("it timed out after {}", attempt.hand().limit),
            ),
            (Answer::Fault(fault), ..) => {
                self.set_aside(finished, &uncounted(finished))?;
                let wait =
                    self.backoff.fault(&yielded.last_asked, fault, finished.began, Instant::now());
                let wait =
                    wait.map(|wait| format!("; trying again in {}s", wait.as_secs_f64().ceil()));
                let report =
                    Report::new(id, "fault", format!("{fault}{}", wait.unwrap_or_default()));
                return Ok(Report { fault: Some(fault.kind.as_str()), ..report });
            }
            (Answer::OverBudget, ..) => {
                return self.cut_short(finished, "it spent its share of --max-cost");
            }
            (Answer::Interrupted, ..) => return self.cut_short(finished, STOPPED),
        };
        self.set_aside(finished, &Close::Failed(&setback))?;
        self.memory(id).conflict = None;
        let tail =
            if setback.outcome == Outcome::Refuted { setback.tail.clone() } else { String::new() };
        Ok(Report { tail, ..Landing::Failed(setback).report(id) })
    }

    fn decide(&mut self, finished: &Finished, decision: &Decision) -> Result<Report> {
        let (id, judge) =
            (&finished.attempt.node().id, finished.attempt.assignment.judge.executor.name());
        let decided = match decision {
            Decision::FalsePremise(reason) => {
                let held = self.workspace.close_attempt(
                    id,
                    worker(finished),
                    &Close::Held(Hold::FalsePremise, reason),
                );
                held.map(|()| {
                    Report::new(
                        id,
                        "held",
                        format!("its map found a false premise: {}", text::clip(reason, 500)),
                    )
                })
            }
            Decision::Score(score) => self.workspace.score(id.as_str(), score).map(|()| {
                self.memory(id).plan =
                    finished.yielded.plan.clone().filter(|_| score.signal == Signal::Proceed);
                Report::new(
                    id,
                    if score.signal == Signal::Proceed { "scored" } else { "redirected" },
                    text::clip(&score.grounds(), 500),
                )
            }),
            Decision::Repair(Ok(replacement)) => {
                self.workspace.repair(id.as_str(), replacement, Some(judge)).map(|repaired| {
                    *self.memory(id) = Default::default();
                    let added = if repaired.added.is_empty() {
                        "it has fresh attempts".into()
                    } else {
                        format!("it now comes after {}", text::some(&repaired.added))
                    };
                    Report::new(id, "repaired", added)
                })
            }
            Decision::Repair(Err(why)) => {
                Ok(Report::new(id, "left", self.memory(id).left.insert(why.clone()).as_str()))
            }
        };
        // The graph has moved on since the executor was asked.
        decided.or_else(|error| match error.kind {
            ErrorKind::Refused => {
                self.count_free_turn(id);
                Ok(Report::new(id, "declined", error.message))
            }
            _ => Err(error),
        })
    }

    fn refuted(&self, finished: &Finished, objector: &Signed) -> Result<Setback> {
        let hearing = &finished.yielded.hearing;
        if hearing.critical().is_some() {
            let hold = Close::Held(Hold::Security, &objector.review.reasoning);
            self.workspace.close_attempt(&finished.attempt.node().id, worker(finished), &hold)?;
        }
        let tail = hearing.digest(|signed| {
            signed.review.verdict == Opinion::Refuted || signed.lens == objector.lens
        });
        Ok(Setback { outcome: Outcome::Refuted, cause: objector.objection(), tail })
    }

    /// A worker in place can reach the real graph, and its edits cannot be told from the owner's.
    fn hold_redefined(&self, finished: &Finished) -> Result<()> {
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
                self.workspace.close_attempt(
                    &then.id,
                    worker(finished),
                    &Close::Held(Hold::Changed, ""),
                )?;
                self.report(&Report::new(
                    &then.id,
                    "held",
                    "its definition changed while a worker had the workdir",
                ));
            }
        }
        Ok(())
    }

    fn land(&mut self, finished: &Finished, rechecks: &mut Rechecks) -> Result<Report> {
        let Finished { attempt, bench, yielded, .. } = finished;
        let (node, id) = (attempt.node(), &attempt.node().id);
        let executor = Some(attempt.hand().executor.name());
        self.watcher.see(&Event::Stage {
            stage: Stage::Land,
            node: Some(id),
            attempt: Some(attempt.number()),
            executor,
        });
        let work = match (&bench.worktree, &yielded.diff, &attempt.errand) {
            (Some(worktree), Ok(diff), _) => Work::Apart { diff, worktree: Some(worktree.top()) },
            (.., Errand::Work(work)) => Work::InPlace { fingerprint: work.fingerprint.as_deref() },
            _ => Work::InPlace { fingerprint: None },
        };
        let follow_ups = yielded.hearing.follow_ups();
        let offer = Offer {
            node,
            work,
            worker: worker(finished),
            follow_ups: &follow_ups,
            yard: self.tenure.yard.path(),
        };
        let had_conflict = self.memory(id).conflict.is_some();
        let landing = match self.workspace.land(&offer, &mut gates(rechecks))? {
            conflict @ Landing::Conflict(_) if had_conflict => {
                Landing::Failed(Setback::new(Outcome::Conflict, conflict.describe()))
            }
            Landing::Failed(setback) => Landing::Failed(explained(setback, finished)),
            landing => landing,
        };
        let close = match &landing {
            Landing::Landed(diff) => {
                self.landings += 1;
                self.workspace.forget_baseline(id);
                self.landed.extend(diff.iter().map(|edit| (edit.path.clone(), edit.after.clone())));
                None
            }
            Landing::Failed(setback) => Some(Close::Failed(setback)),
            Landing::Redefined => Some(Close::Held(Hold::Changed, "")),
            Landing::Conflict(_) | Landing::Declined(_) => Some(Close::CutShort),
        };
        close.map(|close| self.workspace.close_attempt(id, offer.worker, &close)).transpose()?;
        self.memory(id).conflict =
            matches!(landing, Landing::Conflict(_)).then(|| landing.describe());
        if matches!(landing, Landing::Conflict(_) | Landing::Declined(_)) {
            self.count_free_turn(id);
        }
        Ok(landing.report(id))
    }

    /// Closes an attempt that is not going to be landed, and keeps what it had done.
    fn set_aside(&self, finished: &Finished, close: &Close) -> Result<()> {
        let (id, diff) =
            (&finished.attempt.node().id, finished.yielded.diff.as_deref().unwrap_or_default());
        // An attempt that is not counted leaves the last failure on record, and so its diff.
        if (finished.yielded.has_worked && !diff.is_empty()) || matches!(close, Close::Failed(_)) {
            self.workspace.keep_diff(
                &self.workspace.load_quietly()?,
                id,
                diff,
                self.tenure.yard.path(),
            )?;
        }
        self.workspace.close_attempt(id, worker(finished), close)
    }

    fn cut_short(&self, finished: &Finished, why: &str) -> Result<Report> {
        self.set_aside(finished, &uncounted(finished))?;
        Ok(Report::new(&finished.attempt.node().id, "cut-short", why))
    }

    fn retire(&mut self, finished: Finished, report: Report) {
        let by = if report.fault.is_some() {
            &finished.yielded.last_asked
        } else {
            &finished.attempt.hand().executor
        };
        let report = Report {
            attempt: matches!(finished.attempt.errand, Errand::Work(_))
                .then(|| finished.attempt.number()),
            executor: Some(by.name().into()),
            message: last_words(&finished),
            usage: finished.reply.usage,
            ..report
        };
        let memory = self.memory(&report.node);
        memory.advice = finished.yielded.advice.or(memory.advice.take());
        if report.counted && finished.attempt.task.budget.allowed.is_none() {
            // An agent's own words are never the same twice, so only a gate's are compared.
            let is_a_gates = [Outcome::FalseClaim, Outcome::BrokeSibling]
                .iter()
                .any(|outcome| outcome.as_str() == report.outcome);
            memory.repeats.note(&format!(
                "{} {}",
                report.outcome,
                if is_a_gates { &report.tail } else { "" }
            ));
        }
        self.busy.remove(&report.node);
        self.benches.put_back(finished.bench);
        self.attempts += usize::from(report.counted);
        self.report(&report);
    }

    /// Waits for the workers, which have been told to stop, and closes every attempt that is open.
    pub(super) fn wind_down(&mut self) {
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
            let report = Report::new(&finished.attempt.node().id, "cut-short", STOPPED);
            self.retire(finished, report);
        }
    }
}

fn uncounted(finished: &Finished) -> Close<'static> {
    if finished.yielded.has_worked { Close::CutShort } else { Close::NotBegun }
}

fn worker(finished: &Finished) -> Worker<'_> {
    Worker { agent: Some(finished.attempt.hand().executor.name()), usage: &finished.reply.usage }
}

fn last_words(finished: &Finished) -> String {
    let folder = finished.bench.worktree.as_ref().map_or(Path::new("/"), |worktree| worktree.top());
    last_lines(&finished.reply.message, folder)
}

/// Adds what only the run knows of why an attempt failed.
fn explained(mut setback: Setback, finished: &Finished) -> Setback {
    if finished.yielded.edited_the_graph {
        setback.cause += "; its edit to the graph was not taken, and never is";
    }
    // An agent that was kept from its tools has not lied, and its owner needs to know which they were.
    let denials = &finished.reply.denials;
    if !denials.is_empty() && matches!(setback.outcome, Outcome::FalseClaim | Outcome::GaveUp) {
        setback.cause += &format!("; its client denied it {}", text::some(denials));
        setback.outcome = Outcome::Denied;
    }
    setback
}
