//! Runs a shell command as an executor.

use std::fs::File;
use std::ops::ControlFlow;

use super::turn::{Reply, Turn, TurnEnd, prepare};
use crate::model::FaultKind;
use crate::system::process::{self, ProcessEnd, ProcessOutput, Supervision};
use crate::workspace::last_lines;

const MOST_DATA_BYTES: usize = 4 << 20;

pub fn run_command(script: &str, turn: &Turn, log: Option<File>) -> std::io::Result<Reply> {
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
