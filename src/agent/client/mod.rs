//! The agents' command-line clients: how each is called, and what its output means.

mod claude;
mod codex;
mod json_lines;

use std::ffi::OsString;
use std::fs::File;
use std::ops::ControlFlow;

use rustix::process::Signal;
use serde_json::Value;

pub use claude::Claude;
pub use codex::Codex;
pub use json_lines::JsonLines;

use super::turn::{Fault, Reply, Turn, TurnEnd, prepare};
use crate::model::{Client, FaultKind};
use crate::system::process::{self, ProcessEnd, ProcessOutput, Supervision};

/// How one client is called, and what its events mean.
pub trait ClientProtocol: Default {
    /// What makes it stop, clean up, and say what it has spent.
    const STOP: Signal;

    fn args(turn: &Turn) -> Vec<String>;
    fn env(turn: &Turn) -> std::io::Result<Vec<(&'static str, OsString)>>;
    /// A fault that is returned ends the turn: the client would only go on retrying.
    fn hear(&mut self, event: &Value) -> Option<Fault>;
    /// `exited_well` is false for a client that was stopped.
    fn reply(self, turn: &Turn, exited_well: bool) -> Option<Reply>;
}

pub fn converse<D: ClientProtocol>(
    client: Client,
    turn: &Turn,
    log: Option<File>,
) -> std::io::Result<Reply> {
    let program = which::which(client.as_str()).unwrap_or_else(|_| client.as_str().into());
    let mut command = prepare(process::program(&program, turn.folder), turn);
    command.args(D::args(turn)).envs(D::env(turn)?);

    let (mut dialect, mut events, mut hopeless) = (D::default(), JsonLines::default(), None);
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
