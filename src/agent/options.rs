//! Who can be asked to do or to judge a node, and how closely their work is looked at.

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

/// What the user has said about executors, for any command that uses them.
#[derive(Default)]
pub struct ExecutorOptions {
    pub clients: Vec<Client>,
    pub commands: Vec<String>,
    pub model: Option<String>,
    pub claude_flags: Vec<String>,
    pub codex_flags: Vec<String>,
    pub attempt_timeout: Option<Span>,
    pub patience: Option<Span>,
    pub max_time: Option<Span>,
    pub max_cost: Option<Dollars>,
    pub effort: Option<Effort>,
}

/// What an executor is wanted for: a node, or the graph as a whole.
pub struct ExecutorQuery<'a> {
    pub node: Option<&'a Node>,
    pub settings: &'a Settings,
    pub effort: Option<Effort>,
    /// Where two say the same thing, the first named wins.
    pub capabilities: Vec<(String, Capability)>,
}

/// An executor, as it is to be called.
#[derive(Clone, Debug)]
pub struct ExecutorConfig {
    pub executor: Executor,
    /// One that was asked for by name.
    model: Option<String>,
    pub effort: Option<Effort>,
    pub reasoning: Option<Reasoning>,
    /// What an agent may use beyond the usual.
    pub tools: Vec<String>,
    pub web: bool,
    pub limit: Span,
    /// For the client.
    pub flags: Vec<String>,
}

impl<'a> ExecutorQuery<'a> {
    pub fn plain(settings: &'a Settings) -> Self {
        Self { node: None, settings, effort: None, capabilities: Vec::new() }
    }

    /// For judging, which capabilities do not change.
    pub fn of(topology: &'a Topology, node: Option<&'a Node>) -> Self {
        Self { node, effort: topology.effort(node), ..Self::plain(&topology.settings) }
    }

    pub fn first<T>(&self, field: impl Fn(&Capability) -> Option<T>) -> Option<T> {
        self.capabilities.iter().find_map(|(_, capability)| field(capability))
    }
}

impl ExecutorConfig {
    /// The model that a flag, the node or a capability asked for, as opposed to an effort's default.
    pub fn named_model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub fn model(&self, stage: Stage) -> Option<&str> {
        let defaults = self
            .effort
            .filter(|_| self.executor == Executor::Client(Client::Claude))
            .map(Effort::defaults);
        self.model.as_deref().or(defaults.map(|defaults| match stage {
            Stage::Do => defaults.model,
            Stage::Review => defaults.review_model,
            _ => defaults.thinking_model,
        }))
    }

    /// The same terms, for a command that is no executor.
    pub fn for_command(&self, script: &str) -> Self {
        Self { executor: Executor::command(script), ..self.clone() }
    }
}

impl ExecutorOptions {
    pub fn patience(&self) -> Duration {
        self.patience.or(self.max_time).unwrap_or(DEFAULT_PATIENCE).duration()
    }

    /// Those who may do the work. `data-run` is the work itself, and no flag replaces it.
    pub fn workers(&self, post: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        match post.node.and_then(|node| node.get(Attribute::Run)) {
            Some(script) => Ok(vec![self.config(Executor::command(&script), post)]),
            None => self.candidates(post),
        }
    }

    /// Flags beat the node's attribute, which beats its capabilities, which beat the setting.
    pub fn candidates(&self, post: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        let mut executors: Vec<_> = self.clients.iter().copied().map(Executor::Client).collect();
        let is_alone = self.clients.len() + self.commands.len() == 1;
        executors.extend(self.commands.iter().map(|script| match is_alone {
            true => Executor::command(script),
            false => Executor::Command { name: name_of(script), script: script.clone() },
        }));
        if executors.is_empty() {
            let own = post.node.map(own_clients).transpose()?.filter(|clients| !clients.is_empty());
            let own = own.or_else(|| post.first(|capability| Some(vec![capability.executor?])));
            let clients = own
                .map_or_else(|| clients("th:executor", post.settings.get(Setting::Executor)), Ok)?;
            executors.extend(
                if clients.is_empty() { vec![Client::Claude] } else { clients }
                    .into_iter()
                    .map(Executor::Client),
            );
        }
        Ok(executors.into_iter().map(|executor| self.config(executor, post)).collect())
    }

    pub fn config(&self, executor: Executor, post: &ExecutorQuery) -> ExecutorConfig {
        let ExecutorQuery { node, settings, effort, .. } = *post;
        let get = |attribute| node?.get(attribute);
        // `data-model` names a model of Claude's, unless the node itself asks for Codex alone.
        let is_for_codex =
            node.is_some_and(|node| own_clients(node).is_ok_and(|own| own == [Client::Codex]));
        let lent = |client| {
            post.first(|capability| {
                capability
                    .model
                    .clone()
                    .filter(|_| capability.executor.unwrap_or(Client::Claude) == client)
            })
        };
        let mut reasoning = post.first(|capability| capability.reasoning);
        let (model, flags) = match executor {
            Executor::Client(Client::Codex) => {
                reasoning = reasoning.or(effort.map(|effort| effort.defaults().reasoning));
                let model = get(Attribute::CodexModel)
                    .or(get(Attribute::Model).filter(|_| is_for_codex))
                    .or(lent(Client::Codex));
                (
                    model.or(settings.get(Setting::CodexModel).map(String::from)),
                    self.codex_flags.clone(),
                )
            }
            Executor::Client(Client::Claude) => (
                get(Attribute::Model).filter(|_| !is_for_codex).or(lent(Client::Claude)),
                self.claude_flags.clone(),
            ),
            Executor::Command { .. } => {
                (get(Attribute::Model).or(lent(Client::Claude)), Vec::new())
            }
        };
        // A gate's limit suits a script too, but would cut an agent off in mid-thought.
        let stated = node
            .and_then(|node| node.timeout)
            .or(settings.get(Setting::Timeout).map(|_| settings.timeout()));
        ExecutorConfig {
            model: self.model.clone().or(model),
            effort,
            reasoning,
            tools: post
                .capabilities
                .iter()
                .flat_map(|(_, capability)| capability.tools.clone())
                .collect(),
            web: post.capabilities.iter().any(|(_, capability)| capability.web),
            limit: self
                .attempt_timeout
                .or(stated.filter(|_| !executor.is_agent()))
                .unwrap_or(DEFAULT_TURN_TIMEOUT),
            flags,
            executor,
        }
    }

    /// Under `--max-cost`, every executor has to say what it costs.
    pub fn check_cost(&self, executors: &[ExecutorConfig]) -> Result<()> {
        match executors
            .iter()
            .find(|config| self.max_cost.is_some() && !config.executor.reports_cost())
        {
            Some(config) => Err(no_cost(&format!("the executor {}", config.executor.name()))),
            None => Ok(()),
        }
    }

    /// The executors for something that is no node's work, provided that they can all be used.
    pub fn installed_candidates(&self, post: &ExecutorQuery) -> Result<Vec<ExecutorConfig>> {
        let executors = self.candidates(post)?;
        self.check_cost(&executors)?;
        executors
            .iter()
            .try_for_each(|config| config.executor.check_installed())
            .map(|()| executors)
    }

    /// Starts the clock: an interrupt or `--max-time` stops whatever the returned context runs.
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
    let names = list::read(text.unwrap_or_default());
    names
        .and_then(|names| names.iter().map(|name| name.parse()).collect())
        .map_err(|invalid| Error::bad_value(subject, invalid))
}

/// One of several commands is known by its text, which is the same from run to run. That goes in the
/// graph, so a long one, or one that may set a secret, goes by its digest.
fn name_of(script: &str) -> String {
    match script.len() <= MAX_NAME_BYTES
        && !script.contains('=')
        && text::one_line(script) == script
    {
        true => script.trim().to_owned(),
        false => format!("command-{:.8}", Digest::of(script).short()),
    }
}
