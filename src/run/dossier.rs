//! What executors are told of a node. In every prompt, text that anyone else wrote is fenced, and so
//! cannot pass for ours.

use std::fs::File;
use std::io::Read;

use crate::model::markdown::code;
use crate::model::{Node, Pattern, text};
use crate::policy::budget::Budget;
use crate::workspace::{Snapshot, Workspace};

const MOST_PROSE_CHARS: usize = 50_000;
const MOST_DIFF_CHARS: usize = 8_000;

pub struct Dossier {
    pub node: Node,
    pub budget: Budget,
    pub goal: Option<String>,
    pub spec: Option<String>,
    pub allowed: Vec<Pattern>,
    /// The start of the last diff that did not land.
    pub diff: Option<String>,
}

impl Dossier {
    pub fn new(workspace: &Workspace, snapshot: &Snapshot, node: &Node) -> Self {
        let diff = File::open(workspace.kept_diff(snapshot, &node.id)).and_then(|file| {
            let mut start = Vec::new();
            file.take(4 * MOST_DIFF_CHARS as u64 + 1).read_to_end(&mut start)?;
            Ok(text::clip(&String::from_utf8_lossy(&start), MOST_DIFF_CHARS))
        });
        Self {
            node: node.clone(),
            budget: Budget::of_attempts(&snapshot.topology, node),
            goal: workspace.read_goal().map(prose),
            spec: workspace.read_spec(snapshot, node.id.as_str()).map(prose),
            allowed: snapshot.topology.settings.allow_writes(),
            diff: diff.ok(),
        }
    }

    /// The goal and the spec, by the names that a quote of them would give.
    pub fn texts(&self) -> Vec<(&str, &str)> {
        let spec = self.node.spec.as_deref().and_then(|spec| spec.rsplit('/').next());
        [Some("GOAL.md").zip(self.goal.as_deref()), spec.zip(self.spec.as_deref())]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn heading(&self) -> String {
        lines(&self.node.title, &self.node.objective)
    }

    pub fn failure(&self) -> Option<String> {
        self.node.failure().map(|failure| lines(&failure.cause, &failure.tail))
    }
}

pub fn prose(text: String) -> String {
    text::clip(&text, MOST_PROSE_CHARS)
}

pub fn paths(patterns: &[Pattern]) -> String {
    text::join(patterns.iter().map(code), ", ")
}

fn lines(first: &str, rest: &str) -> String {
    format!("{first}\n{rest}").trim().to_owned()
}
