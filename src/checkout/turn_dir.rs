//! Prepares the folder, graph copy and environment that one turn runs with.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::pool::CheckoutSlot;
use super::source::CheckoutSource;
use crate::document::Viewer;
use crate::event::Stage;
use crate::model::{Effort, Id, Setting, Topology};
use crate::system::{atomic, paths};
use crate::workspace::{Context, FILE_NAME, GitWorkdir, IoContext, Result, Workspace};

pub struct TurnDir {
    /// The workdir, or its counterpart in a checkout.
    pub folder: PathBuf,
    /// The turn's own copy of the graph.
    pub graph: Option<PathBuf>,
    /// A private folder for the turn's files. Its path also marks the turn's processes.
    pub scratch_dir: PathBuf,
}

/// What a process is told about its turn.
#[derive(Clone, Copy)]
pub struct TurnLabel<'a> {
    /// `None` for the graph as a whole.
    pub node: Option<&'a Id>,
    pub attempt: u32,
    pub stage: Stage,
    pub effort: Option<Effort>,
    pub model: Option<&'a str>,
}

impl TurnDir {
    pub fn in_workdir(source: &CheckoutSource, scratch_dir: &Path) -> Result<Self> {
        Self::new(source, source.workdir.clone(), None, scratch_dir)
    }

    pub fn in_checkout(
        source: &CheckoutSource,
        slot: &mut CheckoutSlot,
        commit: &str,
    ) -> Result<Self> {
        let (git, top) = (source.git()?, slot.check_out(source, commit)?.top().to_owned());
        let folder = top.join(&git.prefix);
        fs::create_dir_all(&folder).writing(&folder)?;
        Self::new(source, folder, Some((git, &top)), &slot.scratch_dir)
    }

    fn new(
        source: &CheckoutSource,
        folder: PathBuf,
        checkout: Option<(&GitWorkdir, &Path)>,
        scratch_dir: &Path,
    ) -> Result<Self> {
        let copy = |workspace| copy_graph(workspace, &folder, checkout, scratch_dir);
        let graph = source.workspace.as_ref().map(copy).transpose()?;
        Ok(Self { folder, graph, scratch_dir: scratch_dir.to_owned() })
    }

    /// The environment variables of a worker, a judge or `th:setup`.
    pub fn env(&self, source: &CheckoutSource, label: TurnLabel) -> Vec<(&'static str, OsString)> {
        let mut env = vec![
            // No id starts with an underscore, so `_whole` cannot clash with a node.
            ("TOPO_NODE", label.node.map_or("_whole", Id::as_str).into()),
            ("TOPO_STAGE", label.stage.as_str().into()),
            ("TOPO_ATTEMPT", label.attempt.to_string().into()),
            ("TOPO_ORIGIN", source.workdir.clone().into()),
            ("TOPO_EFFORT", label.effort.map_or("", Effort::as_str).into()),
            ("TOPO_FILE", self.graph.clone().unwrap_or_default().into()),
            ("PATH", source.path.clone()),
        ];
        env.extend(label.model.map(|model| ("TOPO_MODEL", model.into())));
        env
    }
}

/// Copies the graph for an attempt, with `workdir` as its workdir, and returns the copy's path. The
/// copy goes at the real graph's place in `worktree` if it has one, and otherwise in `spare`.
fn copy_graph(
    workspace: &Workspace,
    workdir: &Path,
    worktree: Option<(&GitWorkdir, &Path)>,
    spare: &Path,
) -> Result<PathBuf> {
    let in_tree = worktree.and_then(|(git, top)| {
        Some(top.join(workspace.file().strip_prefix(&git.repository.top).ok()?))
    });
    let file = in_tree.unwrap_or_else(|| spare.join(FILE_NAME));
    let copy = Workspace::at(&Context::default(), file, None);
    let (document, workdir) = (workspace.read()?, path_clean::clean(workdir));
    let mut moved = None;
    if copy.workdir(&document.topology).is_none_or(|found| path_clean::clean(found) != workdir) {
        let mut topology = Topology::clone(&document.topology);
        let relative = paths::relative(copy.folder(), &workdir);
        topology.settings.set(Setting::Workdir, &relative.to_string_lossy());
        moved = document.rewrite(&topology, Viewer::Keep)?;
    }
    let file = copy.file();
    paths::remove_all(file).writing(file)?;
    atomic::create(file, moved.as_ref().unwrap_or(&document).bytes()).writing(file)?;
    Ok(file.to_owned())
}
