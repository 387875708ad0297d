//! Driving a graph unattended.
//!
//! One thread, the [`scheduler`], does everything that touches the user's tree or the graph. Each
//! [`attempt`] has a thread of its own, which touches only its worktree. Nothing that matters is held
//! in memory alone, so a run that is killed is simply run again.

mod attempt;
mod backoff;
mod bench;
mod briefing;
mod crew;
mod dossier;
mod event;
pub mod executor;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod judgement;
mod pick;
mod place;
mod plan;
mod purse;
pub mod repeat;
mod scheduler;
mod shop;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

pub use briefing::Briefing;
pub use crew::{Hand, Hiring, Rigour, Scrutiny};
pub use event::{Event, Stage, Watcher};
pub use plan::{Crew, Plan};
pub use summary::{Ending, Summary};

use crate::model::Isolation;
use crate::system::interrupt::{self, Deadline};
use crate::workspace::{Occasion, Result, Workspace};

/// What the user asked for. Anything left out comes from the graph.
pub struct Options {
    pub hiring: Hiring,
    pub scrutiny: Scrutiny,
    pub jobs: Option<usize>,
    /// A shard to work, in place of the whole graph.
    pub nodes: Vec<String>,
    pub emit: Option<PathBuf>,
    pub isolation: Option<Isolation>,
    /// Every checkpoint is passed.
    pub yes: bool,
}

impl Hiring {
    /// From now on, an interrupt or `--max-time` stops whatever is running.
    fn start_the_clock(&self) -> Deadline {
        interrupt::listen();
        Deadline::at(self.max_time.map(|limit| Instant::now() + limit.duration()))
    }
}

/// An error means that the run did not begin. Once it has, it ends with a summary.
pub fn run(workspace: &Workspace, options: &Options, watcher: &dyn Watcher) -> Result<Summary> {
    let deadline = options.hiring.start_the_clock();
    let snapshot = workspace.load_quietly()?;
    let tenure = workspace.take_tenure(&snapshot)?;
    let plan = Plan::new(workspace, &snapshot, options)?;
    plan.check_installed()?;
    let summary = scheduler::drive(workspace, options, &plan, &tenure, watcher, deadline)?;
    let occasion = if matches!(summary.ending, Ending::Sealed | Ending::Done) {
        Occasion::Finish
    } else {
        Occasion::Stop
    };
    workspace.notify(&workspace.load_quietly().unwrap_or(snapshot), occasion, &summary.headline());
    Ok(summary)
}
