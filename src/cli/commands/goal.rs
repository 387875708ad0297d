use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::system::paths::friendly;
use crate::workspace::{Result, measure_goal};

/// Check that the goal fits its budget
#[derive(Args)]
pub struct GoalArgs {
    /// The goal [default: the workspace's GOAL.md]
    #[arg(value_name = "FILE")]
    goal: Option<PathBuf>,
    /// The budget, in Unicode characters [default: th:goal-budget, else 4000]
    max: Option<u32>,
}

pub(super) fn run(args: GoalArgs, global: &GlobalArgs) -> Result<Exit> {
    let length = measure_goal(global.workspace(), args.goal.as_deref(), args.max)?;
    let file =
        args.goal.map_or_else(|| friendly(&length.file), |typed| typed.display().to_string());
    let (chars, max) = (length.chars, length.max);
    let over = chars.saturating_sub(max);
    let report = json!({ "ok": over == 0, "file": file, "chars": chars, "max": max, "over": over });
    global.print_with(report, || match over {
        0 => output::say(format!("OK: {file} {chars}/{max} chars")),
        _ => output::note(format!("OVER: {file} {chars}/{max} chars (over by {over})")),
    });
    Ok(Exit::fine_if(over == 0))
}
