//! Runs a shell command as an executor.

use std::io;
use std::ops::ControlFlow;

use super::turn::{AgentClient, Reply, Turn, TurnEnd};
use crate::model::FaultKind;
use crate::system::Launcher;
use crate::system::process::{Listener, ProcessEnd, ProcessOutput, ProcessSpec};
use crate::workspace::{last_lines, without_folder};

const MAX_DATA_BYTES: usize = 4 << 20;

pub struct CommandClient<'a> {
    pub script: &'a str,
}

impl AgentClient for CommandClient<'_> {
    fn run(&self, launcher: &Launcher, turn: &Turn) -> io::Result<Reply> {
        let mut data = Vec::new();
        let mut listen = |bytes: &[u8]| {
            data.extend(bytes.iter().take(MAX_DATA_BYTES - data.len()));
            ControlFlow::Continue(())
        };
        let mut spec = turn.configure(ProcessSpec::script(self.script, turn.folder, turn.limit));
        spec.command.envs(turn.schema.map(|(_, file)| ("TOPO_SCHEMA", file)));
        spec.listener = turn.wants_stdout.then_some(&mut listen as Listener);
        let ProcessOutput { ending, tail, sandbox_hint, .. } = launcher.run(spec)?;

        let message = last_lines(&tail, turn.folder);
        let answer = match ending {
            ProcessEnd::Exited(0) => TurnEnd::Claim,
            ProcessEnd::Exited(126 | 127) => {
                TurnEnd::fault(FaultKind::CannotStart, ending.describe(&message))
            }
            ProcessEnd::Exited(_) | ProcessEnd::Signalled(_) => {
                TurnEnd::GaveUp(ending.describe(&message))
            }
            ProcessEnd::TimedOut => TurnEnd::TimedOut,
            ProcessEnd::Interrupted => TurnEnd::Interrupted,
        };
        let data = String::from_utf8_lossy(&data).into_owned();
        Ok(Reply {
            message,
            output: without_folder(&tail, turn.folder),
            data,
            // A command that fails has the hint in its output already.
            sandbox_hint: sandbox_hint.filter(|_| answer == TurnEnd::Claim),
            ..Reply::new(answer)
        })
    }
}
