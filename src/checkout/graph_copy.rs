//! A checkout's own copy of the graph.

use std::path::{Path, PathBuf};

use crate::document::Viewer;
use crate::model::{Setting, Topology};
use crate::system::{atomic, paths};
use crate::workspace::{Context, FILE_NAME, GitWorkdir, IoContext, Result, Workspace};

/// Gives an attempt its own copy of the graph, whose workdir is `workdir`, and returns its path. In a
/// worktree, given with its site, it goes where the real one is. Failing that it goes in `spare`.
pub fn copy_graph(
    workspace: &Workspace,
    workdir: &Path,
    worktree: Option<(&GitWorkdir, &Path)>,
    spare: &Path,
) -> Result<PathBuf> {
    let in_tree = worktree.and_then(|(git, top)| {
        Some(top.join(workspace.file().strip_prefix(&git.repository.top).ok()?))
    });
    let copy =
        Workspace::at(&Context::default(), in_tree.unwrap_or_else(|| spare.join(FILE_NAME)), None);
    let (document, workdir) = (workspace.read()?, path_clean::clean(workdir));
    let mut moved = None;
    if copy.workdir(&document.topology).map(|found| path_clean::clean(&found))
        != Some(workdir.clone())
    {
        let mut topology = Topology::clone(&document.topology);
        let way = paths::relative(copy.folder(), &workdir);
        topology.settings.set(Setting::Workdir, &way.to_string_lossy());
        moved = document.rewrite(&topology, Viewer::Keep)?;
    }
    paths::remove_all(copy.file())
        .and_then(|()| atomic::create(copy.file(), moved.as_ref().unwrap_or(&document).bytes()))
        .writing(copy.file())?;
    Ok(copy.file().to_owned())
}
