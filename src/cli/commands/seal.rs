use clap::Args;
use serde_json::json;

use crate::cli::display::{self, ResultStream};
use crate::cli::gates::{self, GateArgs};
use crate::cli::output::{self, BAD, GOOD, Line, PLAIN, say};
use crate::cli::{Exit, GlobalArgs};
use crate::gate::{self, FailureReason, GateResult, SealResult};
use crate::model::text;
use crate::workspace::Result;

/// Run every gate afresh, then the whole gate, and record that the job is complete
#[derive(Args)]
pub struct SealArgs {
    /// For CI: write nothing, and believe no receipt but those of once and human nodes
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    gates: GateArgs,
}

impl SealArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        let seal_result = self.gates.run(
            &workspace,
            ResultStream::for_json(global.json),
            |workspace, settings| gate::seal(workspace, self.check, settings),
        )?;
        let obstacle = seal_result.obstacle();
        if global.json {
            print_json(&seal_result, obstacle.as_ref().map(|(why, _)| why.as_str()));
        } else {
            print(&seal_result);
            let (good, bad) = if self.check {
                ("check passed", "check failed")
            } else {
                ("sealed", "not sealed")
            };
            say(match &obstacle {
                Some((why, _)) => Line::new(BAD, bad).and(PLAIN, format!(": {why}")),
                None => Line::new(GOOD, good).and(
                    PLAIN,
                    format!(
                        ": {} done, {}",
                        text::plural(seal_result.done, "node"),
                        text::clip(seal_result.key.as_deref().unwrap_or_default(), 19)
                    ),
                ),
            });
        }
        if let Some((_, fix)) = obstacle.filter(|_| !gates::advise(&seal_result.results)) {
            output::hint(fix);
        }
        Ok(Exit::fine_if(seal_result.key.is_some()))
    }
}

fn print(seal_result: &SealResult) {
    if let Some(run) = &seal_result.whole {
        let cause = FailureReason::of_run(run);
        say(cause
            .as_ref()
            .map_or(Line::new(GOOD, "pass"), |_| Line::new(BAD, "FAIL"))
            .and(PLAIN, "  th:verify"));
        cause.inspect(|_| display::print_tail(&run.report()));
    }
    // These two are what a reader has to take on trust, so they are never shortened.
    for (name, ids) in [("believed", &seal_result.believed), ("killed", &seal_result.killed)] {
        if !ids.is_empty() {
            say(format!("{name}: {}", text::join(ids, ", ")));
        }
    }
    if !seal_result.changed.is_empty() {
        say(format!("while it ran: {}", text::some(&seal_result.changed)));
    }
}

fn print_json(seal_result: &SealResult, why: Option<&str>) {
    let whole = |run| json!({ "ok": FailureReason::of_run(run).is_none(), "run": run.report() });
    let unfinished = |(id, state): &(_, _)| json!({ "id": id, "state": state });
    output::json(&json!({
        "ok": seal_result.key.is_some(),
        "key": seal_result.key,
        "why": why,
        "results": Vec::from_iter(seal_result.results.iter().map(GateResult::report)),
        "whole": seal_result.whole.as_ref().map(whole),
        "unfinished": seal_result.unfinished.iter().map(unfinished).collect::<Vec<_>>(),
        "believed": seal_result.believed,
        "killed": seal_result.killed,
    "unserved": seal_result.unserved,
        "changed": seal_result.changed.iter().filter_map(|change| change.file()).collect::<Vec<_>>(),
    }));
}
