//! Counts how often the Stop hook has sent an agent back to work.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::document;
use crate::proof::Digest;
use crate::query::GraphSummary;
use crate::system::paths;
use crate::workspace::{IoContext, Result, SESSIONS, Workspace};

/// The graph states in which one agent session was reminded, and its current reminder count.
#[derive(Default, Serialize, Deserialize)]
struct Reminders {
    seen: Vec<String>,
    since_progress: u32,
}

/// Records a reminder to `session`, and returns how many it has had since it last proved a node.
/// Returning to an earlier state is not progress, so an agent that loops also reaches the limit.
pub fn count_reminder(workspace: &Workspace, session: &str, summary: &GraphSummary) -> Result<u32> {
    workspace.make_scratch()?;
    let folder = workspace.own_scratch(SESSIONS);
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
        .writing(&file)?;
    Ok(reminders.since_progress)
}
