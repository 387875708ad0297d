use clap::Args;
use serde_json::json;

use crate::cli::display::{self, ResultStream};
use crate::cli::gates::GateArgs;
use crate::cli::output::{self, BAD, DOUBT, GOOD, Line, say};
use crate::cli::{Exit, GlobalArgs};
use crate::gate::{self, FailureReason, PreflightResult, PreflightStatus};
use crate::model::{Colour, text};
use crate::workspace::Result;

/// Run the gate of each unstarted node, to see that it can tell done from not begun
#[derive(Args)]
pub struct PreflightArgs {
    /// Only these nodes
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    gates: GateArgs,
}

pub(super) fn run(args: PreflightArgs, global: &GlobalArgs) -> Result<Exit> {
    let (workspace, ids) = (global.workspace()?, super::ids(&args.ids)?);
    let results = args.gates.run(&workspace, ResultStream::Stderr, |workspace, settings| {
        gate::preflight(workspace, &ids, settings)
    })?;
    let failure = results.iter().find(|result| result.status == PreflightStatus::Fail);

    let describe = |result: &PreflightResult| {
        json!({
            "id": result.id, "result": result.status, "colour": result.colour(),
            "expected": result.expected, "run": result.run.report(),
        })
    };
    if global.json {
        let results: Vec<_> = results.iter().map(describe).collect();
        output::json(&json!({ "ok": failure.is_none(), "results": results }));
    } else {
        print(&results);
    }
    if let Some(result) = failure {
        display::print_tail(&result.run.report());
        output::hint(result.fix());
    }
    Ok(Exit::fine_if(failure.is_none()))
}

fn print(results: &[PreflightResult]) {
    if results.is_empty() {
        say("no unstarted node has a gate to try");
    }
    let (fine, mut wrong): (Vec<_>, Vec<_>) =
        results.iter().partition(|result| result.status == PreflightStatus::Ok);
    for colour in [Colour::Red, Colour::Green] {
        let alike = fine.iter().filter(|result| result.colour() == colour);
        let ids: Vec<_> = alike.map(|result| &result.id).collect();
        if !ids.is_empty() {
            let list = format!("    {} {colour}: {}", ids.len(), text::some(&ids));
            say(Line::new(GOOD, "ok").plain(list));
        }
    }
    wrong.sort_by_key(|result| result.status != PreflightStatus::Fail);
    for result in wrong.iter().take(display::MAX_LINES) {
        let (style, word, note) = match (result.status, result.unblocked) {
            (PreflightStatus::Fail, _) => (BAD, "FAIL", ""),
            (_, true) => (DOUBT, "warn", ", though it was once as expected"),
            (_, false) => (DOUBT, "warn", ", though its dependencies may yet change that"),
        };
        let what = result.problem();
        say(Line::new(style, word).plain(format!("  {}: {what}{note}", result.id)));
    }
    if wrong.len() > display::MAX_LINES {
        say(format!("and {} more", wrong.len() - display::MAX_LINES));
    }
    let never_ran = results.iter().filter(|result| result.unblocked).filter_map(|result| {
        let reason = result.red.as_ref()?;
        matches!(reason, FailureReason::Exit(126 | 127) | FailureReason::Timeout(_))
            .then(|| format!("{}: {reason}", result.id))
    });
    let never_ran = text::some(never_ran);
    if !never_ran.is_empty() {
        output::warn(format!("red, but perhaps for the wrong reason: {never_ran}"));
    }
}
