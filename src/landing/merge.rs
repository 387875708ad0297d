//! A diff, made again on top of what the user's tree holds now.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::scope::AllowedEdits;
use crate::system::git::{Diff, Edit, Index, TreeEntry};
use crate::system::paths;
use crate::workspace::{FileStates, GitWorkdir, Result, undo};

pub struct DiffMerger<'a> {
    git: &'a GitWorkdir,
    diff: &'a [Edit],
    scratch: &'a Path,
    /// Taken first, so that a file which changes during the merge cannot be overwritten.
    pub seen: FileStates,
    ours: BTreeMap<PathBuf, TreeEntry>,
}

impl<'a> DiffMerger<'a> {
    pub fn new(git: &'a GitWorkdir, diff: &'a [Edit], scratch: &'a Path) -> Result<Self> {
        let state = |edit: &Edit| undo::state(&git.repository.top, &edit.path);
        let seen = diff.iter().map(|edit| Ok((edit.path.clone(), state(edit)?)));
        let seen = seen.collect::<Result<_>>()?;
        let ours = present(git, diff, |edit| &edit.before, scratch)?;
        Ok(Self { git, diff, scratch, seen, ours })
    }

    /// The edits that the tree does not have already.
    pub fn new_edits(&self) -> impl Iterator<Item = &Edit> {
        self.diff.iter().filter(|edit| self.ours.get(&edit.path) != edit.after.as_ref())
    }

    /// The edits to make, or else the paths that conflict.
    pub fn merge(&self, allowed: &AllowedEdits) -> Result<Result<Diff, Vec<PathBuf>>> {
        let (mut merged, mut conflicts) = (Diff::new(), Vec::new());
        for (nth, edit) in allowed.work.iter().chain(&allowed.incidental).enumerate() {
            match self.git.repository.rebase(edit, self.ours.get(&edit.path), self.scratch)? {
                Some(edit) if edit.before == edit.after => {}
                Some(edit) => merged.push(edit),
                None if nth < allowed.work.len() => conflicts.push(edit.path.clone()),
                None => {}
            }
        }
        let removed: HashSet<_> =
            merged.iter().filter(|edit| edit.after.is_none()).map(|edit| &*edit.path).collect();
        let added = merged.iter().filter(|edit| edit.before.is_none());
        let top = &self.git.repository.top;
        let obstructed = added.filter(|edit| undo::is_obstructed(top, &edit.path, &removed));
        conflicts.extend(obstructed.map(|edit| edit.path.clone()));
        Ok(if conflicts.is_empty() { Ok(merged) } else { Err(conflicts) })
    }
}

/// `diff`, with any changes that the gates have since made to its files in the user's tree.
pub fn with_later_changes(git: &GitWorkdir, diff: &[Edit], scratch: &Path) -> Result<Diff> {
    let mut now = present(git, diff, |edit| &edit.after, scratch)?;
    let edits = diff.iter().map(|edit| Edit { after: now.remove(&edit.path), ..edit.clone() });
    Ok(edits.filter(|edit| edit.before != edit.after).collect())
}

/// Writes what `diff` adds or changes under `folder`, as a checkout would have it.
pub fn write_out(git: &GitWorkdir, diff: &[Edit], folder: &Path, scratch: &Path) -> Result<()> {
    if diff.iter().all(|edit| edit.after.is_none()) {
        return Ok(());
    }
    let index = Index::empty(&git.repository, &scratch.join("landing.index"))?;
    index.set(diff.iter().map(|edit| (&*edit.path, edit.after.as_ref())))?;
    Ok(index.write_out(folder)?)
}

/// What the user's tree holds at the diff's paths. Git decides line ends and modes by what a file was
/// `like`, so the index starts from that.
fn present(
    git: &GitWorkdir,
    diff: &[Edit],
    like: fn(&Edit) -> &Option<TreeEntry>,
    scratch: &Path,
) -> Result<BTreeMap<PathBuf, TreeEntry>> {
    let files: Vec<_> =
        diff.iter().filter(|edit| paths::is_plain_file(&git.repository.top, &edit.path)).collect();
    if files.is_empty() {
        return Ok(BTreeMap::new());
    }
    let index = Index::empty(&git.repository, &scratch.join("merge.index"))?;
    let like = |edit: &'_ Edit| like(edit).clone().filter(|entry| !entry.is_repository());
    let entries: Vec<_> = files.iter().map(|edit| (&*edit.path, like(edit))).collect();
    index.set(entries.iter().map(|(path, entry)| (*path, entry.as_ref())))?;
    index.stage(&files.iter().map(|edit| edit.path.clone()).collect::<Vec<_>>())?;
    Ok(index.entries()?)
}
