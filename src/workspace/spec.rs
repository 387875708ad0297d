//! A node's spec, `nodes/<id>.md`: the part of its brief that people write in prose.

use std::fs;

use askama::Template;

use super::{Error, Result, Workspace};
use crate::model::Node;
use crate::model::markdown::{code, fenced};
use crate::system::atomic;

/// What goes in a spec and not in the graph.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub prompt: String,
    pub acceptance: Vec<String>,
}

#[derive(Template)]
#[template(path = "node.md")]
struct Spec<'a> {
    node: &'a Node,
    notes: &'a Notes,
}

pub fn default_path(node: &Node) -> String {
    format!("nodes/{}.md", node.id)
}

impl Workspace {
    /// Writes the node's spec, unless there is one. Says whether it did.
    pub(super) fn create_spec(&self, node: &Node, notes: &Notes) -> Result<bool> {
        let Some(spec) = &node.spec else { return Ok(false) };
        let path = self.folder().join(spec);
        atomic::create(&path, Spec { node, notes }.render()?.as_bytes())
            .map_err(|error| Error::unwritable(&path, &error))
    }

    /// Rewrites the sections of a spec that still read as they were generated, so that it does not
    /// go on quoting an old gate. A section that anyone has touched is theirs.
    pub(super) fn refresh_spec(&self, old: &Node, new: &Node) -> Result<()> {
        let Some(path) = new
            .spec
            .as_ref()
            .filter(|&spec| *spec == default_path(new))
            .map(|spec| self.folder().join(spec))
        else {
            return Ok(());
        };
        let Ok(present) = fs::read_to_string(&path) else { return Ok(()) };
        let render = |node| Spec { node, notes: &Notes::default() }.render();
        let (before, after) = (render(old)?, render(new)?);
        let (before, after): (Vec<_>, Vec<_>) =
            (before.split(HEADING).collect(), after.split(HEADING).collect());
        if before.len() != after.len() {
            return Ok(());
        }
        let refresh = |section| {
            before
                .iter()
                .position(|&generated| generated == section)
                .map_or(section, |nth| after[nth])
        };
        let refreshed = present.split(HEADING).map(refresh).collect::<Vec<_>>().join(HEADING);
        if refreshed != present {
            let _lock = self.lock()?;
            self.replace(&path, Some(present.as_bytes()), refreshed.as_bytes())?;
        }
        Ok(())
    }
}

const HEADING: &str = "\n## ";
