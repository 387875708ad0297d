use clap::Args;
use serde_json::json;

use crate::cli::output::{self, BAD, DOUBT, GOOD, Line};
use crate::cli::{Exit, GlobalArgs, context, values};
use crate::gate::PreflightStatus;
use crate::interop::doctor::{self, DoctorCheck};
use crate::workspace::Result;

/// Try this install: a self-test, git, the shell, the executors, the gates, the hooks and the skills
#[derive(Args)]
#[command(
    after_help = "It asks no model anything. Before any work, it runs th:verify in a copy of the project. \
It exits 1 if a check fails; a warning is no failure."
)]
pub struct DoctorArgs {
    /// Also try the ACP agent that this shell command starts. May be repeated
    #[arg(long, value_name = "COMMAND", value_parser = values::command)]
    acp: Vec<String>,
}

pub(super) fn run(args: DoctorArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = match global.workspace() {
        Err(error) if global.file.is_some() || global.branch.is_some() => return Err(error),
        found => found.ok(),
    };
    let checks = doctor::examine(&context(), workspace.as_ref(), &args.acp)?;
    let ok = checks.iter().all(|check| check.result != PreflightStatus::Fail);
    global.print_with(json!({ "ok": ok, "checks": checks }), || checks.iter().for_each(print));
    Ok(Exit::fine_if(ok))
}

fn print(DoctorCheck { name, result, detail }: &DoctorCheck) {
    let (style, word) = match result {
        PreflightStatus::Ok => (GOOD, "ok  "),
        PreflightStatus::Warn => (DOUBT, "warn"),
        PreflightStatus::Fail => (BAD, "FAIL"),
    };
    output::say(Line::new(style, word).plain(format!("  {name:<10} {detail}")));
}
