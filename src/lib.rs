//! `topo` runs a large piece of work as a graph of small tasks, each with a command that proves it.
//!
//! The crate's interface is its command line: see the README. [`run`] is the same thing as a
//! function. `references/architecture.md` maps the modules.

#[macro_use]
mod model;

mod cli;
mod document;
mod graph;
mod interop;
mod mcp;
mod policy;
mod proof;
mod run;
mod serve;
mod system;
mod workspace;

pub use cli::run;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
