//! How a run began, and how it ended: what was done, what was not and why, and what to do next.

use serde::Serialize;

use super::gate::GateVerdict;
use crate::model::{CheckoutKind, Dollars, GateIn, Id, Isolation, Pattern, State, Usage};

#[derive(Serialize)]
pub struct RunStart {
    pub jobs: usize,
    pub gate_jobs: usize,
    pub isolation: Isolation,
    /// `None` for work in place.
    pub checkout: Option<CheckoutKind>,
    pub gate_in: GateIn,
    pub sandbox: bool,
    /// The reasons for `checkout` and `gate_in`.
    pub why: Option<String>,
    /// The branch that the job runs on, if it has one of its own.
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<Dollars>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum RunEnding {
    Sealed,
    /// Every node of the shard is done.
    Done,
    Stuck,
    /// The run reached a limit or a checkpoint, or an executor stayed unavailable.
    Stopped,
    Interrupted,
    /// `topo` itself hit an error.
    Failed,
}

impl RunEnding {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Sealed | Self::Done)
    }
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
    /// The nodes that need a person. Nodes that only wait for these are not listed.
    pub stuck: Vec<StuckNode>,
    pub questions: Vec<OpenQuestion>,
    pub whole: Option<WholeStatus>,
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
    /// All that its last worker said about giving up.
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct OpenQuestion {
    pub id: Id,
    pub text: String,
    /// The paths that it asks to write, or the test that it says is wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Pattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<Pattern>,
}

/// The last result of the whole gate.
#[derive(Serialize)]
pub struct WholeStatus {
    pub result: GateVerdict,
    pub why: Option<String>,
    pub tail: String,
}

impl From<RunEnding> for &str {
    fn from(ending: RunEnding) -> Self {
        ["sealed", "done", "stuck", "stopped", "interrupted", "failed"][ending as usize]
    }
}

impl RunSummary {
    /// A summary with nothing done.
    pub fn new(ending: RunEnding, why: &str, next: &str) -> Self {
        let (done, total, proven, attempts, stuck, questions, whole, killed, emitted, usage) =
            Default::default();
        let (why, next) = (why.into(), next.into());
        Self {
            ending,
            why,
            next,
            done,
            total,
            proven,
            attempts,
            stuck,
            questions,
            whole,
            killed,
            emitted,
            usage,
        }
    }

    /// The ending as one short sentence that can be read aloud.
    pub fn headline(&self) -> String {
        let ending = <&str>::from(self.ending);
        let count = format!("{ending}, with {} of {} done", self.done, self.total);
        match self.ending {
            RunEnding::Sealed | RunEnding::Done => count,
            _ => format!("{count}: {}", self.why),
        }
    }
}

/// One round of `topo loop`.
#[derive(Clone, Serialize)]
pub struct LoopRound {
    pub round: u32,
    pub executor: String,
    pub changed: bool,
    /// The round's result, in a few words.
    pub result: String,
    #[serde(flatten)]
    pub usage: Usage,
}
