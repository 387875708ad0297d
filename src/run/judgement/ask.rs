//! Asking an executor for data, and handing back what is wrong with its answer.

use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use askama::Template;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Shape;
use crate::model::markdown::{fenced, unfenced};
use crate::model::{FaultKind, text};
use crate::run::backoff::{self, Backoff};
use crate::run::bench::Bench;
use crate::run::executor::{Answer, Reply};
use crate::run::place::Place;
use crate::run::shop::{Shift, Task};
use crate::run::{Event, Hand, Stage};
use crate::system::{interrupt, paths};
use crate::workspace::{Error, read_json};

/// How many answers an executor may give to one question.
pub const TRIES: u32 = 3;
const MOST_ECHOED_CHARS: usize = 30_000;

/// Who is asked, and about which tree.
#[derive(Clone)]
pub struct Court<'a> {
    pub shift: &'a Shift<'a>,
    pub judge: &'a Hand,
    pub commit: &'a str,
    /// A path in the yard, for the judge's own copy of `commit`.
    pub corner: PathBuf,
    /// How many judges are sitting at once.
    pub ways: usize,
    pub tries: u32,
    /// An earlier answer, and what was wrong with it.
    pub refused: Option<(String, String)>,
}

pub enum Unanswered {
    /// What was wrong with the last of its answers.
    Refused(String),
    /// It gave none.
    Stopped(Answer),
}

#[derive(Template)]
#[template(path = "prompts/answer.md")]
struct Prompt<'a> {
    question: &'a str,
    schema: String,
    refused: Option<&'a (String, String)>,
}

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        Self::Stopped(error.into())
    }
}

impl From<Unanswered> for Answer {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Refused(problem) => Self::fault(FaultKind::Malformed, problem),
            Unanswered::Stopped(answer) => answer,
        }
    }
}

impl Unanswered {
    /// For a command whose whole purpose was the answer.
    pub fn into_error(self, wanted: &str, judge: &Hand) -> Error {
        let failed = |why: &str, fix: &str| {
            Error::refused(format!("{} gave no {wanted}: {why}", judge.executor.name()), fix)
        };
        match self {
            Self::Refused(problem) => {
                failed(&problem, "try again, with more to go on or another model")
            }
            Self::Stopped(Answer::Fault(fault)) => failed(&fault.to_string(), fault.fix()),
            Self::Stopped(Answer::OverBudget) => {
                Error::stopped("--max-cost is spent", "allow more")
            }
            Self::Stopped(_) if interrupt::signal().is_none() => {
                Error::stopped("--max-time is up", "allow more")
            }
            Self::Stopped(_) => {
                Error { fix: "run the command again".into(), ..Error::interrupted() }
            }
        }
    }
}

impl<'a> Court<'a> {
    pub fn new(shift: &'a Shift, judge: &'a Hand, commit: &'a str, corner: PathBuf) -> Self {
        Self { shift, judge, commit, corner, ways: 1, tries: TRIES, refused: None }
    }

    /// `check` says what is wrong with an answer that has the right shape. Each answer uses up a try.
    pub fn ask<T: DeserializeOwned, U>(
        &mut self,
        (stage, shape): (Stage, Shape),
        question: &dyn askama::DynTemplate,
        mut check: impl FnMut(T) -> Result<U, String>,
    ) -> Result<U, Unanswered> {
        self.shift.announce(stage, self.judge);
        let place = Place::on(self.shift.shop, &mut Bench::new(self.corner.clone()), self.commit)?;
        let (schema, file) = (shape.schema(), self.corner.with_extension("schema.json"));
        std::fs::write(&file, schema.to_string())
            .map_err(|error| Error::unwritable(&file, &error))?;
        let question = question.dyn_render().map_err(Error::from)?;

        let mut answer = || {
            while let Some(left) = self.tries.checked_sub(1) {
                let prompt = Prompt {
                    question: &question,
                    schema: schema.to_string(),
                    refused: self.refused.as_ref(),
                };
                let prompt = prompt.render().map_err(Error::from)? + "\n";
                let task = Task {
                    stage,
                    place: &place,
                    prompt: &prompt,
                    commands: &[],
                    schema: Some((&schema, &file)),
                    ways: self.ways,
                };
                let data = self.patiently(&task)?.data;
                self.tries = left;
                let read = json_in(&data).and_then(|value| {
                    serde_json::from_value(value)
                        .map_err(|error| format!("it does not fit the schema: {error}"))
                });
                let echo = text::clip(&data, MOST_ECHOED_CHARS);
                match read.and_then(&mut check) {
                    Ok(answer) => {
                        self.refused = Some((echo, String::new()));
                        return Ok(answer);
                    }
                    Err(problem) => self.refused = Some((echo, problem)),
                }
            }
            Err(Unanswered::Refused(self.refused.take().unwrap_or_default().1))
        };
        let answer = answer();
        let _ = paths::remove_all(&self.corner);
        answer
    }

    /// Has the answer that was last accepted handed back, the next time that this court is asked.
    pub fn refuse(&mut self, problem: String) {
        self.refused.get_or_insert_default().1 = problem;
    }

    /// A rate limit is waited out here. To give the attempt up would throw away work that is finished.
    fn patiently(&self, task: &Task) -> Result<Reply, Unanswered> {
        let (shop, executor) = (self.shift.shop, &self.judge.executor);
        let mut backoff = Backoff::new(shop.patience);
        loop {
            let began = Instant::now();
            let reply = self.shift.turn(self.judge, task);
            let died = |why: &str| {
                Unanswered::Stopped(Answer::fault(
                    FaultKind::Crash,
                    format!("its {} stage ended with no answer: {why}", <&str>::from(task.stage)),
                ))
            };
            let fault = match reply.answer {
                Answer::Claim => return Ok(reply),
                Answer::GaveUp(_) if executor.is_agent() => return Ok(reply),
                Answer::GaveUp(why) => return Err(died(&why)),
                Answer::RanOut(why) => return Err(died(why)),
                Answer::TimedOut => {
                    return Err(died(&format!("it timed out after {}", self.judge.limit)));
                }
                Answer::Fault(fault) if fault.kind.passes() => fault,
                answer => return Err(Unanswered::Stopped(answer)),
            };
            let Some(wait) = backoff.fault(executor, &fault, began, Instant::now()) else {
                return Err(Unanswered::Stopped(Answer::Fault(fault)));
            };
            let message = format!(
                "{}: {fault}; trying again in {}s",
                executor.name(),
                wait.as_secs_f64().ceil()
            );
            shop.watcher.see(&Event::Notice { message: &message });
            backoff::sleep_until(Instant::now() + wait);
            if interrupt::received().is_some() {
                return Err(Unanswered::Stopped(Answer::Interrupted));
            }
        }
    }
}

/// Calls `ask` for each of `all`, on a thread of its own.
pub(super) fn each_at_once<T: Sync, U: Send>(
    all: &[T],
    ask: impl Fn(usize, &T) -> Result<U, Unanswered> + Sync,
) -> Vec<Result<U, Unanswered>> {
    thread::scope(|threads| {
        let ask = &ask;
        let start =
            |(nth, one)| thread::Builder::new().spawn_scoped(threads, move || ask(nth, one));
        let asked: Vec<_> = all.iter().enumerate().map(start).collect();
        let no_thread = || {
            Err(Unanswered::Stopped(Answer::fault(
                FaultKind::CannotStart,
                "no thread could be started",
            )))
        };
        asked
            .into_iter()
            .map(|thread| {
                thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(no_thread)
            })
            .collect()
    })
}

/// The whole of `text`, or the one fenced block that is all of it. JSON in the midst of prose is not
/// taken: it may be an example, or something quoted.
pub fn json_in(text: &str) -> Result<Value, String> {
    read_json(unfenced(text).unwrap_or(text)).map_err(|error| format!("it is not JSON: {error}"))
}
