//! Detects the format of a plan.

use super::input::PlanInput;
use super::json::{Json, JsonEntries, is_conflict_marker};
use super::reader::PlanFormat;
use super::{
    ImportError, ImportFormat, backlog, beads, checklist, gsd, kiro, openspec, own, ralph, speckit,
    superpowers, taskmaster,
};

/// The formats that are not JSON. Each comes before those whose files it could be mistaken for.
const MOST_SPECIFIC_FIRST: [ImportFormat; 7] = [
    ImportFormat::Backlog,
    ImportFormat::Gsd,
    ImportFormat::SpecKit,
    ImportFormat::Kiro,
    ImportFormat::OpenSpec,
    ImportFormat::Superpowers,
    ImportFormat::Checklist,
];

pub fn reader(format: ImportFormat) -> &'static dyn PlanFormat {
    match format {
        ImportFormat::TaskMaster => &taskmaster::TaskMaster,
        ImportFormat::Beads => &beads::Beads,
        ImportFormat::SpecKit => &speckit::SpecKit,
        ImportFormat::Ralph => &ralph::Ralph,
        ImportFormat::Kiro => &kiro::Kiro,
        ImportFormat::OpenSpec => &openspec::OpenSpec,
        ImportFormat::Superpowers => &superpowers::Superpowers,
        ImportFormat::Gsd => &gsd::Gsd,
        ImportFormat::Backlog => &backlog::Backlog,
        ImportFormat::Checklist => &checklist::Checklist,
        ImportFormat::Topo => &own::TopoExport,
    }
}

/// The format of `input`, or `None` if it is in none.
pub fn format(input: &PlanInput) -> Result<Option<ImportFormat>, ImportError> {
    if is_json(&input.text) {
        return json_format(&input.text);
    }
    for format in MOST_SPECIFIC_FIRST {
        if reader(format).recognises(input)? {
            return Ok(Some(format));
        }
    }
    Ok(None)
}

/// The error for a file that is in no format.
pub fn not_a_plan(text: &str) -> ImportError {
    let problem = if text.trim().is_empty() {
        "it is empty"
    } else if is_json(text) {
        "it is JSON, with no \"tasks\", \"userStories\" or \"nodes\", and is not a beads issue"
    } else {
        "it is not JSON, and has no `- [ ] task`"
    };
    ImportError::new(problem, "`topo import --help` lists the formats")
}

fn is_json(text: &str) -> bool {
    let start = text.trim_start();
    // A leading `[` is not enough: a checklist may start with a link or a bare checkbox.
    let is_array = start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
    let has_a_stray_line = ["<<<<<<<", "//", "/*"].iter().any(|stray| start.starts_with(stray))
        && text.lines().any(|line| line.starts_with('{'));
    start.starts_with('{') || is_array || has_a_stray_line
}

fn json_format(text: &str) -> Result<Option<ImportFormat>, ImportError> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_record = |line: &str| line.starts_with('{') && line.ends_with('}');
    let starts_with_a_record = lines.next().is_some_and(|line| {
        line.len() > 1 && line.contains("\"id\"") || is_record(line) || is_conflict_marker(line)
    });
    let whole = match Json::new(text).parse::<JsonEntries>(text) {
        Ok(whole) => whole,
        Err(_) if text.trim_start().starts_with('[') => return Ok(Some(ImportFormat::Beads)),
        Err(_)
            if starts_with_a_record
                && lines.next().is_some_and(|it| it.starts_with(['{', '<'])) =>
        {
            return Ok(Some(ImportFormat::Beads));
        }
        Err(fault) => return Err(fault),
    };
    let has = |key| whole.get(key).is_some();
    Ok(if has("nodes") {
        Some(ImportFormat::Topo)
    } else if has("userStories") || has("stories") {
        Some(ImportFormat::Ralph)
    } else if has("id") && has("title") && !has("tasks") {
        Some(ImportFormat::Beads)
    } else {
        (!taskmaster::lists(&whole).is_empty()).then_some(ImportFormat::TaskMaster)
    })
}
