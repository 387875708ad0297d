//! The command line: parsing, printing and exit codes.

mod browser;
mod commands;
mod details;
mod display;
mod examples;
mod executor_options;
mod fields;
mod gates;
mod help;
mod locate;
mod man;
mod output;
mod output_schema;
mod problems;
#[cfg(test)]
mod reference;
mod speaker;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, CommandFactory, Parser};
use serde::Serialize;

use crate::event::RunEnding;
use crate::model::text;
use crate::system::{interrupt, progress};
use crate::workspace::Context;
use commands::{Command, GROUPS};
use display::{ResultStream, StageDisplay, WarningDisplay};
use output::Line;

const EXIT_CODES: &str = "\
Exit codes: 0 fine; 1 invalid graph, failed gate or refused; 2 bad usage or unreadable file; 3 stuck; \
4 stopped at a limit; 130 interrupted.
New here? `topo demo` shows it all on a small project. Each command has a --help of its own.";

/// Run a large job as a graph of small tasks, and compute "done" from sha256 receipts
#[derive(Parser)]
#[command(name = "topo", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    global: GlobalArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
struct GlobalArgs {
    /// The topology, or its folder [default: $TOPO_FILE, else topology.html or
    /// topology/topology.html, here or in a parent]
    #[arg(short, long, global = true)]
    file: Option<PathBuf>,
    /// Where gates run and paths start [default: th:workdir, else the git work tree that holds the file]
    #[arg(long, global = true, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// The job on this branch, which `run` starts if need be [default: the graph's one unmerged job, if any]
    #[arg(long, global = true, value_name = "NAME")]
    branch: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

/// The context that every command starts from. It prints warnings, and no other event.
fn context() -> Context {
    Context::default().with_sink(Arc::new(WarningDisplay))
}

impl GlobalArgs {
    /// Prints a command's result: `json` with `--json`, otherwise `line`.
    fn print(&self, json: impl Serialize, line: impl Into<Line>) {
        self.print_with(json, || output::say(line));
    }

    /// Prints `json` with `--json`, otherwise calls `print_text`.
    fn print_with(&self, json: impl Serialize, print_text: impl FnOnce()) {
        if self.json { output::json(&json) } else { print_text() }
    }

    /// Where result lines go. With `--json`, stdout is reserved for the JSON.
    fn stream(&self) -> ResultStream {
        if self.json { ResultStream::Stderr } else { ResultStream::Stdout }
    }

    fn stage_display(&self) -> Arc<StageDisplay> {
        Arc::new(StageDisplay(self.stream()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Fine = 0,
    /// An invalid graph, a failed gate or a refusal.
    Failed = 1,
    Usage = 2,
    Stuck = 3,
    /// Stopped at a limit or a checkpoint, or because an executor stayed unavailable.
    Stopped = 4,
    Interrupted = 130,
}

impl Exit {
    fn fine_if(ok: bool) -> Self {
        if ok { Self::Fine } else { Self::Failed }
    }
}

impl From<RunEnding> for Exit {
    fn from(ending: RunEnding) -> Self {
        match ending {
            RunEnding::Sealed | RunEnding::Done => Self::Fine,
            RunEnding::Stuck => Self::Stuck,
            RunEnding::Stopped => Self::Stopped,
            RunEnding::Interrupted => Self::Interrupted,
            RunEnding::Failed => Self::Failed,
        }
    }
}

/// Runs one `topo` command line, the program's name included, and returns its exit code.
///
/// This prints to the process's stdout and stderr, and handles INT, TERM and HUP once a gate runs.
/// A second such signal ends the process.
/// Workers and hooks call the running program as their `topo`. A program that uses this function
/// to start workers or install hooks must therefore forward its own arguments, as the binary does.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    interrupt::survive_file_size_limit();
    progress::report_to(display::print_hashing);
    let exit = dispatch(args);
    ExitCode::from(if exit == Exit::Fine && output::was_lost() { Exit::Failed } else { exit } as u8)
}

fn dispatch(args: impl IntoIterator<Item = OsString>) -> Exit {
    let args: Vec<_> = args.into_iter().collect();
    match Cli::try_parse_from(&args) {
        Ok(Cli { global, command }) => {
            let ran = command.check_branch(&global).and_then(|()| command.run(&global));
            ran.unwrap_or_else(|error| problems::report(&error, global.json))
        }
        Err(error) => {
            // Laying out the full help is slow, so do it only when it may be printed.
            let with_help = help::complete(Cli::command(), GROUPS).try_get_matches_from(&args);
            let error = with_help.err().unwrap_or(error);
            // Clap's errors quote the bad argument, so control characters must be stripped.
            let has_control =
                |arg: &OsString| arg.to_string_lossy().contains(text::is_terminal_control);
            if args.iter().any(has_control) && error.use_stderr() {
                error.to_string().lines().for_each(output::note);
            } else {
                let _ = error.print();
            }
            // A client reads exit 2 from a Stop hook as "keep working", and would never stop.
            let is_stop_hook =
                args.iter().skip_while(|&arg| arg != "hook").any(|arg| arg == "stop");
            match error.use_stderr() {
                true if is_stop_hook => Exit::Failed,
                true => Exit::Usage,
                false => Exit::Fine,
            }
        }
    }
}
