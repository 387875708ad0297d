//! Tries the agents' clients, without asking any model anything.

use std::path::Path;

use super::check::{DoctorCheck, LIMIT, version};
use crate::agent::{Codex, Executor, Fault, Turn, TurnEnd};
use crate::gate::PreflightStatus;
use crate::model::Client;
use crate::policy::clients::KnownClient;
use crate::system::Launcher;

/// Checks the clients that are installed, and the agents that `acp_commands` start.
pub fn examine(launcher: &Launcher, scratch: &Path, acp_commands: &[String]) -> Vec<DoctorCheck> {
    let mut checks = Vec::new();
    for &client in Client::ALL {
        let (name, executor) = (client.as_str(), Executor::Client(client));
        let tried = |version: &String| {
            match client {
                Client::Codex => try_codex_sandbox(launcher, scratch),
                _ if executor.speaks_acp() => open_session(launcher, scratch, &executor),
                _ => Ok(()),
            }
            .map_err(|why| format!("{version}, but {why}"))
        };
        // A client that is installed need not be one that the user wants, so it only gets a warning.
        let warning = |detail| DoctorCheck::new(name, PreflightStatus::Warn, detail);
        checks.extend(match version(launcher, KnownClient::of(client).program, scratch) {
            Some(Ok(version)) => {
                Some(tried(&version).map_or_else(warning, |()| DoctorCheck::of(name, Ok(version))))
            }
            None if executor.speaks_acp() => None,
            None => Some(warning("not on the PATH, so it cannot be an executor".into())),
            Some(Err(why)) if executor.speaks_acp() => Some(warning(why)),
            Some(failure) => Some(DoctorCheck::of(name, failure)),
        });
    }
    checks.extend(acp_commands.iter().map(|script| {
        let opened = open_session(launcher, scratch, &Executor::acp(script));
        DoctorCheck::of("acp", opened.map(|()| "it opens a session".into()))
    }));
    checks
}

fn open_session(launcher: &Launcher, scratch: &Path, executor: &Executor) -> Result<(), String> {
    match executor.run_turn(launcher, &Turn::new("", scratch, &scratch.join("turn"), LIMIT)).answer
    {
        TurnEnd::Fault(fault) => Err(format!("it opens no session ({fault}); {}", fault.fix())),
        _ => Ok(()),
    }
}

fn try_codex_sandbox(launcher: &Launcher, scratch: &Path) -> Result<(), String> {
    let describe =
        |fault: Fault| format!("its sandbox cannot start ({}); {}", fault.detail, fault.fix());
    Codex::sandbox_fault(launcher, scratch).map(describe).map_or(Ok(()), Err)
}
