//! Holds what a run's attempt produced, and says how the attempt ends if that is not to land.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::decide::AttemptEnd;
use super::outbox::Messages;
use super::plan::Attempt;
use super::queued::QueuedAttempt;
use super::started::WorkerReport;
use crate::agent::{Executor, Reply, TurnEnd};
use crate::checkout::BeyondDiff;
use crate::edit::Replacement;
use crate::judge::{Advice, ReviewResults};
use crate::landing::{AttemptFailure, Rejection, SubmittedWork};
use crate::model::{Answer, Attribute, Outcome, Score};
use crate::system::git::{Diff, Edit};
use crate::workspace::{Error, ErrorCause, Result, last_lines, without_folder};

pub const RUN_STOPPED: &str = "the run stopped first";

/// The diff, plan and reviews that an attempt produced.
pub struct AttemptOutput {
    /// Empty for work in place. An error means that the worker left its checkout unreadable.
    pub diff: Result<Diff>,
    pub beyond: BeyondDiff,
    /// Whether the worker may have changed anything.
    pub has_worked: bool,
    /// Whether the worker edited its copy of the graph. Such edits are discarded.
    pub edited_the_graph: bool,
    pub plan: Option<String>,
    pub advice: Option<Advice>,
    pub reviews: ReviewResults,
    pub answer: Option<JudgeAnswer>,
    /// The executor that was called last. Any fault is attributed to it.
    pub last_asked: Executor,
    pub messages: Messages,
    /// The number of the worker's last turn.
    pub turn: u32,
    /// Whether the checkout is known to be as the worker was given it.
    pub is_unchanged: bool,
    /// What is still wrong with the work, when the worker has no turn left.
    pub problem: Option<Rejection>,
}

impl AttemptOutput {
    pub fn new(attempt: &Attempt) -> Self {
        Self {
            diff: Ok(Diff::new()),
            beyond: BeyondDiff::default(),
            has_worked: false,
            edited_the_graph: false,
            plan: None,
            advice: None,
            reviews: ReviewResults::default(),
            answer: None,
            last_asked: attempt.config().executor.clone(),
            messages: Messages::default(),
            turn: attempt.next_turn().map_or(0, |next| next.number),
            is_unchanged: false,
            problem: None,
        }
    }

    /// The error, if the work could not be read because a disk is full.
    pub fn full_disk(&self) -> Option<&Error> {
        self.diff.as_ref().err().filter(|error| error.cause == ErrorCause::FullDisk)
    }
}

/// The result of an attempt that ends with a judge's answer instead of work.
pub enum JudgeAnswer {
    FalsePremise(String),
    Score(Score),
    Repair(Result<Replacement, String>),
    Verdict(Answer),
}

pub struct FinishedAttempt {
    pub attempt: Attempt,
    pub began: Instant,
    /// The worker's reply, with all stages' usage. A judge that ends the attempt sets the answer.
    pub reply: Reply,
    pub output: AttemptOutput,
    /// The work, if it is to land.
    pub submitted: Option<(Arc<QueuedAttempt>, SubmittedWork)>,
}

impl FinishedAttempt {
    pub fn worker_report(&self) -> WorkerReport {
        let checkout =
            self.output.beyond.checkout.as_ref().map_or(Path::new("/"), |it| it.seen_top());
        let Self { attempt, reply, output, .. } = self;
        let stages = attempt.assignment.stages;
        let mut usage = reply.usage.clone();
        if let Some(earlier) = attempt.next_turn().map(|next| &next.usage) {
            usage.include(earlier);
            usage.seconds =
                usage.seconds.into_iter().chain(earlier.seconds).reduce(u64::saturating_add);
            usage.model = usage.model.or(earlier.model.clone());
        }
        WorkerReport {
            usage,
            message: last_lines(&reply.message, checkout),
            has_worked: output.has_worked,
            denials: reply.denials.clone(),
            edited_the_graph: output.edited_the_graph,
            messages: output.messages.clone(),
            has_reviewer: stages.reviewers > 0,
            reason: Some(without_folder(&reply.reason_for_giving_up(), checkout)),
            was_idle: output.is_unchanged && attempt.node().get(Attribute::Run).is_none(),
            turn: output.turn,
            turns_left: stages.turns.saturating_sub(output.turn),
            session: reply.thread.clone(),
        }
    }

    pub fn diff(&self) -> &[Edit] {
        self.output.diff.as_deref().unwrap_or_default()
    }

    /// How the attempt ends, unless its work is to land. `retry_in` is the wait before the executor
    /// is tried again after a fault.
    pub fn end(&self, retry_in: Option<Duration>) -> Option<AttemptEnd> {
        let Self { attempt, output, .. } = self;
        if let Some(question) = &output.messages.question {
            return Some(AttemptEnd::Asked(question.clone()));
        }
        let failed = |outcome, why: String| AttemptEnd::Failed(AttemptFailure::new(outcome, why));
        Some(match (&self.reply.answer, output.reviews.as_refutation(), &output.diff) {
            (TurnEnd::Claim, Some(refutation), _) => AttemptEnd::Refuted(refutation),
            (TurnEnd::Claim, None, Err(error)) => {
                failed(Outcome::Refused, format!("its work cannot be read: {}", error.message))
            }
            // The landing judges any other problem again, but it would not notice conflict markers.
            (TurnEnd::Claim, None, Ok(_)) => AttemptEnd::Rejected(
                output.problem.clone().filter(|it| matches!(it, Rejection::Conflict(_)))?,
            ),
            (TurnEnd::GaveUp(why), ..) => AttemptEnd::GaveUp(format!("it gave up: {why}")),
            (TurnEnd::CannotGoOn(why), ..) => failed(Outcome::GaveUp, (*why).into()),
            (TurnEnd::TimedOut, ..) => {
                failed(Outcome::TimedOut, format!("it timed out after {}", attempt.config().limit))
            }
            (TurnEnd::Fault(fault), ..) => {
                let executor = output.last_asked.name().into();
                AttemptEnd::Fault { fault: fault.clone(), executor, retry_in }
            }
            (TurnEnd::OverBudget, ..) => {
                AttemptEnd::Interrupted("it spent its share of --max-cost")
            }
            (TurnEnd::Interrupted, ..) => AttemptEnd::Interrupted(RUN_STOPPED),
        })
    }
}
