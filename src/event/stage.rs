//! The stages of a run, and of an attempt.

use serde::Serialize;

use super::Event;
use crate::model::Id;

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
    pub fn event(self, node: Option<&Id>) -> Event {
        Event::Stage { stage: self, node: node.cloned(), attempt: None, executor: None }
    }
}
