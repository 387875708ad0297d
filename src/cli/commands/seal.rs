use clap::Args;
use serde_json::json;

use crate::cli::gates::{self, GateOptions, Verdicts};
use crate::cli::output::{self, BAD, GOOD, Line, PLAIN, say};
use crate::cli::{Exit, Global};
use crate::model::text;
use crate::workspace::{Cause, Result, Sealing};

/// Run every gate afresh, then the gate of the whole, and record that the job is complete
#[derive(Args)]
pub struct Seal {
    /// For CI: write nothing, and believe no receipt but those of once and human nodes
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    gates: GateOptions,
}

impl Seal {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let sealing = self.gates.run(Verdicts::data_unless(global.json), |running| {
            workspace.seal(self.check, running)
        })?;
        let obstacle = sealing.obstacle();
        if global.json {
            print_json(&sealing, obstacle.as_ref().map(|(why, _)| why.as_str()));
        } else {
            print(&sealing);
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
                        text::plural(sealing.done, "node"),
                        text::clip(sealing.key.as_deref().unwrap_or_default(), 19)
                    ),
                ),
            });
        }
        if let Some((_, fix)) = obstacle.filter(|_| !gates::advise(&sealing.verdicts)) {
            output::hint(fix);
        }
        Ok(Exit::fine_if(sealing.key.is_some()))
    }
}

fn print(sealing: &Sealing) {
    if let Some(run) = &sealing.whole {
        let cause = Cause::of_run(run);
        say(cause
            .as_ref()
            .map_or(Line::new(GOOD, "pass"), |_| Line::new(BAD, "FAIL"))
            .and(PLAIN, "  th:verify"));
        cause.inspect(|_| gates::show_tail(run));
    }
    // These two are what a reader has to take on trust, so they are never shortened.
    for (name, ids) in [("believed", &sealing.believed), ("killed", &sealing.killed)] {
        if !ids.is_empty() {
            say(format!("{name}: {}", text::join(ids, ", ")));
        }
    }
    if !sealing.changed.is_empty() {
        say(format!("while it ran: {}", text::some(&sealing.changed)));
    }
}

fn print_json(sealing: &Sealing, why: Option<&str>) {
    let whole = |run| json!({ "ok": Cause::of_run(run).is_none(), "run": gates::run_json(run) });
    let unfinished = |(id, state): &(_, _)| json!({ "id": id, "state": state });
    output::json(&json!({
        "ok": sealing.key.is_some(),
        "key": sealing.key,
        "why": why,
        "results": gates::verdicts_json(&sealing.verdicts),
        "whole": sealing.whole.as_ref().map(whole),
        "unfinished": sealing.unfinished.iter().map(unfinished).collect::<Vec<_>>(),
        "believed": sealing.believed,
        "killed": sealing.killed,
    "unserved": sealing.unserved,
        "changed": sealing.changed.iter().filter_map(|change| change.file()).collect::<Vec<_>>(),
    }));
}
