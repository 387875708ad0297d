//! The event sinks that print, as text for a terminal or as JSON.

mod gates;
mod live;
mod prompt;
mod run;

pub use gates::{GateDisplay, MAX_LINES, ResultStream, print_tail};
pub use live::print_hashing;
pub use prompt::confirm;
pub use run::{RunDisplay, describe_parallelism, ending_style, print_end_of, print_outcome};

use indicatif::ProgressStyle;
use serde_json::json;

use super::output::{self, BOLD, Line};
use crate::event::{Event, EventSink, LoopRound, Stage};
use crate::workspace::now;

fn bar_style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template);
    style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─")
}

pub struct WarningDisplay;

impl EventSink for WarningDisplay {
    fn emit(&self, event: &Event) {
        if let Event::Warning(message) = event {
            output::warn_once(message);
        }
    }
}

/// Prints a run's events as JSON, one per line.
pub struct JsonStream;

impl EventSink for JsonStream {
    fn emit(&self, event: &Event) {
        if let Ok(mut event) = serde_json::to_value(event) {
            event["at"] = json!(now());
            output::json(&event);
        }
    }
}

/// Prints each outcome, for `topo land`.
pub struct OutcomeDisplay;

impl EventSink for OutcomeDisplay {
    fn emit(&self, event: &Event) {
        match event {
            Event::Outcome(report) => print_outcome(report),
            Event::Notice { message } => output::warn(message),
            _ => {}
        }
    }
}

/// Prints the progress of a command that calls an executor and has no scheduler.
pub struct StageDisplay(pub ResultStream);

impl EventSink for StageDisplay {
    fn emit(&self, event: &Event) {
        match event {
            Event::Stage { stage, executor: Some(executor), .. } => {
                let wanted = if *stage == Stage::Revise { "revision" } else { stage.as_str() };
                output::note(format!("asking {executor} for a {wanted}"))
            }
            Event::Notice { message } => output::warn(message),
            Event::Wait { executor, until, .. } => {
                output::note(run::describe_wait(executor, *until))
            }
            Event::Round(LoopRound { round, executor, changed, result, usage }) => {
                let idle = if *changed { "" } else { "; it changed nothing" };
                let line =
                    Line::new(BOLD, format!("round {round}: ")).plain(format!("{result}{idle}"));
                self.0.print(line.dim(format!(" ({executor}, {usage})")));
            }
            _ => {}
        }
    }
}
