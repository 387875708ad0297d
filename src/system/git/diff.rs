//! Merges, commits and prints diffs.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Author, Diff, Edit, Index, Repository, Result, TreeEntry, edit, fields, path};

/// When the user's merge drivers are used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drivers {
    Never,
    OnConflict,
}

impl Repository {
    /// Reapplies `edit` on top of `ours` instead of its original base. `None` means a conflict.
    pub fn rebase(
        &self,
        edit: &Edit,
        ours: Option<&TreeEntry>,
        drivers: Drivers,
        scratch: &Path,
    ) -> Result<Option<Edit>> {
        let after = match (edit.before.as_ref(), ours, edit.after.as_ref()) {
            (base, ours, theirs) if ours == base || ours == theirs => theirs.cloned(),
            (base, Some(ours), Some(theirs))
                if base.into_iter().chain([ours, theirs]).all(TreeEntry::is_file) =>
            {
                let ids = [Some(ours), base, Some(theirs)].map(|it| it.map(|it| it.id.as_str()));
                let Some(id) = self.merge(&edit.path, ids, drivers, scratch)? else {
                    return Ok(None);
                };
                let keeps_mode = base.is_some_and(|base| base.mode == theirs.mode);
                TreeEntry::new(if keeps_mode { &ours.mode } else { &theirs.mode }, &id)
            }
            _ => return Ok(None),
        };
        Ok(Some(Edit { path: edit.path.clone(), before: ours.cloned(), after }))
    }

    /// The base has no id if both sides added the file.
    fn merge(
        &self,
        path: &Path,
        ids @ [ours, base, theirs]: [Option<&str>; 3],
        drivers: Drivers,
        scratch: &Path,
    ) -> Result<Option<String>> {
        if ours == base || ours == theirs || theirs == base {
            return Ok(if theirs == base { ours } else { theirs }.map(String::from));
        }
        let files = ["ours", "base", "theirs"].map(|name| scratch.join(name));
        let write = |nth: usize| {
            let file = File::create(&files[nth])?;
            ids[nth].map_or(Ok(()), |id| self.git(&["cat-file", "blob", id]).into_file(file))
        };
        (0..files.len()).try_for_each(write)?;
        let mut is_merged = base.is_some() && self.merge_files(&files)?;
        if !is_merged && drivers == Drivers::OnConflict {
            is_merged = write(0).and_then(|()| self.merge_with_driver(path, &files))?;
        }
        let store = || self.git(&["hash-object", "-w", "--no-filters"]).args(&files[..1]).line();
        is_merged.then(store).transpose()
    }

    /// Merges into the first file the changes from the second to the third. False means a conflict.
    pub fn merge_files(&self, files: &[PathBuf; 3]) -> Result<bool> {
        self.merge_lines(files, &[])
    }

    /// A file's contents, unless it has more than `most` bytes.
    pub fn contents(&self, entry: &TreeEntry, most: u64) -> Result<Option<Vec<u8>>> {
        let size = self.git(&["cat-file", "-s", &entry.id]).line()?.parse::<u64>();
        size.is_ok_and(|size| size <= most)
            .then(|| self.git(&["cat-file", "blob", &entry.id]).bytes())
            .transpose()
    }

    /// Stores a file's contents as they are, and returns their id.
    pub fn store(&self, contents: &[u8]) -> Result<String> {
        self.git(&["hash-object", "-w", "--no-filters", "--stdin"]).input(contents).line()
    }

    /// The patch from one text file to another, with no lines of context.
    pub fn changed_lines(&self, from: &TreeEntry, to: &TreeEntry) -> Result<String> {
        let diff = [
            "diff",
            "--unified=0",
            "--inter-hunk-context=0",
            "--text",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
        ];
        self.git(&diff).args([&from.id, &to.id]).envs([("GIT_DIFF_OPTS", "")]).line()
    }

    /// The paths that a patch file changes.
    pub fn paths_in_patch(&self, patch: &Path) -> Result<Vec<PathBuf>> {
        let listed = self.git(&["apply", "--numstat", "-z"]).args([patch]).bytes()?;
        let names = fields(&listed).filter_map(|line| line.splitn(3, |&it| it == b'\t').nth(2));
        Ok(names.map(path).collect())
    }

    pub fn diff(&self, from: &str, to: &str) -> Result<Diff> {
        let raw = ["diff-tree", "-r", "--raw", "-z", "--no-renames", "--no-abbrev", from, to];
        Ok(edit::edits(&self.git(&raw).bytes()?))
    }

    /// Writes the files that `diff` adds or changes under `folder`, as `git checkout` would.
    pub fn write_out(&self, diff: &[Edit], folder: &Path, scratch: &Path) -> Result<()> {
        if diff.iter().all(|edit| edit.after.is_none()) {
            return Ok(());
        }
        let index = Index::empty(self, &scratch.join("landing.index"))?;
        index.set(diff.iter().map(|edit| (&*edit.path, edit.after.as_ref())))?;
        index.write_out(folder)
    }

    /// Writes the tree that `diff` makes of `tree`.
    pub fn tree_with(&self, tree: &str, diff: &[Edit], scratch: &Path) -> Result<String> {
        let index = Index::empty(self, &scratch.join("change.index"))?;
        index.read(tree)?;
        index.set(diff.iter().map(|edit| (edit.path.as_path(), edit.after.as_ref())))?;
        index.tree()
    }

    /// Commits `tree`, then commits `diff` on top of it. Returns the second commit.
    pub fn commit_diff(&self, tree: &str, diff: &[Edit], scratch: &Path) -> Result<String> {
        let (head, before) = (self.resolve("HEAD")?, format!("{tree}^{{tree}}"));
        let before = self.commit(&before, head.as_deref(), "Before the change\n", Author::Topo)?;
        self.commit(
            &self.tree_with(tree, diff, scratch)?,
            Some(&before),
            "The change\n",
            Author::Topo,
        )
    }

    /// The diff of `commit` for display: at most `most` bytes, and no binary contents.
    pub fn show(&self, commit: &str, most: u64, scratch: &Path) -> Result<String> {
        let (file, mut text) = (scratch.join("shown.diff"), Vec::new());
        self.git(&["diff-tree", "--no-commit-id", "--stat=200", "--patch", "-M", "-r", commit])
            .into_file(File::create(&file)?)?;
        File::open(file)?.take(most).read_to_end(&mut text)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Writes one patch for display, in which each edit's file is named by its place among `edits`.
    /// So one path may come many times, and no name needs parsing.
    pub fn write_numbered_patch<'e>(
        &self,
        edits: impl Iterator<Item = &'e Edit>,
        to: &Path,
        scratch: &Path,
    ) -> Result<()> {
        let numbered = Vec::from_iter(
            edits.enumerate().map(|(nth, edit)| (PathBuf::from(format!("{nth:09}")), edit)),
        );
        let tree = |side: fn(&Edit) -> &Option<TreeEntry>| {
            let index = Index::empty(self, &scratch.join("numbered.index"))?;
            index.set(numbered.iter().map(|(name, edit)| (name.as_path(), side(edit).as_ref())))?;
            index.tree()
        };
        let trees = [tree(|edit| &edit.before)?, tree(|edit| &edit.after)?];
        let patch = [
            "-c",
            "core.bigFileThreshold=1m",
            "-c",
            "diff.suppressBlankEmpty=false",
            "diff-tree",
            "--patch",
            "--no-renames",
            "-r",
        ];
        self.git(&patch).args(trees).into_file(File::create(to)?)
    }

    /// Writes `diff` as a patch for `git apply`, including binary files.
    pub fn write_patch(&self, diff: &[Edit], to: &Path, scratch: &Path) -> Result<()> {
        let tree = |side: fn(&Edit) -> &Option<TreeEntry>| {
            let index = Index::empty(self, &scratch.join("patch.index"))?;
            index.set(diff.iter().map(|edit| (edit.path.as_path(), side(edit).as_ref())))?;
            index.tree()
        };
        let trees = [tree(|edit| &edit.before)?, tree(|edit| &edit.after)?];
        to.parent().map(fs::create_dir_all).transpose()?;
        let partial = to.with_extension("partial");
        let patch = ["diff-tree", "--patch", "--binary", "--full-index", "--no-renames", "-r"];
        let written = self.git(&patch).args(trees).into_file(File::create(&partial)?);
        written.inspect_err(|_| _ = fs::remove_file(&partial))?;
        Ok(fs::rename(partial, to)?)
    }
}
