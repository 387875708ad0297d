//! The hooks that keep an agent working on a graph: whether it may stop, and what it is told.

mod briefing;
mod reminders;
pub mod settings;

use std::path::PathBuf;

use serde_json::Value;

pub use briefing::briefing;

use crate::query;
use crate::workspace::{Result, Workspace, attempted_node};

/// Caps blocked stops without progress. Claude Code's cap resets per tool call; Codex has none.
const MAX_BLOCKS: u32 = 3;

/// The JSON that a client sends to a hook on stdin. Any field may be missing.
pub struct Payload(Value);

pub enum StopDecision {
    /// The agent must keep working. Holds the message for the agent.
    Block(String),
    /// The agent may stop. Holds the reason.
    Allow(&'static str),
}

impl Payload {
    pub fn read(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    /// Where to look for the graph, in order. A hook itself starts wherever the agent last was.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let project = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
        project.into_iter().chain(self.0["cwd"].as_str().map(PathBuf::from))
    }

    /// Whether a background workflow is running; the agent is woken when it ends. Other background
    /// tasks do not count, because some, such as servers, never end.
    fn awaits_a_workflow(&self) -> bool {
        self.0["background_tasks"].as_array().into_iter().flatten().any(|task| {
            task["type"].as_str().is_some_and(|kind| kind.contains("workflow"))
                && !matches!(task["status"].as_str(), Some("completed" | "failed" | "killed"))
        })
    }
}

pub fn decide(workspace: &Workspace, payload: &Payload) -> Result<StopDecision> {
    if attempted_node().is_some() {
        return Ok(StopDecision::Allow("this is an attempt at one node"));
    }
    if payload.awaits_a_workflow() {
        return Ok(StopDecision::Allow("a workflow is running in the background"));
    }
    let summary = query::graph_summary(workspace)?;
    let session = payload.0["session_id"].as_str().unwrap_or_default();
    Ok(if summary.sealed {
        StopDecision::Allow("the graph is sealed")
    } else if summary.stuck {
        StopDecision::Allow("the graph is stuck, and needs a person")
    } else if summary.running {
        StopDecision::Allow("`topo run` is working on the graph")
    } else if summary.next.is_none() && summary.leased.is_empty() || summary.total == 0 {
        StopDecision::Allow("there is nothing to do")
    } else if reminders::count_reminder(workspace, session, &summary)? > MAX_BLOCKS {
        StopDecision::Allow("three reminders have brought no progress")
    } else {
        StopDecision::Block(briefing(workspace, &summary))
    })
}
