//! Asks an executor for a structured answer, and retries with feedback when it is rejected.

use std::thread;
use std::time::Instant;

use askama::Template;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schemas::AnswerSchema;
use crate::agent::{AgentSession, Backoff, ExecutorConfig, Reply, TurnEnd, TurnRequest};
use crate::checkout::TurnDir;
use crate::edit::read_json;
use crate::event::Stage;
use crate::model::markdown::{fenced, unfenced};
use crate::model::{FaultKind, text};
use crate::system::interrupt;
use crate::workspace::{Error, IoContext, Result};

/// How many answers an executor may give to one question.
pub const TRIES: u32 = 3;
const MAX_ECHOED_CHARS: usize = 30_000;

/// An executor that answers questions about one commit.
#[derive(Clone)]
pub struct Judge<'a> {
    pub session: &'a AgentSession<'a>,
    pub config: &'a ExecutorConfig,
    pub commit: &'a str,
    /// How many judges run in parallel and share the allowance.
    pub ways: usize,
    pub tries: u32,
    /// An earlier answer, and what was wrong with it.
    pub refused: Option<(String, String)>,
}

pub enum NoAnswer {
    /// Every answer was rejected. Holds the problem with the last one.
    Refused(String),
    /// The turn ended without an answer.
    Stopped(TurnEnd),
}

#[derive(Template)]
#[template(path = "prompts/answer.md")]
struct AnswerPrompt<'a> {
    question: &'a str,
    schema: String,
    refused: Option<&'a (String, String)>,
}

impl From<Error> for NoAnswer {
    fn from(error: Error) -> Self {
        Self::Stopped(error.into())
    }
}

impl From<NoAnswer> for TurnEnd {
    fn from(no_answer: NoAnswer) -> Self {
        match no_answer {
            NoAnswer::Refused(problem) => Self::fault(FaultKind::Malformed, problem),
            NoAnswer::Stopped(answer) => answer,
        }
    }
}

impl NoAnswer {
    /// The error for a command that cannot continue without the answer.
    pub fn into_error(self, wanted: &str, config: &ExecutorConfig) -> Error {
        let name = config.executor.name();
        let failed = |why, fix| Error::refused(format!("{name} gave no {wanted}: {why}"), fix);
        let stopped = |why| Error::stopped(why, "allow more");
        match self {
            Self::Refused(why) => failed(why, "try again, with more to go on or another model"),
            Self::Stopped(TurnEnd::Fault(fault)) => failed(fault.to_string(), fault.fix()),
            Self::Stopped(TurnEnd::OverBudget) => stopped("--max-cost is spent"),
            Self::Stopped(_) if interrupt::signal().is_none() => stopped("--max-time is up"),
            Self::Stopped(_) => {
                Error { fix: "run the command again".into(), ..Error::interrupted() }
            }
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(session: &'a AgentSession, config: &'a ExecutorConfig, commit: &'a str) -> Self {
        Self { session, config, commit, ways: 1, tries: TRIES, refused: None }
    }

    /// Gives the judge a checkout of its own, which is reset before anyone else uses it.
    pub(super) fn check_out(&self) -> Result<TurnDir> {
        let source = &self.session.env.source;
        TurnDir::in_checkout(source, &source.check_out(self.commit)?)
    }

    /// Asks until an answer fits the schema and passes `check`. Each answer uses one try.
    pub fn ask<T: DeserializeOwned, U>(
        &mut self,
        kind: AnswerSchema,
        question: &dyn askama::DynTemplate,
        mut check: impl FnMut(T) -> Result<U, String>,
    ) -> Result<U, NoAnswer> {
        let stage = match kind {
            AnswerSchema::Plan | AnswerSchema::Gates => Stage::Plan,
            AnswerSchema::Revise => Stage::Revise,
            AnswerSchema::Map => Stage::Map,
            AnswerSchema::Score => Stage::Score,
            AnswerSchema::Panel => Stage::Panel,
            AnswerSchema::Review => Stage::Review,
            AnswerSchema::Repair => Stage::Repair,
        };
        self.session.announce(stage, self.config);
        let dir = self.check_out()?;
        let (schema, file) = (kind.schema(), dir.scratch_dir.join("schema.json"));
        std::fs::write(&file, schema.to_string()).writing(&file)?;
        let lenient = kind.lenient_schema();
        let question = question.dyn_render().map_err(Error::from)?;

        while let Some(left) = self.tries.checked_sub(1) {
            let refused = self.refused.as_ref();
            let prompt = AnswerPrompt { question: &question, schema: schema.to_string(), refused };
            let prompt = prompt.render().map_err(Error::from)? + "\n";
            let mut request = TurnRequest::new(stage, &dir, &prompt);
            (request.schema, request.ways) = (Some((&lenient, file.as_path())), self.ways);
            let data = self.turn_with_retries(&request)?.data;
            self.tries = left;
            let misfit = |error| format!("it does not fit the schema: {error}");
            let read = json_in(&data).and_then(|it| serde_json::from_value(it).map_err(misfit));
            let echo = text::clip(&data, MAX_ECHOED_CHARS);
            match read.and_then(&mut check) {
                Ok(answer) => {
                    self.refused = Some((echo, String::new()));
                    return Ok(answer);
                }
                Err(problem) => self.refused = Some((echo, problem)),
            }
        }
        Err(NoAnswer::Refused(self.refused.take().unwrap_or_default().1))
    }

    /// Rejects the last accepted answer. The next [`Self::ask`] shows it with `problem`.
    pub fn refuse(&mut self, problem: String) {
        self.refused.get_or_insert_default().1 = problem;
    }

    /// Runs a turn, retrying transient faults here: ending the attempt would lose finished work.
    fn turn_with_retries(&self, request: &TurnRequest) -> Result<Reply, NoAnswer> {
        let (env, executor) = (self.session.env, &self.config.executor);
        let (context, mut backoff) = (self.session.context(), Backoff::new(env.patience));
        let died = |why: &str| {
            let stage: &str = request.stage.into();
            let detail = format!("its {stage} stage ended with no answer: {why}");
            NoAnswer::Stopped(TurnEnd::fault(FaultKind::Crash, detail))
        };
        loop {
            let began = Instant::now();
            let reply = self.session.turn(self.config, request);
            let fault = match reply.answer {
                TurnEnd::Claim => return Ok(reply),
                TurnEnd::GaveUp(_) if executor.is_agent() => return Ok(reply),
                TurnEnd::GaveUp(why) => return Err(died(&why)),
                TurnEnd::CannotGoOn(why) => return Err(died(why)),
                TurnEnd::TimedOut => {
                    return Err(died(&format!("it timed out after {}", self.config.limit)));
                }
                TurnEnd::Fault(fault) if fault.kind.is_transient() => fault,
                answer => return Err(NoAnswer::Stopped(answer)),
            };
            let Some(wait) = backoff.fault(executor, &fault, began, Instant::now()) else {
                return Err(NoAnswer::Stopped(TurnEnd::Fault(fault)));
            };
            let seconds = wait.as_secs_f64().ceil();
            context.notice(format!("{}: {fault}; trying again in {seconds}s", executor.name()));
            context.launcher.sleep_until(Instant::now() + wait);
            if context.launcher.is_stopped() {
                return Err(NoAnswer::Stopped(TurnEnd::Interrupted));
            }
        }
    }
}

/// Calls `ask` for each item of `all`, each on its own thread.
pub fn in_parallel<T: Sync, U: Send>(
    all: &[T],
    ask: impl Fn(&T) -> Result<U, NoAnswer> + Sync,
) -> Vec<Result<U, NoAnswer>> {
    thread::scope(|threads| {
        let ask = &ask;
        let start = |one| thread::Builder::new().spawn_scoped(threads, move || ask(one));
        let asked: Vec<_> = all.iter().map(start).collect();
        let fault = TurnEnd::fault(FaultKind::CannotStart, "no thread could be started");
        let answers = asked.into_iter().map(|thread| thread.ok()?.join().ok());
        answers.map(|it| it.unwrap_or_else(|| Err(NoAnswer::Stopped(fault.clone())))).collect()
    })
}

/// Parses `text` as JSON, or as a single fenced block of JSON. JSON inside prose is rejected,
/// because it may be an example or a quote.
pub fn json_in(text: &str) -> Result<Value, String> {
    read_json(unfenced(text).unwrap_or(text)).map_err(|error| format!("it is not JSON: {error}"))
}
