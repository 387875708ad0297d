use std::path::Path;

use clap::Args;

use crate::assist::{self, LoopOptions};
use crate::cli::display;
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::output::{self, DOUBT, Line, say};
use crate::cli::{Exit, GlobalArgs, context, values};
use crate::event::RunEnding;
use crate::model::{Effort, Span, text};
use crate::workspace::{Error, IoContext, Result};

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
    executors: ExecutorArgs,
}

pub(super) fn run(args: LoopArgs, global: &GlobalArgs) -> Result<Exit> {
    if args.prompt.trim().is_empty() || global.file.is_some() {
        let fix = "topo loop 'WHAT TO DO' --verify 'COMMAND'";
        return Err(Error::usage("a loop takes a prompt, and no --file", fix));
    }
    let folder = global.workdir.as_deref().unwrap_or(Path::new("."));
    let folder = folder.canonicalize().reading(folder)?;
    let executors = args.executors.into_options()?;
    let default_rounds = (executors.effort != Some(Effort::Determined)).then_some(DEFAULT_ROUNDS);
    let job = LoopOptions {
        prompt: &args.prompt,
        folder: &folder,
        gate: args.verify.as_deref(),
        timeout: args.timeout,
        promise: args.completion_promise.as_deref(),
        most_rounds: args.max_iterations.or(default_rounds),
    };
    let looped = assist::repeat(&context().with_sink(global.stage_display()), &job, &executors)?;

    global.print_with(&looped, || {
        let (style, word) = match looped.ending {
            RunEnding::Done if !looped.proven => (DOUBT, "unproven"),
            ending => (display::ending_style(ending), ending.into()),
        };
        output::quote(looped.tail.lines().filter(|_| !looped.proven));
        let cost = format!(" ({}, {})", text::plural(looped.rounds.len(), "round"), looped.usage);
        say(Line::new(style, word).plain(format!(": {}", looped.why)).dim(cost));
    });
    looped.next.into_iter().for_each(output::hint);
    Ok(looped.ending.into())
}
