//! `topo` runs a large piece of work as a graph of small tasks, each with a command that proves it.
//!
//! The graph is one file, `topology.html`. A task's command is its *gate*: `topo` runs the gate
//! itself, and keeps a sha256 *receipt* of the files that the gate saw. The task is done for as long
//! as those files stay the same.
//!
//! [`api`] reads a graph. Everything that changes one or runs a command is in the command line,
//! and [`run()`] is that as a function. It prints its results and returns only an exit code, so a
//! program that needs them should start the binary with `--json`. The manual is in `references/`.
//!
//! # Example
//!
//! Two tasks, the second of which cannot pass until the first is done:
//!
//! ```
//! use std::ffi::OsString;
//! use std::process::ExitCode;
//! use std::{env, fs};
//!
//! fn topo(args: &[&str]) -> ExitCode {
//!     task_topology::run(["topo"].iter().chain(args).map(OsString::from))
//! }
//! let (fine, failed) = (ExitCode::SUCCESS, ExitCode::from(1));
//!
//! let project = tempfile::tempdir()?;
//! env::set_current_dir(&project)?;
//! assert_eq!(topo(&["init"]), fine);
//! assert_eq!(topo(&["add", "greet", "--files", "hi.txt", "--verify", "grep hello hi.txt"]), fine);
//! assert_eq!(topo(&["add", "ship", "--deps", "greet", "--verify", "test -s hi.txt"]), fine);
//!
//! // To say that the work is done does not make it so.
//! assert_eq!(topo(&["verify", "greet"]), failed);
//! fs::write("hi.txt", "hello")?;
//! assert_eq!(topo(&["verify", "greet"]), fine);
//! assert_eq!(topo(&["verify", "ship"]), fine);
//!
//! // The gate of `ship` would still pass, but `greet` is no longer done.
//! fs::write("hi.txt", "goodbye")?;
//! assert_eq!(topo(&["verify", "ship"]), failed);
//! # Ok::<(), std::io::Error>(())
//! ```

#![warn(missing_docs)]

#[macro_use]
mod model;

mod agent;
pub mod api;
mod assist;
mod attempt;
mod checkout;
mod cli;
mod document;
mod edit;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod graph;
mod interop;
mod judge;
mod landing;
mod mcp;
mod policy;
mod proof;
mod query;
mod queue;
mod runners;
mod scheduler;
mod serve;
mod strength;
mod system;
mod workflow;
mod workspace;

pub use cli::run;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
