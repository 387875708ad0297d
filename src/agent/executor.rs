//! One turn of a worker: an agent's client, or any command.

use std::fs::File;

use super::client::{Claude, Codex, converse};
use super::command::run_command;
use super::turn::{Reply, Turn, TurnEnd};
use crate::model::{Client, FaultKind};
use crate::system::TempRoot;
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

    /// As records hold it.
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
        which::which(client.as_str()).map(drop).map_err(|_| {
            Error::refused(
                format!(
                    "the executor {client} is not installed: there is no `{client}` on the PATH"
                ),
                format!("install it with `npm install -g {package}`, or choose another executor"),
            )
        })
    }

    pub fn take(&self, turn: &Turn, log: Option<File>) -> Reply {
        let reply = match self {
            Self::Client(client @ Client::Claude) => converse::<Claude>(*client, turn, log),
            Self::Client(client @ Client::Codex) => converse::<Codex>(*client, turn, log),
            Self::Command { script, .. } => run_command(script, turn, log),
        };
        TempRoot::sweep(turn.scratch_dir);
        reply.unwrap_or_else(|error| {
            Reply::new(TurnEnd::fault(FaultKind::CannotStart, error.to_string()))
        })
    }
}
