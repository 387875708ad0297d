//! One check's result, and running a program for it.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::gate::PreflightStatus;
use crate::model::text;
use crate::system::Launcher;
use crate::system::process::{ProcessEnd, ProcessSpec};
use crate::workspace::last_lines;

pub const LIMIT: Duration = Duration::from_secs(60);

#[derive(Serialize)]
pub struct DoctorCheck {
    pub name: String,
    pub result: PreflightStatus,
    pub detail: String,
}

impl DoctorCheck {
    pub(super) fn new(
        name: impl Into<String>,
        result: PreflightStatus,
        detail: impl Into<String>,
    ) -> Self {
        Self { name: name.into(), result, detail: detail.into() }
    }

    pub(super) fn of(name: &str, outcome: Result<String, String>) -> Self {
        let result = if outcome.is_ok() { PreflightStatus::Ok } else { PreflightStatus::Fail };
        Self::new(name, result, outcome.unwrap_or_else(|why| why))
    }
}

/// Runs `spec` and expects exit `code`. Returns its last line of output, or what went wrong.
pub fn exits(launcher: &Launcher, spec: ProcessSpec, code: i32) -> Result<String, String> {
    let ran = launcher.run(spec).map_err(|error| format!("it cannot start: {error}"))?;
    let tail = last_lines(&ran.tail, Path::new("/"));
    match ran.ending {
        ProcessEnd::Exited(got) if got == code => Ok(tail.lines().last().unwrap_or("").into()),
        ProcessEnd::Exited(got) => {
            Err(format!("exit {got}, not {code}: {}", text::one_line(&tail)))
        }
        ProcessEnd::Signalled(signal) => Err(format!("signal {signal} killed it")),
        ProcessEnd::TimedOut | ProcessEnd::Interrupted => Err("it did not finish".into()),
    }
}

pub fn version(launcher: &Launcher, name: &str, folder: &Path) -> Option<Result<String, String>> {
    let mut spec = ProcessSpec::program(&which::which(name).ok()?, folder, LIMIT);
    spec.command.arg("--version");
    Some(exits(launcher, spec, 0))
}
