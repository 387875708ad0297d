//! The result of an edit, with its warnings.

use serde::Serialize;

use crate::model::{Id, Node};
use crate::policy;
use crate::workspace::UpdateResult;

#[derive(Debug, Default, Serialize)]
pub struct EditResult {
    pub changed: bool,
    /// Whether the file is free of errors. An edit may fix some and leave others.
    pub valid: bool,
    /// Live nodes that depend on one that was killed or removed.
    pub stranded: Vec<Id>,
    pub warnings: Vec<String>,
}

impl EditResult {
    pub fn new<T>(saved: &UpdateResult<T>, touched: &[Node]) -> Self {
        let graph = saved.after.iter().map(|after| &after.topology);
        let unknown = graph.flat_map(|it| policy::lint_satisfies(it, touched.iter().enumerate()));
        let warnings = touched.iter().flat_map(|node| policy::lint_node(0, node)).chain(unknown);
        Self {
            changed: saved.changed,
            valid: saved.after.is_some(),
            stranded: Vec::new(),
            warnings: warnings.map(|warning| warning.to_string()).collect(),
        }
    }
}
