//! Runs a turn of any agent that speaks the Agent Client Protocol.

mod conversation;
mod permission;
mod transcript;
mod wire;

use std::io;

pub use conversation::Conversation;

use super::turn::{AgentClient, Reply, Turn};
use crate::policy::clients::AcpStart;
use crate::system::Launcher;
use crate::system::process::{ProcessOutput, ProcessSpec};

pub enum AcpClient<'a> {
    Known { program: &'a str, start: &'a AcpStart },
    Command { script: &'a str },
}

impl AgentClient for AcpClient<'_> {
    fn run(&self, launcher: &Launcher, turn: &Turn) -> io::Result<Reply> {
        let (name, spec, model_to_choose) = match *self {
            Self::Known { program, start } => {
                let path = which::which(program).unwrap_or_else(|_| program.into());
                let mut spec = ProcessSpec::program(&path, turn.folder, turn.limit);
                let model =
                    start.model_flag.zip(turn.model).map(|(flag, it)| format!("{flag}={it}"));
                spec.command.args(start.args).args(model).args(turn.flags);
                spec.command.envs(start.env.iter().copied());
                (program, spec, turn.model.filter(|_| start.model_flag.is_none()))
            }
            Self::Command { script } => {
                ("the agent", ProcessSpec::script(script, turn.folder, turn.limit), turn.model)
            }
        };
        let mut conversation = Conversation::new(turn, model_to_choose);
        let spec = ProcessSpec { dialogue: Some(&mut conversation), ..turn.configure(spec) };
        let ProcessOutput { ending, tail, sandbox_hint, .. } = launcher.run(spec)?;
        Ok(Reply { sandbox_hint, ..conversation.into_reply(name, &ending, &tail) })
    }
}
