//! What a run tells whoever is watching.

mod outcome;
mod stage;
mod summary;

use serde::Serialize;

pub use outcome::OutcomeReport;
pub use stage::Stage;
pub use summary::{RunEnding, RunSummary, StuckNode};

use crate::model::{Id, Isolation, Usage};

/// Is called from the attempts' threads as well as the scheduler's.
pub trait Watcher: Sync {
    fn see(&self, event: &Event);
    /// A checkpoint. With nobody to ask, the answer is no.
    fn may_go_on(&self, question: &str) -> bool;
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    Start {
        jobs: usize,
        isolation: Isolation,
    },
    /// The run itself, or one attempt, has moved on to something else.
    Stage {
        stage: Stage,
        node: Option<&'a Id>,
        attempt: Option<u32>,
        executor: Option<&'a str>,
    },
    Outcome(&'a OutcomeReport),
    Progress {
        done: usize,
        total: usize,
        #[serde(flatten)]
        usage: &'a Usage,
    },
    /// Something is holding the run up, or is worth a warning.
    Notice {
        message: &'a str,
    },
}
