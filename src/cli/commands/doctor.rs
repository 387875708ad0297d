use clap::Args;
use serde_json::json;

use crate::cli::output::{self, BAD, DOUBT, GOOD, Line, PLAIN};
use crate::cli::{Exit, Global};
use crate::interop::doctor::{self, Check};
use crate::workspace::{Judgement, Result};

/// Try this install: a self-test, git, the shell, the executors, the hooks and the skills
#[derive(Args)]
#[command(
    after_help = "It asks no model anything. It exits 1 if a check fails; a warning is no failure."
)]
pub struct Doctor;

impl Doctor {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let checks = doctor::examine()?;
        let ok = checks.iter().all(|check| check.result != Judgement::Fail);
        if global.json {
            output::json(&json!({ "ok": ok, "checks": checks }));
        } else {
            checks.iter().for_each(print);
        }
        Ok(Exit::fine_if(ok))
    }
}

fn print(Check { name, result, detail }: &Check) {
    let (style, word) = match result {
        Judgement::Ok => (GOOD, "ok  "),
        Judgement::Warn => (DOUBT, "warn"),
        Judgement::Fail => (BAD, "FAIL"),
    };
    output::say(Line::new(style, word).and(PLAIN, format!("  {name:<10} {detail}")));
}
