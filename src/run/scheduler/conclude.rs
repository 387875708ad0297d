//! What becomes of an attempt whose worker has stopped.

use std::time::Instant;

use super::{Rechecks, Scheduler, gates};
use crate::model::{Dollars, FaultKind, Hold, Outcome, text};
use crate::run::Stage;
use crate::run::attempt::Finished;
use crate::run::executor::{Answer, Executor};
use crate::workspace::{Close, Landing, Offer, Report, Result, Setback, Work, Worker, last_lines};

impl Scheduler<'_, '_> {
    /// Money is counted at once, since a landing may be a long way off.
    pub(super) fn receive(&mut self, finished: Finished) {
        let Finished { attempt, reply, .. } = &finished;
        let unknown = match reply.answer {
            Answer::TimedOut => attempt.share,
            _ => None,
        };
        let cost = reply.usage.cost.or(unknown).unwrap_or(Dollars::NONE);
        self.purse.settle(&reply.usage, attempt.share, cost, reply.answer == Answer::OverBudget);
        self.queue.push_back(finished);
    }

    /// An attempt leaves the queue only when its outcome is on record.
    pub(super) fn conclude_one(&mut self) -> Result<()> {
        let Some(finished) = self.queue.pop_front() else { return Ok(()) };
        let mut rechecks = Rechecks::default();
        match self.conclude(&finished, &mut rechecks) {
            Ok(report) => self.retire(finished, report),
            Err(error) => {
                self.queue.push_front(finished);
                return Err(error);
            }
        }
        rechecks.check_tools()
    }

    fn conclude(&mut self, finished: &Finished, rechecks: &mut Rechecks) -> Result<Report> {
        let Finished { attempt, reply, .. } = finished;
        let (id, executor) = (&attempt.node.id, &attempt.assignment.executor);
        if !matches!(reply.answer, Answer::Fault(_) | Answer::Interrupted) {
            self.backoff.clear(executor);
        }
        if self.plan.site.is_none() {
            self.hold_redefined(finished)?;
        }
        let setback = match (&reply.answer, &finished.diff) {
            (Answer::Claim, Ok(_)) => return self.land(finished, rechecks),
            (Answer::Claim, Err(error)) => Setback::new(
                Outcome::Refused,
                format!("its work cannot be read: {}", error.message),
            ),
            (Answer::GaveUp(why), _) => {
                let setback = Setback::new(Outcome::GaveUp, format!("it gave up: {why}"));
                explained(Setback { tail: last_words(finished), ..setback }, finished)
            }
            (Answer::RanOut(why), _) => Setback::new(Outcome::GaveUp, *why),
            (Answer::TimedOut, _) => Setback::new(
                Outcome::TimedOut,
                format!("it timed out after {}", attempt.assignment.limit),
            ),
            (Answer::Fault(fault), _) => {
                let did_nothing = fault.kind == FaultKind::Setup
                    || fault.kind == FaultKind::CannotStart
                        && finished.diff.as_ref().is_ok_and(Vec::is_empty)
                    || matches!(executor, Executor::Client(_))
                        && reply.usage.tokens.is_some_and(|tokens| tokens.output == 0);
                self.set_aside(
                    finished,
                    if did_nothing { &Close::NotBegun } else { &Close::CutShort },
                )?;
                let wait = self.backoff.fault(executor, fault, finished.began, Instant::now());
                let wait =
                    wait.map(|wait| format!("; trying again in {}s", wait.as_secs_f64().ceil()));
                let report =
                    Report::new(id, "fault", format!("{fault}{}", wait.unwrap_or_default()));
                return Ok(Report { fault: Some(fault.kind.as_str()), ..report });
            }
            (Answer::OverBudget, _) => {
                return self.cut_short(finished, "it spent its share of --max-cost");
            }
            (Answer::Interrupted, _) => return self.cut_short(finished, STOPPED),
        };
        self.set_aside(finished, &Close::Failed(&setback))?;
        self.memory(id).conflict = None;
        Ok(Report { tail: String::new(), ..Landing::Failed(setback).report(id) })
    }

    /// A worker in place can reach the real graph, and its edits cannot be told from the owner's.
    fn hold_redefined(&self, finished: &Finished) -> Result<()> {
        let now = self.workspace.load_quietly()?;
        for then in
            finished.attempt.graph.nodes.iter().filter(|node| !self.busy.contains_key(&node.id))
        {
            let node = now.dag.find(then.id.as_str()).map(|at| now.node(at));
            if node.is_some_and(|node| !node.is_defined_as(then) && !node.has_hold()) {
                self.workspace.close_attempt(
                    &then.id,
                    worker(finished),
                    &Close::Held(Hold::Changed),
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
        let Finished { attempt, bench, diff, .. } = finished;
        let id = &attempt.node.id;
        attempt.announce(Stage::Land, self.watcher);
        let work = match (&bench.worktree, diff) {
            (Some(worktree), Ok(diff)) => Work::Apart { diff, worktree: Some(worktree.top()) },
            _ => Work::InPlace { fingerprint: attempt.fingerprint.as_deref() },
        };
        let offer = Offer {
            node: &attempt.node,
            work,
            worker: worker(finished),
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
                self.landed.extend(diff.iter().map(|edit| (edit.path.clone(), edit.after.clone())));
                None
            }
            Landing::Failed(setback) => Some(Close::Failed(setback)),
            Landing::Redefined => Some(Close::Held(Hold::Changed)),
            Landing::Conflict(_) | Landing::Declined(_) => Some(Close::CutShort),
        };
        close.map(|close| self.workspace.close_attempt(id, offer.worker, &close)).transpose()?;
        self.memory(id).conflict =
            matches!(landing, Landing::Conflict(_)).then(|| landing.describe());
        Ok(landing.report(id))
    }

    /// Closes an attempt that is not going to be landed, and keeps what it had done.
    fn set_aside(&self, finished: &Finished, close: &Close) -> Result<()> {
        let (id, diff) = (&finished.attempt.node.id, finished.diff.as_deref().unwrap_or_default());
        // An attempt that is not counted leaves the last failure on record, and so its diff.
        if !diff.is_empty() || matches!(close, Close::Failed(_)) {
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
        self.set_aside(finished, &Close::CutShort)?;
        Ok(Report::new(&finished.attempt.node.id, "cut-short", why))
    }

    fn retire(&mut self, finished: Finished, report: Report) {
        let report = Report {
            attempt: Some(finished.attempt.number),
            executor: Some(finished.attempt.assignment.executor.name().into()),
            message: last_words(&finished),
            usage: finished.reply.usage,
            ..report
        };
        self.busy.remove(&report.node);
        self.benches.put_back(finished.bench);
        self.attempts += usize::from(report.counted);
        self.report(&report);
        // Faults are bounded by the backoff, and spending by the purse.
        if !report.counted && matches!(finished.reply.answer, Answer::Claim) {
            self.count_free_turn(&report.node);
        }
    }

    /// Waits for the workers, which have been told to stop, and closes every attempt that is open.
    pub(super) fn wind_down(&mut self) {
        while self.queue.len() < self.busy.len()
            && let Ok(finished) = self.channel.1.recv()
        {
            self.receive(finished);
        }
        while let Some(mut finished) = self.queue.pop_front() {
            // If even this cannot be written, the lease still ends with the run.
            let _ = self.set_aside(&finished, &Close::CutShort);
            finished.reply.answer = Answer::Interrupted;
            let report = Report::new(&finished.attempt.node.id, "cut-short", STOPPED);
            self.retire(finished, report);
        }
    }
}

const STOPPED: &str = "the run stopped first";

fn worker(finished: &Finished) -> Worker<'_> {
    Worker {
        agent: Some(finished.attempt.assignment.executor.name()),
        usage: &finished.reply.usage,
    }
}

fn last_words(finished: &Finished) -> String {
    let folder = finished
        .bench
        .worktree
        .as_ref()
        .map_or(std::path::Path::new("/"), |worktree| worktree.top());
    last_lines(&finished.reply.message, folder)
}

/// Adds what only the run knows of why an attempt failed.
fn explained(mut setback: Setback, finished: &Finished) -> Setback {
    if finished.edited_the_graph {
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
