//! Finds the ignored files that would outlast the folder they are in, or block a new file.
//!
//! A diff holds no ignored files. Without this, a package that a worker has deleted would live on
//! as its `__pycache__`, and a folder with a cache in it could never become a file.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::submission::Submission;
use crate::checkout::CACHES;
use crate::model::Node;
use crate::system::git::Edit;
use crate::system::paths;
use crate::workspace::{GitWorkdir, Result, undo};

/// The most files that are removed for one folder. Each is copied first, for the undo.
const MAX_FILES: usize = 1000;

#[derive(Default)]
pub struct Leftovers {
    /// The files that are removed with the diff.
    pub removed: BTreeSet<PathBuf>,
    /// The removed folders that stay, as their ignored files are too many or are not the node's.
    pub staying: Vec<PathBuf>,
    /// The new files whose way cannot be cleared, for the same reasons.
    pub blocked: Vec<PathBuf>,
}

impl Leftovers {
    /// `edits` are the ones that will land. `beneath` says whether a queued diff edits a path.
    pub fn find(
        git: &GitWorkdir,
        node: &Node,
        submission: &Submission,
        edits: &[Edit],
        beneath: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let top = &git.repository.top;
        let edited: HashSet<_> = edits.iter().map(|edit| &*edit.path).collect();
        let is_own = |file: &PathBuf| {
            let name = file.strip_prefix(&git.prefix).unwrap_or(file).to_string_lossy();
            node.files.is_empty()
                || node.outputs().any(|pattern| pattern.covers(&name))
                || file.iter().any(|part| CACHES.iter().any(|cache| part == *cache))
        };
        let added = edits.iter().filter(|edit| edit.before.is_none()).map(|edit| &edit.path);
        let added = added.filter(|path| !paths::is_plain_file(top, path));
        let folders = submission.beyond_diff().into_iter().flat_map(|it| &it.removed_folders);

        let mut leftovers = Self::default();
        for (path, is_added) in added.map(|it| (it, true)).chain(folders.map(|it| (it, false))) {
            let others = undo::obstructions(top, path);
            let others = others.filter(|file| !edited.contains(&**file) && !beneath(file));
            let others = Vec::from_iter(others.take(MAX_FILES + 1));
            // A file that is not ignored is the user's, and the merge decides what becomes of it.
            if git.repository.ignored(&others)?.len() < others.len() {
                continue;
            }
            match others.len() <= MAX_FILES && others.iter().all(is_own) {
                true => leftovers.removed.extend(others),
                false if is_added => leftovers.blocked.push(path.clone()),
                false => leftovers.staying.push(path.clone()),
            }
        }
        Ok(leftovers)
    }
}
