//! What came of something that a run did for a node, and its entry in `FINDINGS.md`.

use std::fs::File;
use std::io::{self, Write};

use askama::Template;
use serde::Serialize;

use super::{Workspace, now};
use crate::model::markdown::{fenced, inline};
use crate::model::{Id, Usage, text};
use crate::system::paths::friendly;

#[derive(Clone, Debug, Serialize)]
pub struct OutcomeReport {
    pub node: Id,
    /// An attempt's [`Outcome`](crate::model::Outcome), or a word for what happened instead of one.
    pub outcome: &'static str,
    /// Whether it was taken from the node's attempts.
    pub counted: bool,
    pub why: String,
    pub attempt: Option<u32>,
    pub executor: Option<String>,
    /// For an executor's fault, its kind.
    pub fault: Option<&'static str>,
    /// The end of the output of the gate that failed.
    pub tail: String,
    /// The worker's last words.
    pub message: String,
    #[serde(flatten)]
    pub usage: Usage,
}

impl OutcomeReport {
    pub fn new(node: &Id, outcome: &'static str, why: impl Into<String>) -> Self {
        Self {
            node: node.clone(),
            outcome,
            counted: false,
            why: why.into(),
            attempt: None,
            executor: None,
            fault: None,
            tail: String::new(),
            message: String::new(),
            usage: Usage::default(),
        }
    }

    /// Which attempt it was, whose, and what it took.
    pub fn remarks(&self) -> String {
        let attempt = self.attempt.map(|attempt| format!("attempt {attempt}"));
        let all = [attempt, self.executor.clone(), Some(self.usage.to_string())];
        text::join(all.into_iter().flatten().filter(|remark| !remark.is_empty()), ", ")
    }
}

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
    pub(super) fn append_to(&self, name: &str, entry: &impl Template) {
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
