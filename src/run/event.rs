//! What a run tells whoever is watching.

use serde::Serialize;

use crate::model::{Id, Isolation, Usage};
use crate::workspace::OutcomeReport;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Stage {
    Preflight,
    /// The gate, before the worker.
    Gate,
    /// The worktree, and `th:setup`.
    Setup,
    Score,
    Research,
    Panel,
    Map,
    Do,
    Review,
    Repair,
    Plan,
    /// The worker has finished, and another landing is under way.
    Queued,
    Land,
    Seal,
}

impl From<Stage> for &str {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Preflight => "preflight",
            Stage::Gate => "gate",
            Stage::Setup => "setup",
            Stage::Do => "do",
            Stage::Research => "research",
            Stage::Panel => "panel",
            Stage::Score => "score",
            Stage::Map => "map",
            Stage::Review => "review",
            Stage::Repair => "repair",
            Stage::Plan => "plan",
            Stage::Queued => "queued",
            Stage::Land => "land",
            Stage::Seal => "seal",
        }
    }
}

impl Stage {
    /// For the run itself, or for a node that has no attempt yet.
    pub(super) fn event(self, node: Option<&Id>) -> Event<'_> {
        Event::Stage { stage: self, node, attempt: None, executor: None }
    }
}
