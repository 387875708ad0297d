//! How a run ended: what was done, what was not and why, and what to do now.

use serde::Serialize;

use crate::model::{Id, State, Usage};
use crate::proof::Assessment;
use crate::workspace::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum RunEnding {
    Sealed,
    /// Every node of the shard is done.
    Done,
    Stuck,
    /// At a limit or a checkpoint, or for an executor that stayed out of order.
    Stopped,
    Interrupted,
    /// `topo` itself could not go on.
    Failed,
}

#[derive(Serialize)]
pub struct RunSummary {
    pub ending: RunEnding,
    pub why: String,
    pub next: String,
    pub done: usize,
    pub total: usize,
    /// The nodes that are done now, and were not when the run began.
    pub proven: Vec<Id>,
    pub attempts: usize,
    /// The nodes that need a person. Those that only wait for them are not listed.
    pub stuck: Vec<StuckNode>,
    pub killed: Vec<Id>,
    /// How many patches `--emit` wrote.
    pub emitted: Option<usize>,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct StuckNode {
    pub id: Id,
    pub state: State,
    pub why: String,
    pub next: String,
}

impl From<RunEnding> for &str {
    fn from(ending: RunEnding) -> Self {
        ["sealed", "done", "stuck", "stopped", "interrupted", "failed"][ending as usize]
    }
}

impl RunSummary {
    /// A sentence that is fit to be spoken.
    pub fn headline(&self) -> String {
        let count =
            format!("{}, with {} of {} done", <&str>::from(self.ending), self.done, self.total);
        match self.ending {
            RunEnding::Sealed | RunEnding::Done => count,
            _ => format!("{count}: {}", self.why),
        }
    }
}

impl StuckNode {
    /// `left` is why the run left the node alone, if it did.
    pub fn new(
        snapshot: &Snapshot,
        assessment: &Assessment,
        at: usize,
        left: Option<&str>,
    ) -> Self {
        let (node, state) = (snapshot.node(at), assessment[at].state);
        let why = match (left, state, node.failure()) {
            (Some(left), State::Exhausted | State::Held, _) => {
                format!("{}; {left}", snapshot.why(assessment, at, &[]))
            }
            (Some(left), ..) => left.to_owned(),
            (_, State::Ready | State::Unproven, _) if node.command().is_none() => {
                "it has no gate".into()
            }
            (_, State::Stale, _) if assessment[at].is_due() => {
                "it passes, but its files keep changing".into()
            }
            (_, State::Exhausted, Some(failure)) => {
                format!("{}; in the last, {}", snapshot.why(assessment, at, &[]), failure.cause)
            }
            _ => snapshot.why(assessment, at, &[]),
        };
        let next = match left {
            Some(_) => format!("topo show {}", node.id),
            None => snapshot.first_command(assessment, at),
        };
        Self { id: node.id.clone(), state, why, next }
    }
}
