//! What `topo` records about a node: receipts, attempts, pins and gate results.

use std::collections::BTreeMap;
use std::fmt;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{
    Decision, Hold, Id, Objection, Origin, Pattern, Question, RepairRecord, ReviewRecord, Score,
    TestRecord, Usage,
};

/// Short digests by name. A key shows whether something changed; parts show what changed.
pub type Parts = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Record {
    Receipt(Receipt),
    Attempt(AttemptRecord),
    Failure(Failure),
    Pin(Pin),
    Seen(ObservationRecord),
    Held(HoldRecord),
    Reviewed(ReviewRecord),
    Score(Score),
    Repair(RepairRecord),
    Origin(Origin),
    Imported(ImportRecord),
    /// What the node's worker wants the workers of its dependents to know.
    Note(String),
    Question(Question),
    Objection(Objection),
    /// The digest of a `test-red` node's files when it became ready. It passes only if they differ.
    FilesBefore(String),
    /// A hunk of the node's work that could be taken back with every gate staying green.
    Unnoticed(HunkPlace),
    Tests(Box<TestRecord>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct HunkPlace {
    pub path: String,
    /// Where it starts, counted from 1.
    pub line: usize,
    /// The start of its lines, each after `-` or `+`.
    pub diff: String,
}

impl fmt::Display for HunkPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// What `topo` records about the job as a whole, apart from its seal.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum JobRecord {
    /// The last run of the whole gate, if it failed. `gate` is the gate's text.
    WholeFailure {
        gate: String,
        failure: Failure,
    },
    Suggestion(Suggestion),
    Decision(Decision),
    /// How the last run ended, unless it finished or was interrupted.
    LastRun(RunEnd),
    /// The tests of the whole gate.
    Tests(Box<TestRecord>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct RunEnd {
    /// As in a run's `end` event, or `killed` if it had none.
    pub ending: String,
    pub why: String,
    pub next: String,
}

impl RunEnd {
    pub fn is_good(&self) -> bool {
        ["sealed", "done"].contains(&self.ending.as_str())
    }
}

/// A reviewer's follow-up that does not have to be done before the seal.
#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct Suggestion {
    /// The node that was reviewed. `None` for the last review.
    pub of: Option<Id>,
    pub title: String,
    pub text: String,
}

/// The record that a gate passed, with digests of what the pass depended on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Receipt {
    /// The key at which the gate passed, as `scheme:hex`.
    pub key: String,
    pub agent: Option<String>,
    pub at: Option<String>,
    /// The digest of the gate and path lists together.
    pub definition: String,
    /// The digest of the gate's text.
    pub gate: String,
    pub files: Parts,
    pub deps: Parts,
}

words! {
    pub enum Outcome ("outcome") {
        /// An agent claimed that the node was done, and the gate passed.
        Proven = "proven",
        /// An agent claimed that the node was done, and the gate failed.
        FalseClaim = "false-claim",
        /// The gate failed, and no agent had claimed that the node was done.
        Failed = "failed",
        /// The diff was merged into the tree, and the gate passed there.
        Landed = "landed",
        /// The diff changed files that the node may not change.
        Refused = "refused",
        /// The node's own gate passed, but the gate of a done node failed.
        BrokeSibling = "broke-sibling",
        /// A reviewer showed that the work is not what was asked for.
        Refuted = "refuted",
        /// The worker said that it could not do the work, or ran out of turns.
        GaveUp = "gave-up",
        /// The gate failed after the client had denied the agent a tool.
        Denied = "denied",
        TimedOut = "timed-out",
        /// The diff failed to merge for the second time.
        Conflict = "conflict",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct AttemptRecord {
    /// An [`Outcome`], stored as text so that an outcome from a newer release still counts.
    pub outcome: String,
    pub agent: Option<String>,
    pub at: Option<String>,
    /// Why the worker gave up, in its own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why it failed, in a line. The node's failure has more, but only of the last attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Outcome {
    pub fn has_passed(self) -> bool {
        matches!(self, Self::Proven | Self::Landed)
    }
}

impl AttemptRecord {
    pub fn has_passed(&self) -> bool {
        self.outcome.parse().is_ok_and(Outcome::has_passed)
    }

    /// The fullest account of why it failed.
    pub fn explanation(&self) -> Option<&str> {
        self.reason.as_deref().or(self.why.as_deref())
    }

    /// Whether `topo run` made this attempt. Only `topo run` records a worker's time.
    pub fn was_run(&self) -> bool {
        self.usage.seconds.is_some()
    }
}

/// A hold that a run placed for the owner to decide. Valid until the gate's text changes.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct HoldRecord {
    pub hold: Hold,
    pub gate: String,
    pub reason: String,
}

/// Why the last attempt or recheck failed. A node keeps at most one, until its gate passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Failure {
    pub cause: String,
    pub at: Option<String>,
    pub tail: String,
}

/// The hashes of a protected path's files, recorded before the work began.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Pin {
    pub path: Pattern,
    pub files: Parts,
}

words! {
    pub enum Observation ("sight") {
        Red = "red",
        Green = "green",
        Proven = "proven",
        /// The workdir has work for the node that no review passed, so a gate pass is not enough.
        Unreviewed = "unreviewed",
        /// The gate has failed and then passed on the same files.
        Flaky = "flaky",
        /// The last attempt's worker gave up, and had changed nothing.
        GaveUp = "gave-up",
    }
}

/// An earlier result of a gate. Valid until the gate's text changes.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct ObservationRecord {
    pub observation: Observation,
    pub gate: String,
}

/// What the last import set on a node, so the next can tell plan changes from the owner's edits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct ImportRecord {
    /// The format, and the plan's name if it has one.
    pub source: String,
    /// The node's identifier in the plan, if that differs from its id.
    pub key: Option<String>,
    pub deps: Vec<String>,
    /// The dependencies that come only from the order of the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<String>,
    pub files: Vec<Pattern>,
    /// A digest of each other field that was not blank.
    pub fields: Parts,
}

impl ImportRecord {
    /// The digest of the title that the task had, or blank.
    pub fn title_digest(&self) -> &str {
        self.fields.get("title").map_or("", String::as_str)
    }
}

/// The record that every gate passed on one tree.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Seal {
    pub key: String,
    pub at: Option<String>,
    /// Whether the seal was invalid at the last save. Stored because the browser cannot hash.
    pub stale: bool,
    /// The digest of the whole gate and the live nodes' ids, by which the page sees an edit by hand.
    pub graph: Option<String>,
}
