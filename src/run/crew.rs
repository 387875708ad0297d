//! Who can be asked to do or to judge a node, and how closely their work is looked at.

use std::time::Duration;

use super::executor::Executor;
use crate::model::{
    Attribute, Client, Dollars, Node, Persona, Setting, Settings, Span, list, text,
};
use crate::proof::Digest;
use crate::workspace::{Error, Result};

const USUAL_ATTEMPT: Span = Span::minutes(60);
const USUAL_PATIENCE: Span = Span::minutes(1);
const LONGEST_NAME: usize = 40;

/// What the user has said about executors, for any command that uses them.
#[derive(Default)]
pub struct Hiring {
    pub clients: Vec<Client>,
    pub commands: Vec<String>,
    pub model: Option<String>,
    pub claude_flags: Vec<String>,
    pub codex_flags: Vec<String>,
    pub attempt_timeout: Option<Span>,
    pub patience: Option<Span>,
    pub max_time: Option<Span>,
    pub max_cost: Option<Dollars>,
}

/// The stages of judgement that flags have asked for, or against.
#[derive(Clone, Copy, Default)]
pub struct Scrutiny {
    pub map: Option<bool>,
    /// `Some(0)` also turns the last review off.
    pub reviewers: Option<u32>,
    pub persona: Option<Persona>,
    pub repair: Option<bool>,
    pub score: bool,
}

/// An executor, as it is to be called.
#[derive(Clone, Debug)]
pub struct Hand {
    pub executor: Executor,
    pub model: Option<String>,
    pub limit: Span,
    /// For the client.
    pub flags: Vec<String>,
}

/// The stages that one executor's work goes through.
#[derive(Clone, Copy, Debug)]
pub struct Rigour {
    pub map: bool,
    pub reviewers: u32,
    pub persona: Persona,
    pub repair: bool,
    pub score: bool,
}

impl Hiring {
    pub fn patience(&self) -> Duration {
        self.patience.or(self.max_time).unwrap_or(USUAL_PATIENCE).duration()
    }

    /// Those who may do `node`. `data-run` is the work itself, and no flag replaces it.
    pub fn doers(&self, node: &Node, settings: &Settings) -> Result<Vec<Hand>> {
        match node.get(Attribute::Run) {
            Some(script) => Ok(vec![self.hand(Executor::command(&script), Some(node), settings)]),
            None => self.roster(Some(node), settings),
        }
    }

    /// The executors for `node`, or for the whole graph. Flags beat its attribute, which beats the setting.
    pub fn roster(&self, node: Option<&Node>, settings: &Settings) -> Result<Vec<Hand>> {
        let mut executors: Vec<_> = self.clients.iter().copied().map(Executor::Client).collect();
        let is_alone = self.clients.len() + self.commands.len() == 1;
        executors.extend(self.commands.iter().map(|script| match is_alone {
            true => Executor::command(script),
            false => Executor::Command { name: name_of(script), script: script.clone() },
        }));
        if executors.is_empty() {
            let own = node.map(own_clients).transpose()?.filter(|clients| !clients.is_empty());
            let clients =
                own.map_or_else(|| clients("th:executor", settings.get(Setting::Executor)), Ok)?;
            executors.extend(
                if clients.is_empty() { vec![Client::Claude] } else { clients }
                    .into_iter()
                    .map(Executor::Client),
            );
        }
        Ok(executors.into_iter().map(|executor| self.hand(executor, node, settings)).collect())
    }

    pub fn hand(&self, executor: Executor, node: Option<&Node>, settings: &Settings) -> Hand {
        let get = |attribute| node?.get(attribute);
        // `data-model` names a model of Claude's, unless the node itself asks for Codex alone.
        let is_for_codex =
            node.is_some_and(|node| own_clients(node).is_ok_and(|own| own == [Client::Codex]));
        let (model, flags) = match executor {
            Executor::Client(Client::Codex) => {
                let model =
                    get(Attribute::CodexModel).or(get(Attribute::Model).filter(|_| is_for_codex));
                (
                    model.or(settings.get(Setting::CodexModel).map(String::from)),
                    self.codex_flags.clone(),
                )
            }
            Executor::Client(Client::Claude) => {
                (get(Attribute::Model).filter(|_| !is_for_codex), self.claude_flags.clone())
            }
            Executor::Command { .. } => (get(Attribute::Model), Vec::new()),
        };
        // A gate's limit suits a script too, but would cut an agent off in mid-thought.
        let stated = node
            .and_then(|node| node.timeout)
            .or(settings.get(Setting::Timeout).map(|_| settings.timeout()));
        let limit = self
            .attempt_timeout
            .or(stated.filter(|_| !executor.is_agent()))
            .unwrap_or(USUAL_ATTEMPT);
        Hand { executor, model: self.model.clone().or(model), limit, flags }
    }

    /// Under `--max-cost`, every executor has to say what it costs.
    pub fn check_cost(&self, hands: &[Hand]) -> Result<()> {
        match hands.iter().find(|hand| self.max_cost.is_some() && !hand.executor.reports_cost()) {
            Some(hand) => Err(no_cost(&format!("the executor {}", hand.executor.name()))),
            None => Ok(()),
        }
    }

    /// The executors for something that is no node's work, provided that they can all be used.
    pub fn ready_roster(&self, node: Option<&Node>, settings: &Settings) -> Result<Vec<Hand>> {
        let hands = self.roster(node, settings)?;
        self.check_cost(&hands)?;
        hands.iter().try_for_each(|hand| hand.executor.check_installed()).map(|()| hands)
    }
}

pub fn no_cost(subject: &str) -> Error {
    Error::refused(
        format!("--max-cost cannot be kept to: the work is for {subject}, which reports no cost"),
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
    match script.len() <= LONGEST_NAME && !script.contains('=') && text::one_line(script) == script
    {
        true => script.trim().to_owned(),
        false => format!(
            "command-{:.8}",
            Digest::of_reader(script.as_bytes()).map(|digest| digest.short()).unwrap_or_default()
        ),
    }
}

impl Rigour {
    /// An agent gets what the settings ask for. A command may know nothing of stages, and so gets only
    /// what a flag does.
    pub fn of(doer: &Executor, settings: &Settings, flags: Scrutiny) -> Self {
        let (is_agent, none) = (doer.is_agent(), Settings::default());
        let persona =
            flags.persona.or(settings.get(Setting::ReviewPersona).and_then(Persona::from_word));
        let settings = if is_agent { settings } else { &none };
        Self {
            map: flags.map.or(settings.flag(Setting::Map)).unwrap_or(false),
            reviewers: flags
                .reviewers
                .or(settings.reviewers())
                .unwrap_or((is_agent && persona.is_some()).into())
                .max(flags.persona.is_some().into()),
            persona: persona.unwrap_or_default(),
            repair: flags.repair.or(settings.flag(Setting::Repair)).unwrap_or(is_agent),
            score: flags.score || is_agent,
        }
    }

    /// Whether every attempt will need a judge.
    pub fn is_judged(self) -> bool {
        self.map || self.reviewers > 0
    }
}
