//! Driving a graph unattended.
//!
//! One thread, the [`scheduler`], does everything that touches the user's tree or the graph. Each
//! [`attempt`] has a thread of its own, which touches only its worktree. Nothing that matters is held
//! in memory alone, so a run that is killed is simply run again.

mod attempt;
mod backoff;
mod bench;
mod event;
pub mod executor;
mod pick;
mod plan;
mod prompt;
mod purse;
mod scheduler;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

pub use event::{Event, Stage, Watcher};
pub use plan::{Assignment, Plan};
pub use summary::{Ending, Summary};

use crate::model::{Client, Dollars, Isolation, Span};
use crate::system::interrupt::{self, Deadline};
use crate::workspace::{Result, Workspace};

/// What the user asked for. Anything left out comes from the graph.
#[derive(Default)]
pub struct Options {
    pub jobs: Option<usize>,
    pub client: Option<Client>,
    pub command: Option<String>,
    pub model: Option<String>,
    /// A shard to work, in place of the whole graph.
    pub nodes: Vec<String>,
    pub emit: Option<PathBuf>,
    pub isolation: Option<Isolation>,
    pub max_cost: Option<Dollars>,
    pub max_time: Option<Span>,
    pub attempt_timeout: Option<Span>,
    pub patience: Option<Span>,
    /// Every checkpoint is passed.
    pub yes: bool,
    pub claude_flags: Vec<String>,
    pub codex_flags: Vec<String>,
}

/// An error means that the run did not begin. Once it has, it ends with a summary.
pub fn run(workspace: &Workspace, options: &Options, watcher: &dyn Watcher) -> Result<Summary> {
    interrupt::listen();
    let deadline = Deadline::at(options.max_time.map(|limit| Instant::now() + limit.duration()));
    let snapshot = workspace.load_quietly()?;
    let tenure = workspace.take_tenure(&snapshot)?;
    let plan = Plan::new(&snapshot, options)?;
    plan.check_installed()?;
    scheduler::drive(workspace, options, &plan, &tenure, watcher, deadline)
}
