//! Driving a graph unattended.
//!
//! One thread, the [`scheduler`], does everything that touches the user's tree or the graph. Each
//! [`attempt`] has a thread of its own, which touches only its worktree. Nothing that matters is held
//! in memory alone, so a run that is killed is simply run again.

mod attempt;
mod backoff;
mod briefing;
mod budget;
mod dossier;
mod env;
mod event;
pub mod executor;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod judgement;
mod node_executors;
mod pick;
mod place;
mod plan;
pub mod repeat;
mod scheduler;
mod slot;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

pub use briefing::NodePrompts;
pub use event::{Event, Stage, Watcher};
pub use node_executors::{ExecutorConfig, ExecutorOptions, StageFlags, Stages};
pub use plan::{NodeExecutors, RunPlan};
pub use summary::{RunEnding, RunSummary};

use crate::model::Isolation;
use crate::system::interrupt::{self, Deadline};
use crate::workspace::{NotifyEvent, Result, Workspace};

/// What the user asked for. Anything left out comes from the graph.
pub struct RunOptions {
    pub executor_options: ExecutorOptions,
    pub stage_flags: StageFlags,
    pub jobs: Option<usize>,
    /// A shard to work, in place of the whole graph.
    pub nodes: Vec<String>,
    pub emit: Option<PathBuf>,
    pub isolation: Option<Isolation>,
    /// Every checkpoint is passed.
    pub yes: bool,
}

impl ExecutorOptions {
    /// From now on, an interrupt or `--max-time` stops whatever is running.
    fn start_the_clock(&self) -> Deadline {
        interrupt::listen();
        Deadline::at(self.max_time.map(|limit| Instant::now() + limit.duration()))
    }
}

/// An error means that the run did not begin. Once it has, it ends with a summary.
pub fn run(
    workspace: &Workspace,
    options: &RunOptions,
    watcher: &dyn Watcher,
) -> Result<RunSummary> {
    let deadline = options.executor_options.start_the_clock();
    let snapshot = workspace.load_quietly()?;
    let run_lock = workspace.take_run_lock(&snapshot)?;
    let plan = RunPlan::new(workspace, &snapshot, options)?;
    plan.check_installed()?;
    let summary = scheduler::drive(workspace, options, &plan, &run_lock, watcher, deadline)?;
    let occasion = if matches!(summary.ending, RunEnding::Sealed | RunEnding::Done) {
        NotifyEvent::Finish
    } else {
        NotifyEvent::Stop
    };
    workspace.notify(&workspace.load_quietly().unwrap_or(snapshot), occasion, &summary.headline());
    Ok(summary)
}
