//! The graph in a few lines, for an agent that has to decide what to do next.

use std::fs;

use serde::{Deserialize, Serialize};

use super::{Error, Result, Snapshot, Workspace};
use crate::document;
use crate::model::{Id, State};
use crate::proof::Digest;
use crate::system::paths;

#[derive(Serialize)]
pub struct GraphSummary {
    pub done: usize,
    /// The nodes that are not killed.
    pub total: usize,
    pub sealed: bool,
    pub stuck: bool,
    /// Whether `topo run` has some of the nodes in hand.
    pub running: bool,
    /// In the order that `next` would hand them out.
    pub ready: Vec<Id>,
    /// Those whose gates should be run again.
    pub due: Vec<Id>,
    pub leased: Vec<Id>,
    pub needs_a_person: Vec<StuckReason>,
    pub next: Option<&'static str>,
    /// Stands for the nodes that are done, and their receipts.
    #[serde(skip)]
    proven: String,
}

#[derive(Serialize)]
pub struct StuckReason {
    pub id: Id,
    pub why: String,
}

/// What one agent session has been sent back to.
#[derive(Default, Serialize, Deserialize)]
struct Reminders {
    seen: Vec<String>,
    since_progress: u32,
}

impl Workspace {
    pub fn summary(&self) -> Result<GraphSummary> {
        let (snapshot, (assessment, sealed)) = self.load_cached(Snapshot::assess_whole)?;
        let done = assessment.in_state(State::Done);
        let proof_of = |&at: &usize| {
            let node = snapshot.node(at);
            format!("{} {}\n", node.id, node.receipt().map_or("", |receipt| &receipt.key))
        };
        let obstacle = |at| StuckReason {
            id: snapshot.node(at).id.clone(),
            why: snapshot.why(&assessment, at, &[]),
        };
        Ok(GraphSummary {
            done: done.len(),
            total: assessment.len() - assessment.in_state(State::Killed).len(),
            sealed,
            stuck: assessment.is_stuck(),
            running: snapshot.leases.values().any(|lease| lease.runner.is_some()),
            ready: snapshot.ids(snapshot.ready_in_order(&assessment)),
            due: snapshot.ids((0..assessment.len()).filter(|&at| assessment[at].is_due())),
            leased: snapshot.ids(assessment.in_state(State::Doing)),
            needs_a_person: snapshot.for_a_person(&assessment).into_iter().map(obstacle).collect(),
            next: snapshot.next_step(&assessment).filter(|_| !sealed),
            proven: Digest::of(done.iter().map(proof_of).collect::<String>()).short(),
        })
    }

    /// Counts one more reminder to `session`, and returns how many it has had since it last proved
    /// something. A state that it has been in before is no progress, so going in circles ends too.
    pub fn count_reminder(&self, session: &str, summary: &GraphSummary) -> Result<u32> {
        self.make_scratch()?;
        let folder = self.own_scratch("sessions");
        let file = folder.join(Digest::of(session).short());
        let saved = document::read_file(&file).unwrap_or_default();
        let mut reminders: Reminders = serde_json::from_slice(&saved).unwrap_or_default();
        if !reminders.seen.contains(&summary.proven) {
            reminders.seen.push(summary.proven.clone());
            reminders.since_progress = 0;
        }
        reminders.since_progress = reminders.since_progress.saturating_add(1);
        fs::create_dir_all(&folder)
            .and_then(|()| paths::remove_all(&file))
            .and_then(|()| fs::write(&file, serde_json::to_vec(&reminders)?))
            .map_err(|error| Error::unwritable(&file, &error))?;
        Ok(reminders.since_progress)
    }
}
