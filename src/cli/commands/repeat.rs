use crate::workspace::IoContext;
use std::path::Path;
use std::sync::Arc;

use clap::Args;

use crate::assist::{self, LoopOptions};
use crate::cli::display::{self, StageDisplay};
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::output::{self, DIM, DOUBT, Line, PLAIN, say};
use crate::cli::{Exit, GlobalArgs, context, values};
use crate::event::RunEnding;
use crate::model::{Effort, Span, text};
use crate::workspace::{Error, Result};

const DEFAULT_ROUNDS: u32 = 10;
const DETAILS: &str = "It works in the current directory, keeps each round's work, and needs no topology. It exits 0 when \
the gate passes, 3 after three rounds that change nothing, and 4 at a limit.";

/// Repeat one request until its gate passes
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct LoopArgs {
    /// What to do
    prompt: String,
    /// The gate: a shell command that exits 0 when it is done
    #[arg(long, value_name = "COMMAND", value_parser = values::command, required_unless_present = "completion_promise")]
    verify: Option<String>,
    /// The most rounds [default: 10; no limit at --effort determined]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: Option<u32>,
    /// With no gate, end when the worker prints <promise>TEXT</promise>. That proves nothing
    #[arg(long, value_name = "TEXT", value_parser = text::name)]
    completion_promise: Option<String>,
    /// How long the gate may run
    #[arg(long, value_name = "TIME", default_value = "10m")]
    timeout: Span,
    #[command(flatten)]
    executor_options: ExecutorArgs,
}

impl LoopArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        if self.prompt.trim().is_empty() || global.file.is_some() {
            return Err(Error::usage(
                "a loop takes a prompt, and no --file",
                "topo loop 'WHAT TO DO' --verify 'COMMAND'",
            ));
        }
        let folder = global.workdir.as_deref().unwrap_or(Path::new("."));
        let (folder, executor_options) =
            (folder.canonicalize().reading(folder)?, self.executor_options.into_options()?);
        let job = LoopOptions {
            prompt: &self.prompt,
            folder: &folder,
            gate: self.verify.as_deref(),
            timeout: self.timeout,
            promise: self.completion_promise.as_deref(),
            most_rounds:
                self.max_iterations
                    .or((executor_options.effort != Some(Effort::Determined))
                        .then_some(DEFAULT_ROUNDS)),
        };
        let looped = assist::repeat(
            &context().with_sink(Arc::new(StageDisplay { as_json: global.json })),
            &job,
            &executor_options,
        )?;

        if global.json {
            output::json(&looped);
        } else {
            let (style, word) = match looped.ending {
                RunEnding::Done if !looped.proven => (DOUBT, "unproven"),
                ending => (display::ending_style(ending), ending.into()),
            };
            looped
                .tail
                .lines()
                .filter(|_| !looped.proven)
                .for_each(|line| output::note(Line::new(DIM, "    | ").and(PLAIN, line)));
            let cost =
                format!(" ({}, {})", text::plural(looped.rounds.len(), "round"), looped.usage);
            say(Line::new(style, word).and(PLAIN, format!(": {}", looped.why)).and(DIM, cost));
        }
        looped.next.into_iter().for_each(output::hint);
        Ok(looped.ending.into())
    }
}
