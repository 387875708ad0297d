//! What `topo` has seen of a node: receipts, attempts, pins and colours.

use std::collections::BTreeMap;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Hold, Origin, Pattern, RepairRecord, ReviewRecord, Score, Usage};

/// Names and their short digests. A key settles whether something changed; parts say what.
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
}

/// Evidence that a gate passed, and on what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Receipt {
    /// `scheme:hex`.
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
        /// An agent said that it was done, and the gate agreed.
        Proven = "proven",
        /// An agent said that it was done, and the gate did not agree.
        FalseClaim = "false-claim",
        /// The gate failed, and nobody had put their name to it.
        Failed = "failed",
        /// Its work was merged into the tree, and passed there.
        Landed = "landed",
        /// Its diff went where it may not.
        Refused = "refused",
        /// It passed its own gate, and failed that of a node that was done.
        BrokeSibling = "broke-sibling",
        /// A reviewer showed that it is not what was asked for.
        Refuted = "refuted",
        /// The worker said that it could not do it, or ran out of turns.
        GaveUp = "gave-up",
        /// The gate failed after the client had denied the agent a tool.
        Denied = "denied",
        TimedOut = "timed-out",
        /// Its diff would not merge, for the second time.
        Conflict = "conflict",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct AttemptRecord {
    /// An [`Outcome`], kept as text so that one from a later release still counts.
    pub outcome: String,
    pub agent: Option<String>,
    pub at: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

impl AttemptRecord {
    /// Whether `topo run` made it. Nothing else times a worker.
    pub fn was_run(&self) -> bool {
        self.usage.seconds.is_some()
    }
}

/// A decision that a run has left to the node's owner. It holds for as long as the gate's text does.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct HoldRecord {
    pub hold: Hold,
    pub gate: String,
    pub reason: String,
}

/// Why the last attempt or recheck failed. A node holds one at most, until it passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Failure {
    pub cause: String,
    pub at: Option<String>,
    pub tail: String,
}

/// What a protected path held before the work began.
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
        /// The workdir holds work for it that no review has passed, so green is not enough.
        Unreviewed = "unreviewed",
    }
}

/// Something that a gate once showed. It holds for as long as the gate's text does.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct ObservationRecord {
    pub observation: Observation,
    pub gate: String,
}

/// What the last import gave a node, so that the next can tell the file's changes from its owner's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct ImportRecord {
    /// The format, and the plan's name if it has one.
    pub source: String,
    /// What the plan knows it by, if not its id.
    pub key: Option<String>,
    pub deps: Vec<String>,
    pub files: Vec<Pattern>,
    /// A digest of each other field that was not blank.
    pub fields: Parts,
}

/// Evidence that every gate passed on one tree.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Seal {
    pub key: String,
    pub at: Option<String>,
    /// For the browser, which cannot hash: the seal did not hold at the last write.
    pub stale: bool,
}
