//! What an import did, and each place where the graph differs from the imported file.

use serde::Serialize;

use super::ImportFormat;
use crate::model::{Id, text};

words! {
    pub enum RemarkAction ("remark") {
        Renamed = "renamed",
        /// An edge was left out.
        Cut = "cut",
        Held = "held",
        Skipped = "skipped",
        Inferred = "inferred",
        /// The topology and the file differ, and the topology was left as it is.
        Kept = "kept",
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ImportRemark {
    pub action: RemarkAction,
    pub what: String,
    pub why: String,
    /// Whether the remark is about an error in the file, not just a difference from the topology.
    #[serde(rename = "fault")]
    pub is_fault: bool,
}

impl ImportRemark {
    pub fn new(action: RemarkAction, what: impl Into<String>, why: &str) -> Self {
        Self { action, what: text::clip(&what.into(), 500), why: why.into(), is_fault: false }
    }

    pub fn fault(action: RemarkAction, what: impl Into<String>, why: &str) -> Self {
        Self { is_fault: true, ..Self::new(action, what, why) }
    }
}

/// An edge of the plan: `to` waits for `from`.
#[derive(Debug, Serialize)]
pub struct ImportedEdge {
    pub from: Id,
    pub to: Id,
    /// Whether it comes only from the order of the file.
    pub inferred: bool,
}

/// A command of the plan that became a node's gate.
#[derive(Debug, Serialize)]
pub struct ImportedGate {
    pub id: Id,
    pub verify: String,
}

#[derive(Debug, Serialize)]
pub struct ImportSummary {
    pub format: ImportFormat,
    pub added: Vec<Id>,
    pub updated: Vec<Id>,
    pub unchanged: usize,
    pub remarks: Vec<ImportRemark>,
    /// The nodes whose tasks are no longer in the file.
    pub removed: Vec<Id>,
    pub edges: Vec<ImportedEdge>,
    pub gates: Vec<ImportedGate>,
    /// The plan's command that is the whole gate.
    pub verify: Option<String>,
}

impl ImportSummary {
    pub fn new(format: ImportFormat, remarks: Vec<ImportRemark>) -> Self {
        let [added, updated, removed] = [const { Vec::new() }; 3];
        let (edges, gates) = (Vec::new(), Vec::new());
        Self { format, added, updated, unchanged: 0, remarks, removed, edges, gates, verify: None }
    }

    pub fn remark(&mut self, action: RemarkAction, what: impl Into<String>, why: &str) {
        self.remarks.push(ImportRemark::new(action, what, why));
    }

    /// Groups the remarks by action and reason.
    pub fn grouped(&self) -> Vec<(RemarkAction, &str, Vec<&str>)> {
        let mut remarks: Vec<_> = self.remarks.iter().collect();
        remarks.sort_by_key(|remark| (remark.action, &remark.why));
        remarks
            .chunk_by(|a, b| (a.action, &a.why) == (b.action, &b.why))
            .map(|same| (same[0].action, &*same[0].why, same.iter().map(|it| &*it.what).collect()))
            .collect()
    }
}
