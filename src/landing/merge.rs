//! Merges a diff with the current contents of the user's tree, and the layers on it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::layer::{Layer, Prefix};
use super::scope::AllowedEdits;
use crate::system::git::{Diff, Drivers, Edit, Index, TreeEntry};
use crate::system::paths;
use crate::workspace::{Error, FileStates, GitWorkdir, Result, undo};

pub struct DiffMerger<'a> {
    git: &'a GitWorkdir,
    diff: &'a [Edit],
    scratch: &'a Path,
    beneath: BTreeMap<&'a Path, (&'a Edit, &'a Layer)>,
    /// The files' states before the merge, so that a file changed during it is not overwritten.
    pub seen: FileStates,
    ours: BTreeMap<PathBuf, TreeEntry>,
    /// The ignored files that are removed with the diff.
    leftovers: BTreeSet<PathBuf>,
}

impl<'a> DiffMerger<'a> {
    pub fn new(
        git: &'a GitWorkdir,
        diff: &'a [Edit],
        onto: &'a Prefix,
        scratch: &'a Path,
    ) -> Result<Self> {
        let (beneath, seen, ours) = (onto.last_edits(), FileStates::new(), BTreeMap::new());
        let mut merger =
            Self { git, diff, scratch, beneath, seen, ours, leftovers: BTreeSet::new() };
        let mut in_tree = Vec::new();
        for edit in diff {
            merger
                .seen
                .insert(edit.path.clone(), undo::state(merger.folder_of(&edit.path), &edit.path)?);
            match merger.beneath.get(&*edit.path) {
                Some((last, _)) => {
                    merger.ours.extend(last.after.clone().map(|it| (edit.path.clone(), it)))
                }
                None => in_tree.push(edit),
            }
        }
        merger.ours.extend(present(git, &in_tree, |edit| &edit.before, scratch)?);
        // An editor that saves by renaming makes a file vanish for a moment.
        let has_flickered = |edit: &&&Edit| {
            merger.seen.get(&edit.path).is_some_and(Option::is_some)
                && !merger.ours.contains_key(&edit.path)
        };
        match in_tree.iter().find(has_flickered) {
            Some(edit) => Err(Error::changed_meanwhile(&git.repository.top.join(&edit.path))),
            None => Ok(merger),
        }
    }

    pub fn is_edited_beneath(&self, path: &Path) -> bool {
        self.beneath.contains_key(path)
    }

    /// Merges as if the diff also removed the user's `files`.
    pub fn remove_too(&mut self, files: &BTreeSet<PathBuf>) -> Result<()> {
        for file in files {
            self.seen.insert(file.clone(), undo::state(&self.git.repository.top, file)?);
        }
        self.leftovers.clone_from(files);
        Ok(())
    }

    /// The folder that has the file that an edit to `path` is merged with.
    pub fn folder_of(&self, path: &Path) -> &'a Path {
        self.beneath.get(path).map_or(&self.git.repository.top, |(_, layer)| &layer.staged.folder)
    }

    /// The edits that the prefix does not already have.
    pub fn new_edits(&self) -> impl Iterator<Item = &Edit> {
        self.diff.iter().filter(|edit| self.ours.get(&edit.path) != edit.after.as_ref())
    }

    /// Returns the merged edits, or else the paths that conflict.
    pub fn merge(
        &self,
        allowed: &AllowedEdits,
        drivers: Drivers,
    ) -> Result<Result<Diff, Vec<PathBuf>>> {
        let (mut merged, mut conflicts) = (Diff::new(), Vec::new());
        for (nth, edit) in allowed.work.iter().chain(&allowed.incidental).enumerate() {
            match self.git.repository.rebase(
                edit,
                self.ours.get(&edit.path),
                drivers,
                self.scratch,
            )? {
                Some(edit) if edit.before == edit.after => {}
                Some(edit) => merged.push(edit),
                None if nth < allowed.work.len() => conflicts.push(edit.path.clone()),
                None => {}
            }
        }
        let all = self.beneath.values().map(|(edit, _)| *edit).chain(&merged);
        let removed = all.filter(|edit| edit.after.is_none()).map(|edit| &edit.path);
        let removed: HashSet<_> = removed.chain(&self.leftovers).map(PathBuf::as_path).collect();
        let added = merged.iter().filter(|edit| edit.before.is_none());
        let obstructed = added.filter(|edit| self.is_obstructed(&edit.path, &removed));
        conflicts.extend(obstructed.map(|edit| edit.path.clone()));
        Ok(if conflicts.is_empty() { Ok(merged) } else { Err(conflicts) })
    }

    /// Whether a file is where one of the folders of `path` must go, or a folder is at `path`.
    fn is_obstructed(&self, path: &Path, removed: &HashSet<&Path>) -> bool {
        let later = self.beneath.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let inside = later.map(|(&other, _)| other).take_while(|other| other.starts_with(path));
        let above = undo::folders_of(path).filter(|folder| self.beneath.contains_key(folder));
        inside.chain(above).any(|other| !removed.contains(other))
            || undo::is_obstructed(&self.git.repository.top, path, removed)
    }
}

/// Updates `edits` with the changes that gates have made to their files in the user's tree.
pub fn take_later_changes(git: &GitWorkdir, edits: Vec<&mut Edit>, scratch: &Path) -> Result<()> {
    let unchanged = Vec::from_iter(edits.iter().map(|edit| &**edit));
    let mut now = present(git, &unchanged, |edit| &edit.after, scratch)?;
    edits.into_iter().for_each(|edit| edit.after = now.remove(&edit.path));
    Ok(())
}

/// Reads the edits' paths from the user's tree. Git chooses line endings and modes from a file's
/// previous index entry, so the index starts with the entries that `like` selects.
fn present(
    git: &GitWorkdir,
    edits: &[&Edit],
    like: fn(&Edit) -> &Option<TreeEntry>,
    scratch: &Path,
) -> Result<BTreeMap<PathBuf, TreeEntry>> {
    let files: Vec<_> =
        edits.iter().filter(|edit| paths::is_plain_file(&git.repository.top, &edit.path)).collect();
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
