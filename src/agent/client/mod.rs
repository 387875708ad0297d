//! Runs an agent's command-line client and turns its output into a reply.

mod claude;
mod claude_settings;
mod codex;
mod codex_session;
pub mod failure;
mod json_lines;

use std::ffi::OsString;
use std::io;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use rustix::process::Signal;
use serde_json::Value;

pub use claude::Claude;
pub use codex::Codex;
pub use json_lines::JsonLines;

use super::turn::{AgentClient, Fault, Reply, Turn, TurnEnd};
use crate::model::Client;
use crate::system::Launcher;
use crate::system::process::{ProcessEnd, ProcessOutput, ProcessSpec};

/// The command line and event format of one client.
pub trait ClientProtocol: Default {
    const CLIENT: Client;
    /// The signal that makes the client stop, clean up and report its cost.
    const STOP: Signal;

    /// What would keep the client from doing any work, and can be found out without a model.
    fn obstacle(_: &Launcher, _: &Turn) -> Option<Fault> {
        None
    }

    fn args(launcher: &Launcher, turn: &Turn) -> Vec<String>;
    fn env(turn: &Turn) -> io::Result<Vec<(&'static str, OsString)>>;
    /// Reads one event. Returning a fault ends the turn, for when the client would keep retrying.
    fn on_event(&mut self, event: &Value) -> Option<Fault>;
    /// Builds the reply, if there is a result. `exited_well` is false if the client was stopped.
    fn reply(self, turn: &Turn, exited_well: bool) -> Option<Reply>;
}

/// A client that reads its prompt from stdin, and prints a stream of JSON events.
#[derive(Default)]
pub struct StreamClient<P>(PhantomData<P>);

impl<P: ClientProtocol> AgentClient for StreamClient<P> {
    fn run(&self, launcher: &Launcher, turn: &Turn) -> io::Result<Reply> {
        if let Some(fault) = P::obstacle(launcher, turn) {
            return Ok(Reply::new(TurnEnd::Fault(fault)));
        }
        let client = P::CLIENT;
        let program = which::which(client.as_str()).unwrap_or_else(|_| client.as_str().into());
        let mut spec = turn.configure(ProcessSpec::program(&program, turn.folder, turn.limit));
        spec.command.args(P::args(launcher, turn)).envs(P::env(turn)?);

        let (mut protocol, mut events, mut fatal) = (P::default(), JsonLines::default(), None);
        let mut listener = |bytes: &[u8]| {
            events.push(bytes, |event| fatal = fatal.take().or(protocol.on_event(event)));
            if fatal.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        spec.listener = Some(&mut listener);
        spec.stop_with = Some(P::STOP);
        let ProcessOutput { ending, tail, sandbox_hint, .. } = launcher.run(spec)?;
        events.push(b"\n", |event| drop(protocol.on_event(event)));

        let reply = protocol.reply(turn, ending == ProcessEnd::Exited(0));
        let reply = reply
            .unwrap_or_else(|| Reply::new(failure::no_result(client.as_str(), &ending, &tail)));
        let answer = match (ending, fatal) {
            (ProcessEnd::Interrupted, _) => TurnEnd::Interrupted,
            (_, Some(fault)) => TurnEnd::Fault(fault),
            (ProcessEnd::TimedOut, _) => TurnEnd::TimedOut,
            _ => reply.answer,
        };
        Ok(Reply { answer, sandbox_hint, ..reply })
    }
}

/// The string at `pointer` in an event, or an empty string.
fn text_at<'a>(event: &'a Value, pointer: &str) -> &'a str {
    event.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
