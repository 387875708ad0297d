//! Appends to the workspace's Markdown logs. `FINDINGS.md` gets an entry for each outcome.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use askama::Template;

use super::{Context, now};
use crate::event::{Event, EventSink, OutcomeKind, OutcomeReport};
use crate::model::markdown::{fenced, inline};
use crate::model::text;
use crate::system::paths::friendly;

pub struct FindingsLog {
    pub path: PathBuf,
    /// Receives the warning if the file cannot be written.
    pub context: Context,
}

#[derive(Template)]
#[template(path = "finding.md")]
struct FindingTemplate<'a> {
    report: &'a OutcomeReport,
    at: String,
}

impl EventSink for FindingsLog {
    fn emit(&self, event: &Event) {
        if let Event::Outcome(report) = event
            && report.outcome != OutcomeKind::Skipped
        {
            append_entry(&self.context, &self.path, &FindingTemplate { report, at: now() });
        }
    }
}

/// Adds an entry to a Markdown log. A failure is only a warning, because the graph has the record.
pub fn append_entry(context: &Context, path: &Path, entry: &impl Template) {
    let append = || {
        // The workspace may come from an untrusted clone, where a link could lead anywhere.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let entry = entry.render().map_err(io::Error::other)?;
        let mut file = File::options().create(true).append(true).open(path)?;
        file.write_all(format!("\n{}\n", entry.trim()).as_bytes())
    };
    if let Err(error) = append() {
        context.warn(format!("cannot add to {}: {error}", friendly(path)));
    }
}
