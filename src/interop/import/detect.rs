//! Detects the format of a JSON plan.

use super::json::{Json, JsonEntries, is_conflict_marker};
use super::{ImportError, ImportFormat};
use crate::workspace::Result;

/// Which format a file that starts as JSON is in.
pub fn json_format(text: &str) -> Result<ImportFormat, ImportError> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_record = |line: &str| line.starts_with('{') && line.ends_with('}');
    let starts_with_a_record = lines.next().is_some_and(|line| {
        line.len() > 1 && line.contains("\"id\"") || is_record(line) || is_conflict_marker(line)
    });
    let whole = match Json::new(text).parse::<JsonEntries>(text) {
        Ok(whole) => whole,
        Err(_) if text.trim_start().starts_with('[') => return Ok(ImportFormat::Beads),
        Err(_)
            if starts_with_a_record
                && lines.next().is_some_and(|it| it.starts_with(['{', '<'])) =>
        {
            return Ok(ImportFormat::Beads);
        }
        Err(fault) => return Err(fault),
    };
    let has = |key| whole.get(key).is_some();
    if has("nodes") {
        Ok(ImportFormat::Topo)
    } else if has("userStories") {
        Ok(ImportFormat::Ralph)
    } else if has("id") && has("title") && !has("tasks") {
        Ok(ImportFormat::Beads)
    } else if !super::taskmaster::lists(&whole).is_empty() {
        Ok(ImportFormat::TaskMaster)
    } else {
        Err(ImportError::new(
            "it is JSON, with no \"tasks\", \"userStories\" or \"nodes\", and is not a beads issue",
            "`topo import --help` lists the formats",
        ))
    }
}
