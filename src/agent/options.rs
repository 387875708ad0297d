//! Resolves flags, node attributes, capabilities and settings into configured executors.

use std::time::{Duration, Instant};

use super::executor::Executor;
use crate::event::Stage;
use crate::model::{
    Attribute, Client, Dollars, Effort, Node, Reasoning, Setting, Settings, Span, Topology, list,
    text,
};
use crate::policy::capability::Capability;
use crate::proof::Digest;
use crate::system::interrupt;
use crate::workspace::{Context, Error, Result};

const DEFAULT_TURN_TIMEOUT: Span = Span::minutes(60);
const DEFAULT_PATIENCE: Span = Span::minutes(1);
const MAX_NAME_BYTES: usize = 40;

/// The executor flags, shared by every command that uses executors.
#[derive(Default)]
pub struct ExecutorOptions {
    pub clients: Vec<Client>,
    /// The commands that start ACP agents.
    pub acp_commands: Vec<String>,
    pub commands: Vec<String>,
    /// The only clients that judge, if any are named.
    pub judges: Vec<Client>,
    pub model: Option<String>,
    pub claude_flags: Vec<String>,
    pub codex_flags: Vec<String>,
    pub attempt_timeout: Option<Span>,
    pub patience: Option<Span>,
    pub max_time: Option<Span>,
    pub max_cost: Option<Dollars>,
    pub effort: Option<Effort>,
}

/// What an executor is needed for: one node, or the whole graph.
pub struct ExecutorQuery<'a> {
    pub node: Option<&'a Node>,
    pub settings: &'a Settings,
    pub effort: Option<Effort>,
    /// When two capabilities set the same field, the first wins.
    pub capabilities: Vec<(String, Capability)>,
}

/// An executor with its model, tools and limits.
#[derive(Clone, Debug)]
pub struct ExecutorConfig {
    pub executor: Executor,
    /// The model that a flag, the node or a capability named, as opposed to an effort's default.
    pub(super) model: Option<String>,
    pub effort: Option<Effort>,
    pub reasoning: Option<Reasoning>,
    /// Extra permission rules for an agent's tools.
    pub tools: Vec<String>,
    pub web: bool,
    pub limit: Span,
    /// The user's flags for the client.
    pub flags: Vec<String>,
}

impl<'a> ExecutorQuery<'a> {
    pub fn plain(settings: &'a Settings, effort: Option<Effort>) -> Self {
        Self { node: None, settings, effort, capabilities: Vec::new() }
    }

    /// A query with no capabilities, because they do not affect the choice of a judge.
    pub fn of(topology: &'a Topology, node: Option<&'a Node>) -> Self {
        Self { node, ..Self::plain(&topology.settings, topology.effort(node)) }
    }

    pub fn first<T>(&self, field: impl Fn(&Capability) -> Option<T>) -> Option<T> {
        self.capabilities.iter().find_map(|(_, capability)| field(capability))
    }
}

impl ExecutorConfig {
    pub fn model(&self, stage: Stage) -> Option<&str> {
        let is_claude = self.executor == Executor::Client(Client::Claude);
        let defaults = self.effort.filter(|_| is_claude).map(Effort::defaults);
        self.model.as_deref().or(defaults.map(|defaults| match stage {
            Stage::Do => defaults.model,
            Stage::Review => defaults.review_model,
            _ => defaults.thinking_model,
        }))
    }

    /// A copy of this configuration that runs `script`, such as a research command.
    pub fn for_command(&self, script: &str) -> Self {
        Self { executor: Executor::command(script), ..self.clone() }
    }
}

impl ExecutorOptions {
    pub fn patience(&self) -> Duration {
        self.patience.or(self.max_time).unwrap_or(DEFAULT_PATIENCE).duration()
    }

    /// The possible workers. A node's `data-run` is the work itself, so no flag overrides it.
    pub fn workers(&self, query: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        match query.node.and_then(|node| node.get(Attribute::Run)) {
            Some(script) => Ok(vec![self.config(Executor::command(&script), query)]),
            None => self.candidates(query),
        }
    }

    /// The executors named by flags, else the node, else its capabilities, else `th:executor`.
    pub fn candidates(&self, query: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        let mut executors: Vec<_> = self.clients.iter().copied().map(Executor::Client).collect();
        executors.extend(self.acp_commands.iter().map(|script| match self.acp_commands.len() {
            1 => Executor::acp(script),
            _ => Executor::Acp { name: name_of(script), script: script.clone() },
        }));
        let is_alone = executors.len() + self.commands.len() == 1;
        executors.extend(self.commands.iter().map(|script| match is_alone {
            true => Executor::command(script),
            false => Executor::Command { name: name_of(script), script: script.clone() },
        }));
        if executors.is_empty() {
            let own = query.node.map(own_clients).transpose()?.filter(|own| !own.is_empty());
            let own = own.or_else(|| query.first(|capability| Some(vec![capability.executor?])));
            let setting = query.settings.get(Setting::Executor);
            let clients = own.map_or_else(|| clients("th:executor", setting), Ok)?;
            let clients = if clients.is_empty() { vec![Client::Claude] } else { clients };
            executors.extend(clients.into_iter().map(Executor::Client));
        }
        Ok(executors.into_iter().map(|executor| self.config(executor, query)).collect())
    }

    /// Whether a flag names an executor.
    pub fn names_any(&self) -> bool {
        self.clients.len() + self.acp_commands.len() + self.commands.len() + self.judges.len() > 0
    }

    /// The possible judges. `--model` is for the workers, so it does not reach one that is named.
    pub fn judges(&self, query: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        let named = |&client| self.config_with(Executor::Client(client), query, None);
        match &self.judges[..] {
            [] => self.candidates(query),
            judges => Ok(judges.iter().map(named).collect()),
        }
    }

    pub fn config(&self, executor: Executor, query: &ExecutorQuery) -> ExecutorConfig {
        self.config_with(executor, query, self.model.clone())
    }

    fn config_with(
        &self,
        executor: Executor,
        query: &ExecutorQuery,
        chosen_model: Option<String>,
    ) -> ExecutorConfig {
        let ExecutorQuery { node, settings, effort, .. } = *query;
        let get = |attribute| node?.get(attribute);
        // `data-model` names a Claude model, unless the node's only executor is another client.
        let only = match node.map(own_clients) {
            Some(Ok(own)) if own.len() == 1 => own[0],
            _ => Client::Claude,
        };
        let own_model = |client| get(Attribute::Model).filter(|_| only == client);
        let capability_model = |client| {
            query.first(|it| {
                it.model.clone().filter(|_| it.executor.unwrap_or(Client::Claude) == client)
            })
        };
        let mut reasoning = query.first(|capability| capability.reasoning);
        let (model, flags) = match executor {
            Executor::Client(Client::Codex) => {
                reasoning = reasoning.or(effort.map(|effort| effort.defaults().reasoning));
                let model = get(Attribute::CodexModel)
                    .or(own_model(Client::Codex))
                    .or(capability_model(Client::Codex))
                    .or(settings.get(Setting::CodexModel).map(String::from));
                (model, self.codex_flags.clone())
            }
            Executor::Client(client) => {
                let flags =
                    if client == Client::Claude { self.claude_flags.clone() } else { Vec::new() };
                (own_model(client).or(capability_model(client)), flags)
            }
            Executor::Acp { .. } => (None, Vec::new()),
            Executor::Command { .. } => {
                (get(Attribute::Model).or(capability_model(Client::Claude)), Vec::new())
            }
        };
        // The gate's timeout also applies to a command, but is too short for an agent.
        let setting = settings.get(Setting::Timeout).map(|_| settings.timeout());
        let gate_limit = node.and_then(|node| node.timeout).or(setting);
        let limit = self.attempt_timeout.or(gate_limit.filter(|_| !executor.is_agent()));
        ExecutorConfig {
            model: chosen_model.or(model),
            effort,
            reasoning,
            tools: query.capabilities.iter().flat_map(|(_, it)| it.tools.clone()).collect(),
            web: query.capabilities.iter().any(|(_, it)| it.web),
            limit: limit.unwrap_or(DEFAULT_TURN_TIMEOUT),
            flags,
            executor,
        }
    }

    /// Under `--max-cost`, fails unless every executor reports its cost.
    pub fn check_cost<'a>(&self, all: impl IntoIterator<Item = &'a ExecutorConfig>) -> Result<()> {
        match all.into_iter().find(|it| self.max_cost.is_some() && !it.executor.reports_cost()) {
            Some(config) => Err(no_cost(&format!("the executor {}", config.executor.name()))),
            None => Ok(()),
        }
    }

    /// The candidates for a command outside a run. Fails if any of them cannot be used.
    pub fn installed_candidates(&self, query: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        let executors = self.candidates(query)?;
        self.check_cost(&executors)?;
        executors.iter().try_for_each(|config| config.executor.check_installed())?;
        Ok(executors)
    }

    /// Returns a context whose processes stop on an interrupt, or `--max-time` from now.
    pub fn with_max_time(&self, context: &Context) -> Context {
        interrupt::listen();
        let deadline = self.max_time.map(|limit| Instant::now() + limit.duration());
        context.with_launcher(context.launcher.child(deadline))
    }
}

pub fn no_cost(subject: &str) -> Error {
    Error::refused(
        format!("--max-cost cannot be enforced: the work is for {subject}, which reports no cost"),
        "limit it with --max-time and th:max-attempts instead",
    )
}

fn own_clients(node: &Node) -> Result<Vec<Client>> {
    clients(&format!("node \"{}\"", node.id), node.get(Attribute::Executor).as_deref())
}

fn clients(subject: &str, text: Option<&str>) -> Result<Vec<Client>> {
    let invalid = |invalid| Error::bad_value(subject, invalid);
    let names = list::read(text.unwrap_or_default()).map_err(invalid)?;
    names.iter().map(|name| name.parse().map_err(invalid)).collect()
}

/// Names one of several commands by its text, which is stable across runs. The name is stored in
/// the graph, so a command that is long or may set a secret is named by its digest.
fn name_of(script: &str) -> String {
    let is_short = script.len() <= MAX_NAME_BYTES && text::one_line(script) == script;
    match is_short && !script.contains('=') {
        true => script.trim().to_owned(),
        false => format!("command-{:.8}", Digest::of(script).short()),
    }
}
