//! The goal's length, against its budget.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::error::{IoContext, Result};
use super::{FILE_NAME, Workspace, resolve_within};
use crate::document::{self, Source};
use crate::model::Settings;

pub struct GoalLength {
    pub file: PathBuf,
    pub chars: usize,
    pub max: usize,
}

/// `file` defaults to the workspace's GOAL.md, and `max` to its budget. A named file needs no
/// workspace, and takes its budget from a topology beside it before any other.
pub fn measure_goal(
    workspace: Result<Workspace>,
    file: Option<&Path>,
    max: Option<u32>,
) -> Result<GoalLength> {
    let (file, workspace) = match file {
        Some(file) => {
            let beside =
                Workspace::locate(&Context::default(), Some(&file.with_file_name(FILE_NAME)), None);
            (file.to_owned(), beside.or(workspace).ok())
        }
        None => workspace.map(|workspace| (workspace.folder().join("GOAL.md"), Some(workspace)))?,
    };
    let max = match (max, workspace) {
        (Some(max), _) => max,
        (None, Some(workspace)) => workspace.read()?.topology.settings.goal_budget(),
        (None, None) => Settings::default().goal_budget(),
    };
    let source = Source::decode(document::read_file(&file).reading(&file)?);
    // The same words have the same length whichever editor saved them.
    let text = source.text().trim_start_matches('\u{feff}');
    Ok(GoalLength {
        chars: text.chars().count() - text.matches("\r\n").count(),
        max: max as usize,
        file,
    })
}

impl Workspace {
    pub fn read_goal(&self) -> Option<String> {
        let goal = resolve_within(&self.folder().join("GOAL.md"), self.folder())?;
        Some(Source::decode(document::read_file(&goal).ok()?).text().to_owned())
    }
}
