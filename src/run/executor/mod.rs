//! One turn of a worker: an agent's client, or any command.

pub(super) mod claude;
pub(super) mod codex;
pub(super) mod events;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::model::{Client, Dollars, FaultKind, Reasoning, Sandbox, Usage, text};
use crate::system::process::{self, ProcessEnd, ProcessOutput, Signal, Supervision};
use crate::system::{TempRoot, git, paths};
use crate::workspace::{Error, Result, last_lines};

/// An agent gives up by starting a line of its last message with this.
pub const GIVE_UP: &str = "GIVE UP:";
const MOST_DATA_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Executor {
    Client(Client),
    Command { name: String, script: String },
}

pub struct Turn<'a> {
    pub prompt: &'a str,
    pub folder: &'a Path,
    pub env: &'a [(&'a str, OsString)],
    /// A path in a [`TempRoot`]. Whatever the turn leaves running is found by it, and ended.
    pub scratch_dir: &'a Path,
    pub limit: Duration,
    pub model: Option<&'a str>,
    pub reasoning: Option<Reasoning>,
    pub sandbox: Sandbox,
    /// Shell commands that an agent may run though its client would otherwise ask first.
    pub commands: &'a [String],
    /// More of Claude Code's permission rules.
    pub tools: &'a [String],
    pub web: bool,
    pub resume: Option<&'a str>,
    pub budget: Option<Dollars>,
    /// The user's own flags for the client.
    pub flags: &'a [String],
    /// If the turn is for data: what shape it should have, and a file that holds the same.
    pub schema: Option<(&'a Value, &'a Path)>,
    /// A command's stdout is kept apart, as its data.
    pub wants_stdout: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    /// It says that it is done. That is all that this means.
    Claim,
    GaveUp(String),
    /// It reached a limit that the user gave its client.
    RanOut(&'static str),
    TimedOut,
    OverBudget,
    Fault(Fault),
    Interrupted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub detail: String,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: TurnEnd,
    pub message: String,
    pub usage: Usage,
    pub thread: Option<String>,
    /// What the agent tried to do, and its client would not let it.
    pub denials: Vec<String>,
    /// What it gave for data. It may be anything.
    pub data: String,
}

/// How one client is called, and what its events mean.
pub(super) trait ClientProtocol: Default {
    /// What makes it stop, clean up, and say what it has spent.
    const STOP: Signal;

    fn args(turn: &Turn) -> Vec<String>;
    fn env(turn: &Turn) -> std::io::Result<Vec<(&'static str, OsString)>>;
    /// A fault that is returned ends the turn: the client would only go on retrying.
    fn hear(&mut self, event: &Value) -> Option<Fault>;
    /// `exited_well` is false for a client that was stopped.
    fn reply(self, turn: &Turn, exited_well: bool) -> Option<Reply>;
}

impl TurnEnd {
    pub fn fault(kind: FaultKind, detail: impl AsRef<str>) -> Self {
        Self::Fault(Fault::new(kind, detail))
    }

    fn of_message(message: &str) -> Self {
        let reason = message
            .lines()
            .find_map(|line| line.trim_start_matches(['*', ' ', '`']).strip_prefix(GIVE_UP));
        reason.map_or(Self::Claim, |reason| {
            Self::GaveUp(text::clip(reason.trim_matches(['*', ' ', '`']), 300))
        })
    }
}

impl Fault {
    pub fn new(kind: FaultKind, detail: impl AsRef<str>) -> Self {
        Self { kind, detail: text::clip(&text::one_line(detail.as_ref()), 300) }
    }

    pub fn fix(&self) -> &'static str {
        match self.kind {
            FaultKind::CannotStart => "install what is missing, or put it on the PATH",
            FaultKind::Setup => "mend th:setup with `topo config setup 'COMMAND'`",
            FaultKind::Auth => "log the client in, or give it a key that works",
            FaultKind::Rejected => "check the model's name, and the account",
            FaultKind::RateLimit | FaultKind::Outage => "wait for the service",
            FaultKind::Unreachable => "check the network, and the client's server address",
            FaultKind::Malformed => {
                "see what it printed in its log; `topo schema` has what it should"
            }
            FaultKind::Crash => "try the client by hand, with any flags that you gave it",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

impl Reply {
    pub fn new(answer: TurnEnd) -> Self {
        Self {
            answer,
            message: String::new(),
            usage: Usage::default(),
            thread: None,
            denials: Vec::new(),
            data: String::new(),
        }
    }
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
        paths::which(client.as_str()).map(drop).ok_or_else(|| {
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
            Self::Client(client @ Client::Claude) => converse::<claude::Claude>(*client, turn, log),
            Self::Client(client @ Client::Codex) => converse::<codex::Codex>(*client, turn, log),
            Self::Command { script, .. } => run_command(script, turn, log),
        };
        TempRoot::sweep(turn.scratch_dir);
        reply.unwrap_or_else(|error| {
            Reply::new(TurnEnd::fault(FaultKind::CannotStart, error.to_string()))
        })
    }
}

fn prepare(mut command: Command, turn: &Turn) -> Command {
    git::forget_repository(&mut command);
    process::mark(&mut command, turn.scratch_dir);
    command.envs(turn.env.iter().cloned());
    command
}

fn run_command(script: &str, turn: &Turn, log: Option<File>) -> std::io::Result<Reply> {
    let mut command = prepare(process::script(script, turn.folder), turn);
    command.envs(turn.model.map(|model| ("TOPO_MODEL", model)));
    command.envs(turn.schema.map(|(_, file)| ("TOPO_SCHEMA", file)));
    let mut data = Vec::new();
    let mut listen = |bytes: &[u8]| {
        data.extend(bytes.iter().take(MOST_DATA_BYTES - data.len()));
        ControlFlow::Continue(())
    };
    let listener = turn.wants_stdout.then_some(&mut listen as process::Listener);
    let supervision =
        Supervision { log, input: Some(turn.prompt), listener, ..Supervision::within(turn.limit) };
    let ProcessOutput { ending, tail, .. } = supervision.run(command)?;
    let message = last_lines(&tail, turn.folder);
    let last_line = message.lines().last().map(|line| format!(": {line}")).unwrap_or_default();
    let answer = match ending {
        ProcessEnd::Exited(0) => TurnEnd::Claim,
        ProcessEnd::Exited(code @ (126 | 127)) => {
            TurnEnd::fault(FaultKind::CannotStart, format!("exit {code}{last_line}"))
        }
        ProcessEnd::Exited(code) => TurnEnd::GaveUp(format!("exit {code}{last_line}")),
        ProcessEnd::Signalled(signal) => TurnEnd::GaveUp(format!("killed by signal {signal}")),
        ProcessEnd::TimedOut => TurnEnd::TimedOut,
        ProcessEnd::Interrupted => TurnEnd::Interrupted,
    };
    Ok(Reply { message, data: String::from_utf8_lossy(&data).into_owned(), ..Reply::new(answer) })
}

fn converse<D: ClientProtocol>(
    client: Client,
    turn: &Turn,
    log: Option<File>,
) -> std::io::Result<Reply> {
    let program = paths::which(client.as_str()).unwrap_or_else(|| client.as_str().into());
    let mut command = prepare(process::program(&program, turn.folder), turn);
    command.args(D::args(turn)).envs(D::env(turn)?);

    let (mut dialect, mut events, mut hopeless) =
        (D::default(), events::JsonLines::default(), None);
    let mut listener = |bytes: &[u8]| {
        events.push(bytes, |event| hopeless = hopeless.take().or(dialect.hear(event)));
        if hopeless.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let supervision = Supervision {
        log,
        input: Some(turn.prompt),
        listener: Some(&mut listener),
        stop_with: Some(D::STOP),
        ..Supervision::within(turn.limit)
    };
    let ProcessOutput { ending, tail, .. } = supervision.run(command)?;
    events.push(b"\n", |event| drop(dialect.hear(event)));

    let reply = dialect.reply(turn, ending == ProcessEnd::Exited(0)).unwrap_or_else(|| {
        let lines =
            || tail.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('{'));
        let said =
            lines().find(|line| line.to_lowercase().contains("error")).or(lines().next_back());
        let (kind, how) = match ending {
            ProcessEnd::Exited(code @ (126 | 127)) => {
                (FaultKind::CannotStart, format!("exited {code}"))
            }
            ProcessEnd::Exited(code) => (FaultKind::Crash, format!("exited {code}")),
            _ => (FaultKind::Crash, "was killed".into()),
        };
        Reply::new(TurnEnd::fault(
            kind,
            format!("{client} {how} with no result: {}", said.unwrap_or("it said nothing")),
        ))
    });
    let answer = match (ending, hopeless) {
        (ProcessEnd::Interrupted, _) => TurnEnd::Interrupted,
        (_, Some(fault)) => TurnEnd::Fault(fault),
        (ProcessEnd::TimedOut, _) => TurnEnd::TimedOut,
        _ => reply.answer,
    };
    Ok(Reply { answer, ..reply })
}

/// The text at `pointer` in an event, or none.
fn text_at<'a>(event: &'a Value, pointer: &str) -> &'a str {
    event.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_marker_gives_up() {
        let gave_up = TurnEnd::GaveUp("no such API".into());
        assert_eq!(TurnEnd::of_message("I looked.\nGIVE UP: no such API"), gave_up);
        assert_eq!(TurnEnd::of_message("**GIVE UP:** no such API"), gave_up);
        assert_eq!(TurnEnd::of_message("Done, so I did not write GIVE UP: here."), TurnEnd::Claim);
    }
}
