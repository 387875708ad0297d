use clap::Args;
use serde_json::json;

use crate::cli::display::{self, ResultStream};
use crate::cli::gates::GateArgs;
use crate::cli::output::{self, BAD, DOUBT, GOOD, Line, PLAIN, say};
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

impl PreflightArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let (workspace, ids) = (global.workspace()?, super::ids(&self.ids)?);
        let findings =
            self.gates.run(&workspace, ResultStream::Stderr, |workspace, settings| {
                gate::preflight(workspace, &ids, settings)
            })?;
        let failure = findings.iter().find(|finding| finding.status == PreflightStatus::Fail);

        if global.json {
            let one = |finding: &PreflightResult| {
                json!({
                    "id": finding.id,
                    "result": finding.status,
                    "colour": finding.colour(),
                    "expected": finding.expected,
                    "run": finding.run.report(),
                })
            };
            output::json(
                &json!({ "ok": failure.is_none(), "results": findings.iter().map(one).collect::<Vec<_>>() }),
            );
        } else {
            print(&findings);
        }
        if let Some(finding) = failure {
            display::print_tail(&finding.run.report());
            output::hint(finding.fix());
        }
        Ok(Exit::fine_if(failure.is_none()))
    }
}

fn print(findings: &[PreflightResult]) {
    if findings.is_empty() {
        say("no unstarted node has a gate to try");
    }
    for colour in [Colour::Red, Colour::Green] {
        let fine: Vec<_> = findings
            .iter()
            .filter(|finding| finding.status == PreflightStatus::Ok && finding.colour() == colour)
            .collect();
        if !fine.is_empty() {
            say(Line::new(GOOD, "ok").and(
                PLAIN,
                format!(
                    "    {} {colour}: {}",
                    fine.len(),
                    text::some(fine.iter().map(|finding| &finding.id))
                ),
            ));
        }
    }
    let mut wrong: Vec<_> =
        findings.iter().filter(|finding| finding.status != PreflightStatus::Ok).collect();
    wrong.sort_by_key(|finding| finding.status != PreflightStatus::Fail);
    for finding in wrong.iter().take(display::MAX_LINES) {
        let (style, word, excuse) = match finding.status {
            PreflightStatus::Ok => continue,
            PreflightStatus::Warn if finding.unblocked => {
                (DOUBT, "warn", ", though it was once as expected")
            }
            PreflightStatus::Warn => {
                (DOUBT, "warn", ", though its dependencies may yet change that")
            }
            PreflightStatus::Fail => (BAD, "FAIL", ""),
        };
        let what = finding.problem();
        say(Line::new(style, word).and(PLAIN, format!("  {}: {what}{excuse}", finding.id)));
    }
    if wrong.len() > display::MAX_LINES {
        say(format!("and {} more", wrong.len() - display::MAX_LINES));
    }
    let never_ran: Vec<_> = findings
        .iter()
        .filter(|finding| {
            finding.unblocked
                && matches!(
                    finding.red,
                    Some(FailureReason::Exit(126 | 127) | FailureReason::Timeout(_))
                )
        })
        .collect();
    if !never_ran.is_empty() {
        let which = never_ran
            .iter()
            .filter_map(|finding| Some(format!("{}: {}", finding.id, finding.red.as_ref()?)));
        output::warn(format!("red, but perhaps for the wrong reason: {}", text::some(which)));
    }
}
