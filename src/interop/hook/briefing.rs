//! Summarizes the goal and the frontier, briefly enough to repeat at every turn.

use crate::model::{Id, text};
use crate::query::GraphSummary;
use crate::system::paths::friendly;
use crate::workspace::Workspace;

/// The limits are in bytes, which track tokens more closely than characters do.
const GOAL_BYTES: usize = 600;
const LINE_BYTES: usize = 110;

pub fn briefing(workspace: &Workspace, summary: &GraphSummary) -> String {
    let file = clip_bytes(&text::one_line(&friendly(workspace.file())), LINE_BYTES);
    let progress = match summary {
        GraphSummary { sealed: true, .. } => return format!("The task graph {file} is sealed."),
        GraphSummary { stuck: true, .. } => "is stuck",
        _ => "is not finished",
    };
    let GraphSummary { done, total, .. } = summary;
    let mut lines = vec![format!("The task graph {file} {progress}: {done} of {total} done.")];

    let goal = clip_bytes(&quoted(&workspace.read_goal().unwrap_or_default()), GOAL_BYTES);
    lines.extend((!goal.is_empty()).then(|| format!("From its GOAL.md:\n{goal}")));

    let held: Vec<_> = summary.needs_a_person.iter().map(|obstacle| obstacle.id.clone()).collect();
    for (name, ids) in [
        ("ready", &summary.ready),
        ("due a recheck", &summary.due),
        ("leased", &summary.leased),
        ("for a person", &held),
    ] {
        lines.extend((!ids.is_empty()).then(|| format!("{name} ({}): {}", ids.len(), list(ids))));
    }
    lines.push(match summary.next {
        _ if summary.running => "`topo run` is working on it. Leave its nodes alone.".into(),
        _ if summary.stuck => "Tell the user what `topo status` says it needs.".into(),
        Some(command) => format!("Next: `{command}`. A node is done when `topo verify ID` passes."),
        None => "Finish what you hold with `topo verify ID`, or `topo release ID`.".into(),
    });
    lines.join("\n")
}

fn list(ids: &[Id]) -> String {
    clip_bytes(&text::join(ids.iter().take(LINE_BYTES), " "), LINE_BYTES)
}

/// Quotes Markdown with `> `, so it is not mistaken for topo's words. Drops comments and blanks.
fn quoted(markdown: &str) -> String {
    let mut parts = markdown.split("<!--");
    let first = parts.next().unwrap_or_default().to_owned();
    let shown = parts
        .fold(first, |shown, part| shown + part.split_once("-->").map_or(part, |(_, rest)| rest));
    let lines = shown.lines().map(text::one_line).filter(|line| !line.trim().is_empty());
    text::join(lines.map(|line| format!("> {line}")), "\n")
}

fn clip_bytes(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(bytes)]),
    }
}
