//! One executor call: its inputs, and how it ends.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use jiff::Timestamp;
use serde_json::Value;

use crate::checkout::SetupError;
use crate::model::{Dollars, FaultKind, Reasoning, Sandbox, Usage, text};
use crate::system::Launcher;
use crate::system::process::ProcessSpec;
use crate::workspace::{Error, ErrorKind};

/// An agent gives up by starting a line of its last message with this marker.
pub const GIVE_UP: &str = "GIVE UP:";

pub const OUT_OF_CONTEXT: &str = "it ran out of room in its context";
pub const REFUSED: &str = "its model refused the request";
/// How long a client may retry by itself once it has done some work. Some would go on forever. A
/// turn that has done no work yet is ended without this wait.
pub const MAX_OUTAGE: Duration = Duration::from_secs(300);
const MARKUP: [char; 3] = ['*', ' ', '`'];
/// The most of a reason for giving up that is kept. It goes in the graph file.
const MAX_REASON_CHARS: usize = 20_000;

pub struct Turn<'a> {
    pub prompt: &'a str,
    pub folder: &'a Path,
    /// The user's own workdir, if the turn is part of a job there.
    pub project: Option<&'a Path>,
    pub env: &'a [(&'a str, OsString)],
    /// A path in the temp root. It marks the turn's processes, so leftovers can be killed.
    pub scratch_dir: &'a Path,
    pub limit: Duration,
    pub model: Option<&'a str>,
    pub reasoning: Option<Reasoning>,
    pub sandbox: Sandbox,
    /// Shell commands that an agent may run without its client asking for permission.
    pub commands: &'a [String],
    /// Whether it may also run `topo note` and `topo ask`.
    pub can_speak: bool,
    /// Extra permission rules for Claude Code.
    pub tools: &'a [String],
    pub web: bool,
    pub resume: Option<&'a str>,
    pub budget: Option<Dollars>,
    /// The user's own flags for the client.
    pub flags: &'a [String],
    /// For a structured answer: its JSON schema, and a file that holds the schema.
    pub schema: Option<(&'a Value, &'a Path)>,
    /// Whether a command's stdout is captured as [`Reply::data`].
    pub wants_stdout: bool,
    pub log: Option<&'a File>,
}

impl<'a> Turn<'a> {
    /// A read-only turn that may run no command.
    pub fn new(prompt: &'a str, folder: &'a Path, scratch_dir: &'a Path, limit: Duration) -> Self {
        Self {
            prompt,
            folder,
            project: None,
            env: &[],
            scratch_dir,
            limit,
            model: None,
            reasoning: None,
            sandbox: Sandbox::ReadOnly,
            commands: &[],
            can_speak: false,
            tools: &[],
            web: false,
            resume: None,
            budget: None,
            flags: &[],
            schema: None,
            wants_stdout: false,
            log: None,
        }
    }

    /// Gives `spec` this turn's prompt, environment and log.
    pub(super) fn configure(&self, mut spec: ProcessSpec<'a>) -> ProcessSpec<'a> {
        spec.command.envs(self.env.iter().cloned());
        let log = self.log.and_then(|log| log.try_clone().ok());
        ProcessSpec { log, input: Some(self.prompt), ..spec }
    }
}

/// Runs a turn for one kind of executor.
pub trait AgentClient {
    /// An error means that the executor's process could not be started.
    fn run(&self, launcher: &Launcher, turn: &Turn) -> io::Result<Reply>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    /// The executor says that it is done. Nothing has checked the claim.
    Claim,
    GaveUp(String),
    /// The executor filled its context, reached a limit that the user set on its client, or was
    /// refused by its model. That is the node's doing, so it is no fault.
    CannotGoOn(&'static str),
    TimedOut,
    OverBudget,
    Fault(Fault),
    Interrupted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub detail: String,
    /// Whether the checkout failed, as in `th:setup`. Switching executors would not help.
    pub is_of_checkout: bool,
    /// When a subscription's usage limit ends, if the fault is one and the client has said.
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: TurnEnd,
    pub message: String,
    /// A command's output, of which `message` is the last few lines.
    pub output: String,
    pub usage: Usage,
    pub thread: Option<String>,
    /// The tool calls that the agent's client refused.
    pub denials: Vec<String>,
    /// What the sandbox may have kept the executor from doing, and the setting that allows it.
    pub sandbox_hint: Option<String>,
    /// The structured answer or captured stdout, not yet validated.
    pub data: String,
}

impl TurnEnd {
    pub fn fault(kind: FaultKind, detail: impl AsRef<str>) -> Self {
        Self::Fault(Fault::new(kind, detail))
    }

    pub fn of_message(message: &str) -> Self {
        let mut lines = message.lines().map(|line| line.trim_start_matches(MARKUP));
        let reason = lines.find_map(|line| line.strip_prefix(GIVE_UP));
        reason.map_or(Self::Claim, |why| Self::GaveUp(text::clip(why.trim_matches(MARKUP), 300)))
    }
}

impl Fault {
    pub fn new(kind: FaultKind, detail: impl AsRef<str>) -> Self {
        let detail = text::clip(&text::one_line(detail.as_ref()), 300);
        Self { kind, detail, is_of_checkout: false, resets_at: None }
    }

    /// A usage limit that ends at a Unix time.
    pub fn usage_limit(resets_at: i64) -> Option<Self> {
        let resets_at = Timestamp::from_second(resets_at).ok()?;
        let detail = format!("its usage limit lasts until {resets_at}");
        Some(Self { resets_at: Some(resets_at), ..Self::new(FaultKind::RateLimit, detail) })
    }

    fn of_checkout(kind: FaultKind, detail: impl AsRef<str>) -> Self {
        Self { is_of_checkout: true, ..Self::new(kind, detail) }
    }

    /// The reason to report once retries of this fault have stopped.
    pub fn why_stopped(&self, executor: &str) -> String {
        match self.is_of_checkout {
            true => format!("no checkout can be prepared ({})", self.detail),
            false => format!("the executor {executor} is unavailable ({self})"),
        }
    }

    pub fn fix(&self) -> &'static str {
        match self.kind {
            FaultKind::CannotStart if self.is_of_checkout => {
                "check the repository and the temporary directory"
            }
            FaultKind::CannotStart => "install what is missing, or put it on the PATH",
            FaultKind::Setup => "fix th:setup with `topo config setup 'COMMAND'`",
            FaultKind::Auth => "log the client in, or give it a key that works",
            FaultKind::Rejected => "check the model's name, and the account",
            FaultKind::RateLimit if self.resets_at.is_some() => "wait for that, or allow more time",
            FaultKind::RateLimit | FaultKind::Outage => "wait for the service",
            FaultKind::Unreachable => "check the network, and the client's server address",
            FaultKind::Malformed => {
                "see what it printed in its log; `topo schema` has what it should"
            }
            FaultKind::Protocol => "check that the command starts an ACP agent, and see its log",
            FaultKind::Sandbox => {
                "allow user namespaces, which containers and Ubuntu's AppArmor may deny"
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
        let (message, output, usage, thread, denials, data) = Default::default();
        Self { answer, message, output, usage, thread, denials, sandbox_hint: None, data }
    }

    /// All that the executor said about giving up: an agent's message from its marker on, or a
    /// command's output.
    pub fn reason_for_giving_up(&self) -> String {
        let reason = self.message.split_once(GIVE_UP).filter(|_| self.output.is_empty());
        let reason = reason.map_or(&*self.output, |(_, rest)| rest);
        text::clip(text::printable(reason).trim_start_matches(MARKUP).trim(), MAX_REASON_CHARS)
    }
}

impl From<Error> for TurnEnd {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::Interrupted => Self::Interrupted,
            _ => Self::Fault(Fault::of_checkout(FaultKind::CannotStart, error.message)),
        }
    }
}

impl From<SetupError> for TurnEnd {
    fn from(error: SetupError) -> Self {
        match error {
            SetupError::Interrupted => Self::Interrupted,
            SetupError::Failed { why, .. } => {
                Self::Fault(Fault::of_checkout(FaultKind::Setup, format!("th:setup: {why}")))
            }
            SetupError::Checkout(error) => error.into(),
        }
    }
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
