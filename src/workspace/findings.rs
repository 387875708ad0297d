//! What came of something that a run did for a node, and its entry in `FINDINGS.md`.

use std::fs::File;
use std::io::{self, Write};

use askama::Template;

use super::{Workspace, now};
use crate::event::OutcomeReport;
use crate::model::markdown::{fenced, inline};
use crate::model::text;
use crate::system::paths::friendly;

#[derive(Template)]
#[template(path = "finding.md")]
struct FindingTemplate<'a> {
    report: &'a OutcomeReport,
    at: String,
}

impl Workspace {
    pub fn add_finding(&self, report: &OutcomeReport) {
        self.append_to("FINDINGS.md", &FindingTemplate { report, at: now() });
    }

    /// The graph has the record, so a file that cannot be added to stops nothing.
    pub fn append_to(&self, name: &str, entry: &impl Template) {
        let path = self.folder().join(name);
        let append = || {
            // The workspace may be a stranger's, and a link could lead anywhere.
            if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
                return Err(io::Error::other("it is not an ordinary file"));
            }
            let entry = entry.render().map_err(io::Error::other)?;
            let mut file = File::options().create(true).append(true).open(&path)?;
            file.write_all(format!("\n{}\n", entry.trim()).as_bytes())
        };
        if let Err(error) = append() {
            (self.tell)(&format!("cannot add to {}: {error}", friendly(&path)));
        }
    }
}
