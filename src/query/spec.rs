//! Reads a node's spec.

use crate::document::{self, Source};
use crate::workspace::{Snapshot, Workspace, resolve_within};

const SPEC_EXTENSIONS: [&str; 3] = ["md", "markdown", "txt"];

/// A node's spec, provided that it is a text file inside the workspace or the workdir. The
/// topology may be a stranger's, and must not be a way to read just anything.
pub fn read_spec(workspace: &Workspace, snapshot: &Snapshot, id: &str) -> Option<String> {
    let spec = workspace.folder().join(snapshot.node(snapshot.dag.find(id)?).spec.as_ref()?);
    let homes = [
        Some(workspace.folder()),
        snapshot.scope.workdir().ok().filter(|workdir| workspace.folder().starts_with(workdir)),
    ];
    let spec = homes.into_iter().flatten().find_map(|home| resolve_within(&spec, home))?;
    let is_text = SPEC_EXTENSIONS.iter().any(|known| {
        spec.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known))
    });
    Some(Source::decode(document::read_file(&spec).ok().filter(|_| is_text)?).text().to_owned())
}
