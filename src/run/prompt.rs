//! The brief that a worker is given. Text that anyone else wrote is fenced, and cannot pass for ours.

use std::fs::File;
use std::io::Read;

use askama::Template;

use super::executor::GIVE_UP;
use crate::model::markdown::{code, fenced};
use crate::model::{Node, Pattern, text};
use crate::policy::budget::Attempts;
use crate::workspace::{Result, Snapshot, Verdict, Workspace};

const MOST_PROSE_CHARS: usize = 50_000;
const MOST_DIFF_CHARS: usize = 8_000;

#[derive(Template)]
#[template(path = "do.md")]
struct Brief<'a> {
    node: &'a Node,
    budget: Attempts,
    goal: Option<String>,
    spec: Option<String>,
    allowed: Vec<Pattern>,
    /// What the gate has just shown.
    gate_is_green: bool,
    gate_says: &'a str,
    conflict: Option<&'a str>,
    diff: Option<String>,
    is_agent: bool,
}

pub struct Circumstances<'a> {
    /// The verdict of the gate that ran before the attempt.
    pub verdict: &'a Verdict,
    /// Why the last attempt would not merge, if that is what became of it.
    pub conflict: Option<&'a str>,
    pub is_agent: bool,
}

pub fn to_do(
    workspace: &Workspace,
    snapshot: &Snapshot,
    node: &Node,
    given: &Circumstances,
) -> Result<String> {
    let prose = |text: String| text::clip(&text, MOST_PROSE_CHARS);
    let diff = File::open(workspace.kept_diff(snapshot, &node.id)).and_then(|file| {
        let mut start = Vec::new();
        file.take(4 * MOST_DIFF_CHARS as u64 + 1).read_to_end(&mut start)?;
        Ok(text::clip(&String::from_utf8_lossy(&start), MOST_DIFF_CHARS))
    });
    let brief = Brief {
        node,
        budget: Attempts::of(&snapshot.topology, node),
        goal: workspace.read_goal().map(prose),
        spec: workspace.read_spec(snapshot, node.id.as_str()).map(prose),
        allowed: snapshot.topology.settings.allow_writes(),
        gate_is_green: given.verdict.is_good(),
        gate_says: given.verdict.run.as_ref().map_or("", |run| &run.tail),
        conflict: given.conflict,
        diff: diff.ok(),
        is_agent: given.is_agent,
    };
    Ok(brief.render()? + "\n")
}

fn paths(patterns: &[Pattern]) -> String {
    text::join(patterns.iter().map(code), ", ")
}

fn lines(first: &str, rest: &str) -> String {
    format!("{first}\n{rest}").trim().to_owned()
}
