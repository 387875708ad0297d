//! An executor: an agent's client or a shell command.

use super::acp::AcpClient;
use super::client::{Claude, Codex, StreamClient};
use super::command::CommandClient;
use super::turn::{AgentClient, Reply, Turn, TurnEnd};
use crate::model::{Client, FaultKind};
use crate::policy::clients::KnownClient;
use crate::system::sandbox::Grant;
use crate::system::{Launcher, TempRoot, paths};
use crate::workspace::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Executor {
    Client(Client),
    /// A shell command that starts an agent of the Agent Client Protocol.
    Acp {
        name: String,
        script: String,
    },
    Command {
        name: String,
        script: String,
    },
}

impl Executor {
    pub fn command(script: &str) -> Self {
        Self::Command { name: "command".into(), script: script.to_owned() }
    }

    pub fn acp(script: &str) -> Self {
        Self::Acp { name: "acp".into(), script: script.to_owned() }
    }

    pub fn is_agent(&self) -> bool {
        !matches!(self, Self::Command { .. })
    }

    /// The name under which the executor is recorded.
    pub fn name(&self) -> &str {
        match self {
            Self::Client(client) => client.as_str(),
            Self::Acp { name, .. } | Self::Command { name, .. } => name,
        }
    }

    pub fn script(&self) -> Option<&str> {
        match self {
            Self::Client(_) => None,
            Self::Acp { script, .. } | Self::Command { script, .. } => Some(script),
        }
    }

    /// The client that the executor is, or that its command starts.
    pub fn known(&self) -> Option<&'static KnownClient> {
        match self {
            Self::Client(client) => Some(KnownClient::of(*client)),
            Self::Acp { script, .. } | Self::Command { script, .. } => {
                KnownClient::started_by(script)
            }
        }
    }

    pub fn speaks_acp(&self) -> bool {
        self.acp_client().is_some()
    }

    /// Whether a read-only turn is certain to write nothing. Many ACP agents write unasked.
    pub fn can_be_read_only(&self) -> bool {
        match self.acp_client() {
            Some(AcpClient::Known { start, .. }) => start.asks_first,
            Some(AcpClient::Command { .. }) => false,
            None => self.is_agent(),
        }
    }

    pub fn reports_cost(&self) -> bool {
        self.is_agent() && self.known().is_some_and(|known| known.reports_cost)
    }

    pub fn check_installed(&self) -> Result<()> {
        let Self::Client(client) = self else { return Ok(()) };
        let KnownClient { program, npm_package, .. } = KnownClient::of(*client);
        let why =
            format!("the executor {client} is not installed: there is no `{program}` on the PATH");
        let how =
            npm_package.map_or("its own installer".into(), |it| format!("`npm install -g {it}`"));
        let fix = format!("install it with {how}, or choose another executor");
        which::which(program).map(drop).map_err(|_| Error::refused(why, fix))
    }

    /// Runs one turn, then kills any processes that the turn left running.
    pub fn run_turn(&self, launcher: &Launcher, turn: &Turn) -> Reply {
        let acp = self.acp_client();
        let client: &dyn AgentClient = match (self, &acp) {
            (_, Some(acp)) => acp,
            (Self::Command { script, .. }, _) => &CommandClient { script },
            (Self::Client(Client::Codex), _) => &StreamClient::<Codex>::default(),
            _ => &StreamClient::<Claude>::default(),
        };
        let reply = client
            .run(&launcher.with_mark(turn.scratch_dir).with_grant(self.grant(launcher)), turn);
        TempRoot::kill_marked(turn.scratch_dir);
        reply.unwrap_or_else(|error| {
            Reply::new(TurnEnd::fault(FaultKind::CannotStart, error.to_string()))
        })
    }

    /// What a turn needs in a sandbox: the network, and its own client's login and sessions.
    fn grant(&self, launcher: &Launcher) -> Grant {
        let known = self.known().filter(|_| launcher.is_sandboxed());
        let expand =
            |texts: &[&str]| Vec::from_iter(texts.iter().filter_map(|it| launcher.expand(it)));
        let (writable, readable) =
            known.map(|it| (expand(it.state), expand(it.settings))).unwrap_or_default();
        // A client could not make its folder from inside, and says so itself if this fails too.
        writable.iter().for_each(|folder| drop(paths::create_private_folder(folder)));
        Grant { can_download: true, writable, readable }
    }

    fn acp_client(&self) -> Option<AcpClient<'_>> {
        match self {
            Self::Client(client) => {
                let KnownClient { program, acp, .. } = KnownClient::of(*client);
                Some(AcpClient::Known { program, start: acp.as_ref()? })
            }
            Self::Acp { script, .. } => Some(AcpClient::Command { script }),
            Self::Command { .. } => None,
        }
    }
}
