//! Saves finished work until it has landed or failed, so that a run that ends first wastes none.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::queued::QueuedAttempt;
use crate::checkout::BeyondDiff;
use crate::landing::SubmittedWork;
use crate::model::Node;
use crate::system::git::{Diff, Repository};
use crate::system::paths::AnyPath;
use crate::system::{atomic, paths};
use crate::workspace::{IoContext, Result, Snapshot, Workspace};

const RECORD: &str = "work.json";
/// No ref points to the diff's contents, so git may remove them from the repository.
const PACK: &str = "contents.pack";

#[derive(Serialize, Deserialize)]
pub struct SavedWork<A = QueuedAttempt> {
    pub attempt: A,
    /// The node's [`Node::history_length`]. A greater one means that this attempt has ended.
    after: usize,
    pub was_reviewed: bool,
    pub diff: Diff,
    folders: Vec<AnyPath>,
    #[serde(default)]
    removed_folders: Vec<AnyPath>,
}

/// Saves the attempt's `work`, if it is a diff that may land. `node` is as it was at the start.
pub fn save_work(
    workspace: &Workspace,
    (attempt, work): (&QueuedAttempt, &SubmittedWork),
    node: &Node,
    was_reviewed: bool,
) -> Result<()> {
    let SubmittedWork::Diff { edits, beyond, .. } = work else { return Ok(()) };
    let graph = workspace.load_unchecked()?;
    let Some(git) = graph.git().filter(|_| beyond.in_submodules.is_empty()) else { return Ok(()) };
    let diff = crate::checkout::without_bookkeeping(&graph, edits);
    let folder = workspace.queued_work(&graph).join(node.id.as_str());
    paths::remove_all(&folder).writing(&folder)?;
    let packed = git.repository.pack_diff(&diff, &folder.join(PACK));
    packed.inspect_err(|_| _ = paths::remove_all(&folder))?;
    let [folders, removed_folders] = [&beyond.folders, &beyond.removed_folders]
        .map(|paths| paths.iter().cloned().map(AnyPath).collect());
    let after = node.history_length();
    let saved = SavedWork { attempt, after, was_reviewed, diff, folders, removed_folders };
    atomic::write_json(&folder.join(RECORD), &saved).writing(&folder)
}

/// Reads the work that earlier runs have saved, oldest first, and puts its contents back in the
/// repository. What was only partly written is removed.
pub fn saved_work(
    workspace: &Workspace,
    graph: &Snapshot,
    repository: &Repository,
) -> Vec<SavedWork> {
    let read = |folder: &Path| -> io::Result<_> {
        let saved: SavedWork = serde_json::from_slice(&fs::read(folder.join(RECORD))?)?;
        repository
            .unpack(fs::File::open(folder.join(PACK))?)
            .map_err(|it| io::Error::other(it.to_string()))?;
        Ok((folder.join(RECORD).metadata()?.modified()?, saved))
    };
    let folders = fs::read_dir(workspace.queued_work(graph)).into_iter().flatten().flatten();
    let read = |folder: PathBuf| read(&folder).inspect_err(|_| _ = paths::remove_all(&folder)).ok();
    let mut all = Vec::from_iter(folders.filter_map(|entry| read(entry.path())));
    all.sort_by_key(|(time, _)| *time);
    all.into_iter().map(|(_, saved)| saved).collect()
}

impl SavedWork {
    /// Whether the attempt that made this work has not been recorded.
    pub fn is_open(&self, node: &Node) -> bool {
        node.history_length() == self.after
    }

    pub fn into_parts(self) -> (QueuedAttempt, SubmittedWork) {
        let [folders, removed_folders] = [self.folders, self.removed_folders]
            .map(|paths| paths.into_iter().map(|path| path.0).collect());
        let beyond = BeyondDiff { folders, removed_folders, ..BeyondDiff::default() };
        (self.attempt, SubmittedWork::Diff { edits: self.diff, beyond, files: None })
    }
}
