//! What a run keeps in memory. The next run starts from the graph alone.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use super::busy::BusyNode;
use super::dispatch::IdleReason;
use super::repository::RepositoryState;
use crate::attempt::{FinishedAttempt, NextTurn};
use crate::gate::PendingResult;
use crate::judge::Advice;
use crate::landing::Landing;
use crate::model::Id;
use crate::policy::budget::RepeatedFailures;
use crate::proof::Change;
use crate::queue::Ticket;
use crate::system::git::TreeEntry;

/// What a run has done so far.
#[derive(Default)]
pub(super) struct RunState {
    /// The user's tree when the run began, and what has landed in it since.
    pub origin: Option<String>,
    pub landed: BTreeMap<PathBuf, Option<TreeEntry>>,
    pub landings: usize,
    pub repository: Option<RepositoryState>,
    /// How many attempts have been started, and whether any of them was for a worker.
    pub started: usize,
    pub has_had_worker: bool,
    /// The commit where the job began, in this run or an earlier one.
    pub start: Option<String>,
    /// The nodes whose attempts are running or waiting to land.
    pub busy: BTreeMap<Id, BusyNode>,
    /// Finished attempts, each with whether its reviews are recorded yet.
    pub finished: Vec<(FinishedAttempt, bool)>,
    pub queued: BTreeMap<Ticket, Id>,
    pub landings_to_record: VecDeque<Landing>,
    /// The threads that may be running gates in the user's tree, which no diff may enter meanwhile.
    pub starts_in_tree: usize,
    pub is_rechecking: bool,
    /// Whether rechecks have just run, so that any that are still due cannot be settled for now.
    pub has_rechecked: bool,
    /// Whether anything has happened that may let more start. If not, the graph is not reread.
    pub has_news: bool,
    pub idle: IdleReason,
    /// The queued diffs that work could start from when the graph was last read.
    pub offered: Vec<Ticket>,
    pub nodes: HashMap<Id, NodeRunState>,
    /// The nodes that were done when the run began, once that is known.
    pub done_before: Option<HashSet<Id>>,
    pub attempts: usize,
    /// The last wave that an attempt was started in.
    pub wave: Option<usize>,
    /// The number of landings when the gates of stuck nodes were last retried.
    pub gates_retried_at: Option<usize>,
    pub seals: u32,
    /// The files that changed during the last try to seal.
    pub changed_in_seal: Vec<Change>,
    /// What became of the work that could not be kept in the usual place.
    pub rescues: Vec<String>,
    /// Whether the last step found nothing to land, recheck or start.
    pub was_idle: bool,
    /// How many questions had no answer when the graph was last read.
    pub open_questions: usize,
    /// The number of landings when the whole gate passed, and when the last review did.
    pub whole_passed: Option<usize>,
    pub reviewed: Option<usize>,
    /// How many landed diffs the gates' strength has been measured for.
    pub measured: usize,
    pub progress: (usize, usize, usize),
    pub notice: String,
    /// The number of landings when the branch was last given their commits.
    pub committed_at: Option<usize>,
}

/// A node's state in this run that is not stored in the graph.
#[derive(Default)]
pub(super) struct NodeRunState {
    /// The number of landings when the node was first seen done.
    pub done_at: Option<usize>,
    /// Why the node gets no more workers in this run.
    pub left: Option<String>,

    /// The scored plan, kept until an attempt takes it.
    pub plan: Option<String>,
    pub advice: Option<Advice>,
    /// Repeated failures, tracked only when attempts have no limit.
    pub repeats: RepeatedFailures,
    /// Turns that cost no attempt. Capped, so uncounted retries cannot loop forever.
    pub free_turns: u32,
    pub has_no_attempt_limit: bool,

    /// The gate's last result before any work, and the number of landings at the time.
    pub gate_result: Option<(PendingResult, usize)>,
    pub has_started: bool,
    /// Whether the node must not start from queued diffs, as its gate does not simply fail with them.
    pub waits_for_publication: bool,
    /// Set from when the node's work is handed back until its attempt ends.
    pub next_turn: Option<NextTurn>,
}
