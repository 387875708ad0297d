//! The state that the live page shows, cached until the project changes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::document::Excerpt;
use crate::model::{Id, State, text};
use crate::policy::criteria::Phase;
use crate::proof::ChangeStamp;
use crate::query::{self, PageState};
use crate::workspace::{Error, ErrorKind, GraphAssessment, Result, Snapshot, Workspace};

const MAX_ERRORS: usize = 100;

pub struct PageCache {
    pub state: PageState,
    /// A [`LiveState`], as JSON.
    pub report: String,
    pub version: String,
    /// The change stamp, taken before `state` is computed so that a change meanwhile is not missed.
    stamp: String,
    /// Whether the stamp was the same twice in a row. Until then the cache is not trusted, because
    /// a second edit within one clock tick could leave the stamp unchanged.
    is_settled: bool,
}

/// The state that is computed rather than stored in the file. `assets/viewer/live.js` reads it.
#[derive(Default, Serialize)]
struct LiveState {
    version: String,
    /// The version of the page that this state belongs to.
    page: String,
    complete: bool,
    phase: Option<Phase>,
    errors: Vec<String>,
    nodes: BTreeMap<Id, LiveNode>,
}

#[derive(Serialize)]
struct LiveNode {
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    /// Whether the node's gate is running.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    checking: bool,
    /// How the node differs from its receipt, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<String>,
    /// The paths of the files named in `changes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed: Vec<String>,
}

impl PageCache {
    pub fn new(workspace: &Workspace) -> Self {
        let state = query::page_state(workspace);
        let failed = |error: &Error| LiveState { errors: describe(error), ..LiveState::default() };
        let mut report = match &state.assessed {
            Ok(assessed) => live_state(workspace, &state.snapshot, assessed)
                .unwrap_or_else(|error| failed(&error)),
            Err(error) => failed(error),
        };
        let as_json = |report: &LiveState| serde_json::to_string(report).unwrap_or_default();
        report.page = ChangeStamp::new(&state.page).finish();
        report.version = ChangeStamp::new(as_json(&report)).finish();
        let (json, version) = (as_json(&report), report.version);
        Self { state, report: json, version, stamp: String::new(), is_settled: false }
    }

    pub fn refresh(&mut self, workspace: &Workspace) {
        let stamp = query::change_stamp(workspace, &self.state.snapshot);
        let is_settled = stamp == self.stamp;
        if !(is_settled && self.is_settled) {
            *self = Self { stamp, is_settled, ..Self::new(workspace) };
        }
    }
}

fn live_state(
    workspace: &Workspace,
    snapshot: &Snapshot,
    assessed: &GraphAssessment,
) -> Result<LiveState> {
    let GraphAssessment { assessment, is_sealed } = assessed;
    let running = query::running_gates(workspace);
    // Keys are computed lazily, so only a stale node's files are reread to find what changed.
    let mut keys = snapshot.keys();
    let mut report = LiveState {
        complete: *is_sealed,
        phase: workspace.phase_status(snapshot, assessment, *is_sealed).map(|status| status.phase),
        ..LiveState::default()
    };
    for (at, node) in snapshot.topology.nodes.iter().enumerate() {
        let changes = query::changes(snapshot, assessment, &mut keys, at)?;
        let entry = LiveNode {
            state: assessment[at].state,
            agent: snapshot.leases.get(&node.id).map(|lease| lease.agent.clone()),
            checking: running.contains(node.id.as_str()),
            changes: changes.iter().map(ToString::to_string).collect(),
            changed: changes.iter().filter_map(|change| change.file()).map(str::to_owned).collect(),
        };
        report.nodes.insert(node.id.clone(), entry);
    }
    Ok(report)
}

fn describe(error: &Error) -> Vec<String> {
    match &error.kind {
        ErrorKind::Invalid { errors, .. } => {
            let describe = |error: &Excerpt| {
                format!("Line {}: {} ({})", error.line, text::clip(&error.message, 200), error.fix)
            };
            errors.iter().take(MAX_ERRORS).map(describe).collect()
        }
        _ => vec![format!("{} ({})", error.message, error.fix)],
    }
}
