//! An executor: an agent's client or a shell command.

use super::client::{Claude, Codex, StreamClient};
use super::command::CommandClient;
use super::turn::{AgentClient, Reply, Turn, TurnEnd};
use crate::model::{Client, FaultKind};
use crate::system::{Launcher, TempRoot};
use crate::workspace::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Executor {
    Client(Client),
    Command { name: String, script: String },
}

impl Executor {
    pub fn command(script: &str) -> Self {
        Self::Command { name: "command".into(), script: script.to_owned() }
    }

    pub fn is_agent(&self) -> bool {
        matches!(self, Self::Client(_))
    }

    /// The name under which the executor is recorded.
    pub fn name(&self) -> &str {
        match self {
            Self::Client(client) => client.as_str(),
            Self::Command { name, .. } => name,
        }
    }

    pub fn reports_cost(&self) -> bool {
        *self == Self::Client(Client::Claude)
    }

    pub fn check_installed(&self) -> Result<()> {
        let Self::Client(client) = self else { return Ok(()) };
        let package = client.package();
        let why =
            format!("the executor {client} is not installed: there is no `{client}` on the PATH");
        let fix = format!("install it with `npm install -g {package}`, or choose another executor");
        which::which(client.as_str()).map(drop).map_err(|_| Error::refused(why, fix))
    }

    /// Runs one turn, then kills any processes that the turn left running.
    pub fn run_turn(&self, launcher: &Launcher, turn: &Turn) -> Reply {
        let client: &dyn AgentClient = match self {
            Self::Client(Client::Claude) => &StreamClient::<Claude>::default(),
            Self::Client(Client::Codex) => &StreamClient::<Codex>::default(),
            Self::Command { script, .. } => &CommandClient { script },
        };
        let reply = client.run(&launcher.with_mark(turn.scratch_dir), turn);
        TempRoot::kill_marked(turn.scratch_dir);
        reply.unwrap_or_else(|error| {
            Reply::new(TurnEnd::fault(FaultKind::CannotStart, error.to_string()))
        })
    }
}
