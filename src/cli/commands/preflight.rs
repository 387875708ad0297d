use clap::Args;
use serde_json::json;

use crate::cli::gates::{self, GateOptions, Verdicts};
use crate::cli::output::{self, BAD, DOUBT, GOOD, Line, PLAIN, say};
use crate::cli::{Exit, Global};
use crate::model::{Colour, text};
use crate::workspace::{Cause, Finding, Judgement, Result};

/// Run the gate of each unstarted node, to see that it can tell done from not begun
#[derive(Args)]
pub struct Preflight {
    /// Only these nodes
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    gates: GateOptions,
}

impl Preflight {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let (workspace, ids) = (global.workspace()?, super::ids(&self.ids)?);
        let findings = self
            .gates
            .run(Verdicts::AreCommentary, |running| workspace.preflight(&ids, running))?;
        let failure = findings.iter().find(|finding| finding.judgement == Judgement::Fail);

        if global.json {
            let one = |finding: &Finding| {
                json!({
                    "id": finding.id,
                    "result": finding.judgement,
                    "colour": finding.colour(),
                    "expected": finding.expected,
                    "run": gates::run_json(&finding.run),
                })
            };
            output::json(
                &json!({ "ok": failure.is_none(), "results": findings.iter().map(one).collect::<Vec<_>>() }),
            );
        } else {
            print(&findings);
        }
        if let Some(finding) = failure {
            gates::show_tail(&finding.run);
            output::hint(finding.fix());
        }
        Ok(Exit::fine_if(failure.is_none()))
    }
}

fn print(findings: &[Finding]) {
    if findings.is_empty() {
        say("no unstarted node has a gate to try");
    }
    for colour in [Colour::Red, Colour::Green] {
        let fine: Vec<_> = findings
            .iter()
            .filter(|finding| finding.judgement == Judgement::Ok && finding.colour() == colour)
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
        findings.iter().filter(|finding| finding.judgement != Judgement::Ok).collect();
    wrong.sort_by_key(|finding| finding.judgement != Judgement::Fail);
    for finding in wrong.iter().take(gates::MOST_LINES) {
        let (style, word, excuse) = match finding.judgement {
            Judgement::Ok => continue,
            Judgement::Warn if finding.unblocked => {
                (DOUBT, "warn", ", though it was once as expected")
            }
            Judgement::Warn => (DOUBT, "warn", ", though its dependencies may yet change that"),
            Judgement::Fail => (BAD, "FAIL", ""),
        };
        let what = finding.problem();
        say(Line::new(style, word).and(PLAIN, format!("  {}: {what}{excuse}", finding.id)));
    }
    if wrong.len() > gates::MOST_LINES {
        say(format!("and {} more", wrong.len() - gates::MOST_LINES));
    }
    let never_ran: Vec<_> = findings
        .iter()
        .filter(|finding| {
            finding.unblocked
                && matches!(finding.red, Some(Cause::Exit(126 | 127) | Cause::Timeout(_)))
        })
        .collect();
    if !never_ran.is_empty() {
        let which = never_ran
            .iter()
            .filter_map(|finding| Some(format!("{}: {}", finding.id, finding.red.as_ref()?)));
        output::warn(format!("red, but perhaps for the wrong reason: {}", text::some(which)));
    }
}
