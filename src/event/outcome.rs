//! What became of an attempt, or of anything else that was done for a node.

use serde::Serialize;

use crate::model::{Id, Usage, text};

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
