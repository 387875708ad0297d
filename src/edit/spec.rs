//! Writes and updates a node's spec, `nodes/<id>.md`, which describes the task in prose.

use std::collections::HashSet;
use std::path::PathBuf;

use askama::Template;

use crate::document;
use crate::model::markdown::{code, fenced};
use crate::model::{Id, Node};
use crate::system::atomic;
use crate::workspace::{Error, IoContext, Result, Workspace};

/// The text that is stored in a spec and not in the graph.
#[derive(Clone, Debug, Default)]
pub struct SpecNotes {
    pub prompt: String,
    pub acceptance: Vec<String>,
}

#[derive(Template)]
#[template(path = "node.md")]
struct SpecTemplate<'a> {
    node: &'a Node,
    notes: &'a SpecNotes,
}

impl SpecNotes {
    pub fn is_empty(&self) -> bool {
        self.prompt.is_empty() && self.acceptance.is_empty()
    }
}

pub fn default_path(id: &Id) -> String {
    format!("nodes/{id}.md")
}

pub fn default_file(workspace: &Workspace, id: &Id) -> PathBuf {
    workspace.folder().join(default_path(id))
}

/// The node's spec file, if the node names the default path.
pub fn own_file(workspace: &Workspace, node: &Node) -> Option<PathBuf> {
    (node.spec == Some(default_path(&node.id))).then(|| default_file(workspace, &node.id))
}

pub fn render(node: &Node, notes: &SpecNotes) -> Result<String> {
    Ok(SpecTemplate { node, notes }.render()?)
}

/// The part of a spec that [`SpecNotes`] fill, or the whole spec if its headings were changed.
pub fn notes_in(spec: &str) -> &str {
    let (start, end) = (spec.find("\n## Agent prompt\n"), spec.rfind("\n## Verify\n"));
    start.zip(end).and_then(|(start, end)| spec.get(start..end)).unwrap_or(spec)
}

/// Writes the node's spec, unless it exists. Returns whether the file was created.
pub fn create_spec(workspace: &Workspace, node: &Node, notes: &SpecNotes) -> Result<bool> {
    let Some(spec) = &node.spec else { return Ok(false) };
    let path = workspace.folder().join(spec);
    atomic::create(&path, render(node, notes)?.as_bytes()).writing(&path)
}

/// Reads the node's spec, if the node names the default path.
pub fn own_spec(workspace: &Workspace, node: &Node) -> Option<String> {
    document::read_text(&own_file(workspace, node)?).ok()
}

/// Writes `spec` for the node. If a spec exists, replaces only its notes, and only if they are
/// `replaceable`. Returns whether the file now has the notes of `spec`.
pub fn put_notes(
    workspace: &Workspace,
    id: &Id,
    spec: &str,
    replaceable: impl Fn(&str) -> bool,
) -> Result<bool> {
    let path = default_file(workspace, id);
    let unwritable = |error| graph_was_saved(Error::unwritable(&path, &error));
    if atomic::create(&path, spec.as_bytes()).map_err(unwritable)? {
        return Ok(true);
    }
    let Ok(present) = document::read_text(&path) else { return Ok(false) };
    let old = notes_in(&present);
    let ticked: HashSet<_> = old.lines().filter_map(|line| line.strip_prefix("- [x] ")).collect();
    let keep_tick = |line: &str| match line.strip_prefix("- [ ] ") {
        Some(item) if ticked.contains(item.trim_end()) => format!("- [x] {item}"),
        _ => line.to_owned(),
    };
    let new = &*notes_in(spec).split_inclusive('\n').map(keep_tick).collect::<String>();
    if old == new || !replaceable(old) {
        return Ok(old == new);
    }
    let _lock = workspace.lock()?;
    workspace.replace(&path, Some(present.as_bytes()), present.replacen(old, new, 1).as_bytes())
}

/// Regenerates the sections of a spec that nobody has edited, so that it does not quote an old
/// gate. Edited sections are left unchanged.
pub fn refresh_spec(workspace: &Workspace, old: &Node, new: &Node) -> Result<()> {
    let Some(path) = own_file(workspace, new) else { return Ok(()) };
    let Ok(present) = document::read_text(&path) else { return Ok(()) };
    let notes = SpecNotes::default();
    let (before, after) = (render(old, &notes)?, render(new, &notes)?);
    let before: Vec<_> = before.split(HEADING).collect();
    let after: Vec<_> = after.split(HEADING).collect();
    if before.len() != after.len() {
        return Ok(());
    }
    let refresh = |section| {
        before.iter().position(|&generated| generated == section).map_or(section, |nth| after[nth])
    };
    let refreshed = present.split(HEADING).map(refresh).collect::<Vec<_>>().join(HEADING);
    if refreshed != present {
        let _lock = workspace.lock()?;
        workspace.replace(&path, Some(present.as_bytes()), refreshed.as_bytes())?;
    }
    Ok(())
}

const HEADING: &str = "\n## ";

pub fn graph_was_saved(error: Error) -> Error {
    let fix = "the graph was saved; only this spec was not, so write it by hand";
    Error { fix: fix.into(), ..error }
}
