//! A node's state, which is computed, and its status, which is written for the browser.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

words! {
    /// The value of `data-status`.
    #[derive(Default)]
    pub enum Status ("status") {
        #[default]
        Todo = "todo" | "" | "to-do" | "pending" | "open" | "new" | "ready"
            | "waiting" | "planned" | "queued" | "not-started" | "backlog",
        Doing = "doing" | "in-progress" | "inprogress" | "wip" | "running" | "started"
            | "active" | "review" | "in-review",
        Done = "done" | "complete" | "completed" | "finished" | "closed" | "passed" | "verified",
        Stale = "stale",
        Unproven = "unproven",
        GateFail = "gate_fail" | "gatefail" | "gate-failed" | "failed" | "fail" | "failing" | "exhausted",
        Blocked = "blocked" | "held" | "on-hold" | "deferred" | "paused",
        Killed = "killed" | "cancelled" | "canceled" | "dropped" | "abandoned" | "wontfix",
    }
}

words! {
    pub enum State ("state") {
        Done = "done",
        Doing = "doing",
        Ready = "ready",
        Waiting = "waiting",
        Stale = "stale",
        Unproven = "unproven",
        Held = "held",
        Exhausted = "exhausted",
        Killed = "killed",
    }
}

words! {
    /// The decision that a held node is waiting for.
    pub enum Hold ("hold") {
        /// Its author wrote `blocked`.
        Blocked = "blocked",
        Approval = "approval",
        /// A `once` node was proven under another definition.
        Redefined = "redefined",
        /// Its gate was green before any work, and has never been seen red.
        Hollow = "hollow",
        /// Its definition changed during an attempt.
        Changed = "changed",
        /// An attempt at a `once` node began, and did not come to a verdict.
        CutShort = "cut-short",
        /// It is high-risk, and its plan has not been rated.
        Score = "score",
        /// Its plan was vetoed.
        Redirected = "redirected",
        /// Its map found that what it asks for rests on something untrue.
        FalsePremise = "false-premise",
        /// A security reviewer found something critical.
        Security = "security",
    }
}

/// A worker's claim on a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub agent: String,
    pub expires: Timestamp,
    /// For a lease of `topo run`'s: the lock that the run holds. The lease ends with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<PathBuf>,
    /// The work is done in a worktree, so the workdir's files are not in the middle of a change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub apart: bool,
}
