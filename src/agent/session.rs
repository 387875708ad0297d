//! Runs a series of turns and tracks their cost.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::executor::Executor;
use super::options::{ExecutorConfig, ExecutorOptions};
use super::turn::{Fault, Reply, Turn, TurnEnd};
use super::usage_limit::UsageLimits;
use crate::checkout::{CheckoutSource, Setup, TurnDir, TurnLabel};
use crate::event::{Event, Stage};
use crate::model::{Client, Dollars, Id, Sandbox, Span, Tokens, Usage, text};
use crate::system::Launcher;
use crate::workspace::Context;

/// The variable that names the folder in which a worker leaves its notes and its question.
pub const OUTBOX: &str = "TOPO_OUTBOX";
const AFTER_LIMIT: &str = "A usage limit interrupted you, and has now ended. What you had done is \
    still here, so go on from there. The request was:";

/// The environment shared by all the turns of one `topo` command.
pub struct AgentEnv {
    pub source: CheckoutSource,
    /// How long to keep retrying through a rate limit or an outage.
    pub patience: Duration,
    pub usage_limits: UsageLimits,
    /// What each session has used so far, as far as its client reports totals.
    session_totals: Mutex<HashMap<String, Usage>>,
}

impl AgentEnv {
    pub fn new(source: CheckoutSource, options: &ExecutorOptions) -> Self {
        let usage_limits = UsageLimits::new(options.patience.map(Span::duration));
        Self {
            source,
            patience: options.patience(),
            usage_limits,
            session_totals: Mutex::default(),
        }
    }

    fn totals(&self) -> MutexGuard<'_, HashMap<String, Usage>> {
        self.session_totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves in `reply` only what its own turn used. For a resumed session, a client reports the
    /// cost of all its turns, and Codex their tokens.
    fn leave_out_earlier_turns(&self, executor: &Executor, reply: &mut Reply) {
        let (Some(thread), mut totals) = (reply.thread.clone(), self.totals()) else { return };
        let (earlier, usage) = (totals.entry(thread).or_default(), &mut reply.usage);
        usage.cost =
            usage.cost.map(|total| total.less(earlier.cost.replace(total).unwrap_or_default()));
        if let (Executor::Client(Client::Codex), Some(total)) = (executor, usage.tokens) {
            let Tokens { input, output } = earlier.tokens.replace(total).unwrap_or_default();
            usage.tokens = Some(Tokens {
                input: total.input.saturating_sub(input),
                output: total.output.saturating_sub(output),
            });
        }
    }
}

/// Executor calls that share one cost limit and log.
pub struct AgentSession<'a> {
    pub env: &'a AgentEnv,
    /// `None` when the session is about the whole graph.
    pub node: Option<&'a Id>,
    pub attempt: u32,
    pub log: Option<File>,
    /// Cancelling this ends the session's turns.
    pub launcher: Launcher,
    allowance: Option<Dollars>,
    spent: Mutex<Usage>,
}

/// The inputs that differ between the turns of a session.
#[derive(Clone, Copy)]
pub struct TurnRequest<'a> {
    pub stage: Stage,
    pub dir: &'a TurnDir,
    pub prompt: &'a str,
    /// Shell commands that an agent with write access may run.
    pub commands: &'a [String],
    /// The answer's schema and a file that holds it. A turn with a schema is read-only.
    pub schema: Option<(&'a Value, &'a Path)>,
    /// How many parallel turns share the remaining allowance.
    pub ways: usize,
    /// How often the work has been handed back to the worker in this attempt.
    pub number: u32,
    /// The client's session to go on with.
    pub resume: Option<&'a str>,
    pub outbox: Option<&'a Path>,
}

impl<'a> TurnRequest<'a> {
    pub fn new(stage: Stage, dir: &'a TurnDir, prompt: &'a str) -> Self {
        let (commands, schema, number, resume, outbox) = Default::default();
        Self { stage, dir, prompt, commands, schema, ways: 1, number, resume, outbox }
    }
}

impl<'a> AgentSession<'a> {
    pub fn new(
        env: &'a AgentEnv,
        node: Option<&'a Id>,
        attempt: u32,
        allowance: Option<Dollars>,
        log: Option<File>,
    ) -> Self {
        let launcher = env.source.context.launcher.clone();
        Self { env, node, attempt, log, launcher, allowance, spent: Mutex::default() }
    }

    pub fn spent(&self) -> Usage {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn context(&self) -> &Context {
        &self.env.source.context
    }

    pub fn announce(&self, stage: Stage, config: &ExecutorConfig) {
        let (node, attempt) = (self.node.cloned(), self.node.map(|_| self.attempt));
        let executor = Some(config.executor.name().into());
        self.context().emit(Event::Stage { stage, node, attempt, executor });
    }

    /// Prepares `th:setup` or `th:tidy`, with the time limit and variables of a turn of `config`.
    pub fn script<'s>(
        &'s self,
        stage: Stage,
        script: &'s str,
        config: &'s ExecutorConfig,
    ) -> Setup<'s> {
        let label = self.label(stage, config);
        Setup { script, label, limit: config.limit.duration(), log: self.log.as_ref() }
    }

    fn label<'s>(&'s self, stage: Stage, config: &'s ExecutorConfig) -> TurnLabel<'s> {
        let model = config.model.as_deref();
        TurnLabel { node: self.node, attempt: self.attempt, stage, effort: config.effort, model }
    }

    /// Runs a turn. If a usage limit interrupts it, waits for the limit to end and resumes it.
    pub fn turn(&self, config: &ExecutorConfig, request: &TurnRequest) -> Reply {
        let (mut reply, mut waits) = (self.call(config, request), 0);
        while let TurnEnd::Fault(Fault { resets_at: Some(resets_at), .. }) = reply.answer {
            let announce = |until| {
                let (node, executor) = (self.node.cloned(), config.executor.name().into());
                self.context().emit(Event::Wait { node, executor, until });
            };
            let waiter = (&config.executor, &self.launcher);
            if !self.env.usage_limits.wait(waiter, resets_at, waits, announce) {
                break;
            }
            if self.launcher.is_stopped() {
                return Reply { answer: TurnEnd::Interrupted, ..reply };
            }
            self.announce(request.stage, config);
            let prompt = &format!("{AFTER_LIMIT}\n\n{}", request.prompt);
            let resume = reply.thread.as_deref().or(request.resume);
            let mut next = self.call(config, &TurnRequest { prompt, resume, ..*request });
            next.usage.include(&reply.usage);
            (reply, waits) = (next, waits + 1);
        }
        reply
    }

    fn call(&self, config: &ExecutorConfig, request: &TurnRequest) -> Reply {
        let left = self.allowance.map(|limit| limit.less(self.spent().cost.unwrap_or_default()));
        if left == Some(Dollars::NONE) && config.executor.reports_cost() {
            return Reply::new(TurnEnd::OverBudget);
        }
        let TurnDir { folder, scratch_dir, .. } = request.dir;
        let mut label = self.label(request.stage, config);
        // A client gets its model from a flag, not from the environment.
        label.model = label.model.filter(|_| !config.executor.is_agent());
        let mut env = request.dir.env(&self.env.source, label);
        env.push(("TOPO_TURN", request.number.to_string().into()));
        env.push((OUTBOX, request.outbox.map(Into::into).unwrap_or_default()));
        // The client holds the cost of the whole session to its budget.
        let earlier_cost = request.resume.and_then(|thread| self.env.totals().get(thread)?.cost);
        let launcher = request.dir.launcher(&self.launcher);
        let sandbox = match request.schema {
            Some(_) => Sandbox::ReadOnly,
            None if launcher.is_sandboxed() => Sandbox::DangerFullAccess,
            None => Sandbox::WorkspaceWrite,
        };
        let turn = Turn {
            log: self.log.as_ref(),
            prompt: request.prompt,
            folder,
            project: Some(&self.env.source.workdir),
            env: &env,
            scratch_dir,
            limit: config.limit.duration(),
            model: config.model(request.stage),
            reasoning: config.reasoning,
            tools: &config.tools,
            web: config.web,
            sandbox,
            commands: request.commands,
            can_speak: request.outbox.is_some(),
            resume: request.resume,
            budget: left.map(|left| left.share(request.ways) + earlier_cost.unwrap_or_default()),
            flags: &config.flags,
            schema: request.schema,
            wants_stdout: request.schema.is_some() || request.stage == Stage::Research,
        };
        let mut reply = config.executor.run_turn(&launcher, &turn);
        self.env.leave_out_earlier_turns(&config.executor, &mut reply);
        let (name, whose) = (config.executor.name(), self.node.map(|node| format!("{node}: ")));
        let notice = |what| {
            self.context().notice(format!("{}{name}{what}", whose.as_deref().unwrap_or_default()))
        };
        // These denials are topo's own, so they are shown even if the work lands.
        if config.executor.speaks_acp() && !reply.denials.is_empty() {
            notice(format!(" was denied {}", text::some(&reply.denials)));
        }
        reply.sandbox_hint.iter().for_each(|hint| notice(format!(": {hint}")));
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).include(&reply.usage);
        reply
    }
}
