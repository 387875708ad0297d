//! Reads and measures `GOAL.md`, and works out the job's phase from it and the criteria.

use std::path::{Path, PathBuf};

use super::{Context, FILE_NAME, IoContext, Result, Snapshot, Workspace, resolve_within};
use crate::document;
use crate::model::Settings;
use crate::policy::criteria::{self, PhaseFacts, PhaseStatus};
use crate::proof::Assessment;

pub struct GoalLength {
    pub file: PathBuf,
    pub chars: usize,
    pub max: usize,
}

/// Measures the goal. `file` defaults to the workspace's `GOAL.md`, and `max` to its budget. A
/// named file needs no workspace, and prefers the budget of a topology in its own folder.
pub fn measure_goal(
    workspace: Result<Workspace>,
    file: Option<&Path>,
    max: Option<u32>,
) -> Result<GoalLength> {
    let (file, workspace) = match file {
        Some(file) => {
            let graph = file.with_file_name(FILE_NAME);
            let beside = Workspace::locate(&Context::default(), Some(&graph), None);
            (file.to_owned(), beside.or(workspace).ok())
        }
        None => workspace.map(|workspace| (workspace.folder().join("GOAL.md"), Some(workspace)))?,
    };
    let max = match (max, workspace) {
        (Some(max), _) => max,
        (None, Some(workspace)) => workspace.read()?.topology.settings.goal_budget(),
        (None, None) => Settings::default().goal_budget(),
    };
    let source = document::read_file(&file).and_then(document::decode_text).reading(&file)?;
    // Ignore the byte order mark and count CRLF once, so the editor does not affect the length.
    let text = source.trim_start_matches('\u{feff}');
    let chars = text.chars().count() - text.matches("\r\n").count();
    Ok(GoalLength { file, chars, max: max as usize })
}

impl Workspace {
    /// The job's current phase. `None` for a graph with no criteria.
    pub fn phase_status(
        &self,
        snapshot: &Snapshot,
        assessment: &Assessment,
        is_sealed: bool,
    ) -> Option<PhaseStatus> {
        let topology = &snapshot.topology;
        topology.criteria.first()?;
        let states: Vec<_> = assessment.iter().map(|node| (node.state, node.hold)).collect();
        let goal = measure_goal(Ok(self.clone()), None, Some(topology.settings.goal_budget()));
        let goal_chars = goal.ok().map(|goal| goal.chars);
        criteria::phase_status(topology, &PhaseFacts { states: &states, goal_chars, is_sealed })
    }

    pub fn read_goal(&self) -> Option<String> {
        let goal = resolve_within(&self.folder().join("GOAL.md"), self.folder())?;
        document::read_file(&goal).and_then(document::decode_text).ok()
    }
}
