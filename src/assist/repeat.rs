//! `topo loop`: repeats one prompt, with no graph, until its gate passes.

use std::path::Path;
use std::time::Instant;

use askama::Template;
use serde::Serialize;

use super::start;
use crate::agent::{
    AgentEnv, AgentSession, Backoff, ExecutorConfig, ExecutorOptions, ExecutorQuery, Reply,
    TurnEnd, TurnRequest, guidance,
};
use crate::checkout::{GateStart, TurnDir};
use crate::event::{Event, LoopRound, RunEnding, Stage};
use crate::gate::{FailureReason, GateCommand};
use crate::model::markdown::fenced;
use crate::model::{Dollars, Pattern, Settings, Span, Topology, Usage, text};
use crate::proof::{Digest, Scope, Tree};
use crate::system::interrupt;
use crate::workspace::{Context, Error, ErrorKind, IoContext, Result};

const MAX_IDLE_ROUNDS: u32 = 3;

pub struct LoopOptions<'a> {
    pub prompt: &'a str,
    pub folder: &'a Path,
    pub gate: Option<&'a str>,
    pub timeout: Span,
    /// The text by which the executor says it is done. Ends the loop only if there is no gate.
    pub promise: Option<&'a str>,
    pub most_rounds: Option<u32>,
}

#[derive(Serialize)]
pub struct LoopResult {
    pub ending: RunEnding,
    /// Whether a gate has passed.
    pub proven: bool,
    pub why: String,
    pub next: Option<String>,
    pub rounds: Vec<LoopRound>,
    /// The end of the gate's last output.
    pub tail: String,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Template)]
#[template(path = "prompts/loop.md")]
struct LoopPrompt<'a> {
    job: &'a LoopOptions<'a>,
    round: u32,
    gate_output: &'a str,
    guidance: String,
}

struct LoopRunner<'a> {
    job: &'a LoopOptions<'a>,
    options: &'a ExecutorOptions,
    env: &'a AgentEnv,
    dir: TurnDir,
    backoff: Backoff,
    rounds: Vec<LoopRound>,
    tail: String,
    spent: Usage,
}

pub fn repeat(
    context: &Context,
    job: &LoopOptions,
    options: &ExecutorOptions,
) -> Result<LoopResult> {
    let (began, settings) = (Instant::now(), Settings::default());
    let executors =
        options.installed_candidates(&ExecutorQuery::plain(&settings, options.effort))?;
    let (temp_root, env) = start(context, None, job.folder, options)?;
    let dir = TurnDir::in_workdir(&env.source, &temp_root.path().join("loop"))?;
    let (rounds, tail, spent) = Default::default();
    let backoff = Backoff::new(env.patience);
    let mut runner = LoopRunner { job, options, env: &env, dir, backoff, rounds, tail, spent };

    const AGAIN: &str = "the work so far is kept, so running it again goes on from there";
    let (ending, why, next) = match runner.run(&executors) {
        Ok(why) => (RunEnding::Done, why.into(), None),
        Err(Error { kind, message, fix, cause }) => match kind {
            ErrorKind::Stuck => (RunEnding::Stuck, message, Some(fix)),
            ErrorKind::Stopped => (RunEnding::Stopped, message, Some(fix)),
            ErrorKind::Interrupted if interrupt::signal().is_none() => {
                (RunEnding::Stopped, "--max-time is up".into(), Some(AGAIN.into()))
            }
            ErrorKind::Interrupted => {
                let why = "a round may have been interrupted";
                (RunEnding::Interrupted, why.into(), Some(AGAIN.into()))
            }
            kind => return Err(Error { kind, message, fix, cause }),
        },
    };
    let usage = Usage { seconds: Some(began.elapsed().as_secs()), ..runner.spent };
    let proven = ending == RunEnding::Done && job.gate.is_some();
    Ok(LoopResult { ending, proven, why, next, rounds: runner.rounds, tail: runner.tail, usage })
}

impl LoopRunner<'_> {
    fn run(&mut self, executors: &[ExecutorConfig]) -> Result<&'static str> {
        if self.job.gate.is_some() && self.try_gate()?.is_none() {
            return Ok(
                "the gate passed before any work, so none was done. If there is work, it cannot tell",
            );
        }
        let (mut idle, mut current) = (0, 0);
        for round in 1..=self.job.most_rounds.unwrap_or(u32::MAX) {
            let before = self.fingerprint()?;
            let (reply, config) = self.turn(executors, &mut current, round)?;
            let changed = self.fingerprint()? != before;
            let promise = self.job.promise.map(|it| squeezed(&format!("<promise>{it}</promise>")));
            let has_promised = reply.answer == TurnEnd::Claim
                && promise.is_some_and(|promise| squeezed(&reply.message).contains(&promise));
            let (mut result, end) = match (self.job.gate, self.try_gate()?) {
                (Some(_), None) => ("the gate passes".into(), Some("the gate passes")),
                (_, Some(cause)) => {
                    let despite = if has_promised { ", whatever it has promised" } else { "" };
                    (format!("the gate fails: {cause}{despite}"), None)
                }
                _ if has_promised => {
                    let why = "it says that it is done, and no gate has checked that";
                    ("it has promised".into(), Some(why))
                }
                _ => ("it has not promised".into(), None),
            };
            match &reply.answer {
                TurnEnd::GaveUp(why) => result += &format!("; it gave up: {why}"),
                TurnEnd::CannotGoOn(why) => result += &format!("; {why}"),
                TurnEnd::TimedOut => result += &format!("; it timed out after {}", config.limit),
                _ => {}
            }
            let executor = config.executor.name().into();
            let round = LoopRound { round, executor, changed, result, usage: reply.usage };
            self.context().emit(Event::Round(round.clone()));
            self.rounds.push(round);
            if let Some(why) = end {
                return Ok(why);
            }
            // After a round that changed nothing, the next executor takes over.
            (idle, current) = if changed { (0, current) } else { (idle + 1, current + 1) };
            if idle == MAX_IDLE_ROUNDS {
                let fix = "say more in the prompt, or split the work with `topo plan`";
                return Err(Error::stuck(format!("{idle} rounds in a row changed nothing"), fix));
            }
        }
        let why = format!("{} are used up", text::plural(self.rounds.len(), "round"));
        Err(Error::stopped(why, "run it again to go on, or raise --max-iterations"))
    }

    /// Runs a round's turn. A fault uses no round: it is retried, later or by the next executor.
    fn turn<'e>(
        &mut self,
        executors: &'e [ExecutorConfig],
        current: &mut usize,
        round: u32,
    ) -> Result<(Reply, &'e ExecutorConfig)> {
        loop {
            let next_try = |nth: usize| {
                let executor = &executors[nth % executors.len()].executor;
                self.backoff.next_try(executor).map(|moment| (moment, nth))
            };
            let soonest = (*current..*current + executors.len())
                .map(next_try)
                .min_by_key(|next| next.ok().map_or((true, None), |(moment, _)| (false, moment)));
            let (moment, nth) = soonest.unwrap_or(Ok((None, 0))).map_err(|fault| {
                Error::stopped(format!("the executor is unavailable ({fault})"), fault.fix())
            })?;
            moment.inspect(|&moment| self.context().launcher.sleep_until(moment));
            self.context().check_interrupt()?;
            let (config, began) = (&executors[nth % executors.len()], Instant::now());
            *current = nth;

            let spent = self.spent.cost.unwrap_or(Dollars::NONE);
            let left = self.options.max_cost.map(|limit| limit.less(spent));
            let session = AgentSession::new(self.env, None, round, left, None);
            let guidance = guidance(config.effort, &[]);
            let prompt = LoopPrompt { job: self.job, round, gate_output: &self.tail, guidance };
            let prompt = prompt.render()? + "\n";
            let commands = Vec::from_iter(self.job.gate.map(String::from));
            let request = TurnRequest::new(Stage::Do, &self.dir, &prompt);
            let mut reply = session.turn(config, &TurnRequest { commands: &commands, ..request });
            self.spent.include(&reply.usage);
            reply.usage.seconds = Some(began.elapsed().as_secs());
            match &reply.answer {
                TurnEnd::Interrupted => return Err(Error::interrupted()),
                TurnEnd::OverBudget => {
                    let fix = "run it again to go on, with a new allowance";
                    return Err(Error::stopped("--max-cost is spent", fix));
                }
                TurnEnd::Fault(fault) => {
                    self.backoff.fault(&config.executor, fault, began, Instant::now());
                    self.context().notice(format!("{}: {fault}", config.executor.name()));
                }
                _ => {
                    self.backoff.clear(&config.executor);
                    return Ok((reply, config));
                }
            }
        }
    }

    /// Runs the gate, if there is one, and returns why it failed.
    fn try_gate(&mut self) -> Result<Option<FailureReason>> {
        let Some(script) = self.job.gate else { return Ok(None) };
        let (gate, folder) = (GateCommand::new(script, self.job.timeout), self.job.folder);
        let launcher = self.context().launcher.clone();
        let start = GateStart::new(launcher, folder.to_owned());
        let run = gate.run(&start, &self.env.source.context.gate_slots, None).reading(folder)?;
        self.context().check_interrupt()?;
        self.tail.clone_from(&run.tail);
        Ok(FailureReason::of_run(&run))
    }

    fn context(&self) -> &Context {
        &self.env.source.context
    }

    fn fingerprint(&self) -> Result<Digest> {
        let scope = Scope::new(Some(self.job.folder.into()), Path::new("/"), &Topology::default());
        Ok(Tree::new(&scope).listing(&Pattern::everything())?.digest)
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}
