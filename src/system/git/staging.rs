//! Stages a whole folder, apart from what is no part of anyone's work.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, Index, Result, fields, nul_list, path};
use crate::system::file_stat::{FileKind, FileStat};
use crate::system::paths::{self, Spellings};

/// A file with more bytes than this is large.
const LARGE: u64 = 10_000_000;

impl Index {
    /// Stages every file that is tracked or not ignored. Fails if any cannot be staged.
    ///
    /// Linked worktrees are left out. So are the user's large untracked files, which would stay in
    /// the repository's objects for weeks. Returns those files, for the caller to stage if needed.
    pub fn stage_all(&self) -> Result<Vec<PathBuf>> {
        self.stage_all_with(|add, _| add.run())
    }

    /// Like [`Self::stage_all`], for a folder that other programs may be writing to. Skips what
    /// cannot be read, what changes as it is read, and repositories with no commit.
    pub fn stage_all_readable(&self) -> Result<Vec<PathBuf>> {
        self.stage_all_with(|add, untracked| match add.args(["--ignore-errors"]).allowing(1) {
            // `git add` gives up on everything if one file goes away after it was listed.
            Err(error) if !error.is_full_disk() => {
                let changed = ["diff-files", "--name-only", "-z", "--ignore-submodules=dirty"];
                let changed = Vec::from_iter(fields(&self.git(&changed).bytes()?).map(path));
                self.stage_readable(&[&changed, untracked].concat())
            }
            added => added.map(drop),
        })
    }

    /// Like [`Self::stage`], but skips a file that cannot be read, or that changes as it is read.
    pub fn stage_readable(&self, files: &[PathBuf]) -> Result<()> {
        let only = if let [file] = files { Some(self.folder().join(file)) } else { None };
        let before = only.as_deref().and_then(FileStat::at);
        let is_readable = |file: &Path| {
            before.is_some_and(|it| it.kind == FileKind::File)
                && FileStat::at(file) == before
                && File::open(file).is_ok()
        };
        match (self.stage(files), only) {
            (Err(error), None) if !error.is_full_disk() => {
                files.chunks(files.len().div_ceil(2)).try_for_each(|half| self.stage_readable(half))
            }
            (Err(error), Some(file)) if !error.is_full_disk() && !is_readable(&file) => Ok(()),
            (staged, _) => staged,
        }
    }

    /// `run` is given the `git add` command, and the untracked files that it should add.
    fn stage_all_with(
        &self,
        run: impl FnOnce(Git, &[PathBuf]) -> Result<()>,
    ) -> Result<Vec<PathBuf>> {
        let ignores_case = self.repository.flag("core.ignoreCase")?.unwrap_or(false);
        if ignores_case {
            self.follow_renames_of_case()?;
        }
        let (repositories, files) = self.untracked(ignores_case)?;
        let (large, small): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| self.is_users_large_file(file));
        if ignores_case {
            // `git add` would skip or respell a name that is like one in the index. A file that
            // cannot be staged here is reported by `git add`.
            let _ = self.stage(&small);
        }
        let worktrees = repositories.iter().filter(|folder| {
            let folder = self.folder().join(folder);
            [&self.repository.top, self.folder()]
                .into_iter()
                .any(|top| paths::is_linked_worktree(top, &folder))
        });
        let nested = self.workers_repositories()?;
        self.stage(&nested)?;
        let mut pathspecs = b".\0".to_vec();
        for left_out in worktrees.chain(&large).chain(&nested) {
            pathspecs.extend(b":(exclude,literal)");
            pathspecs.extend(nul_list([left_out]));
        }
        let add = ["add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"];
        run(self.git(&add).input(pathspecs), &small).map(|()| large)
    }

    /// The staged repositories in a checkout. `git add` would run `git status` in each, and with it
    /// any filter that a worker has set there, outside the sandbox.
    fn workers_repositories(&self) -> Result<Vec<PathBuf>> {
        let mut found =
            if self.folder() == self.repository.top { Vec::new() } else { self.repositories()? };
        found.retain(|path| self.folder().join(path).join(".git").exists());
        Ok(found)
    }

    /// The nested repositories, and then the files, that are neither in the index nor ignored.
    fn untracked(&self, ignores_case: bool) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let list =
            ["-c", "core.ignoreCase=false", "ls-files", "--others", "--exclude-standard", "-z"];
        let mut found: Vec<_> = fields(&self.git(&list).bytes()?).map(path).collect();
        if ignores_case {
            // The user's setting still decides what an ignore rule matches.
            let ignored: HashSet<_> = self.ignored(&found)?.into_iter().collect();
            found.retain(|path| !ignored.contains(path));
        }
        let (repositories, files): (Vec<_>, _) =
            found.into_iter().partition(|path| path.as_os_str().as_bytes().ends_with(b"/"));
        Ok((repositories.iter().map(|folder| folder.components().collect()).collect(), files))
    }

    /// Stages those of `files` that are large, which [`Self::stage_all`] may have left out.
    pub fn stage_if_large<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let is_large = |file: &&PathBuf| {
            self.is_users_large_file(file) && paths::is_plain_file(self.folder(), file)
        };
        self.stage(&Vec::from_iter(files.filter(is_large).cloned()))
    }

    /// Whether the file is large, and the user's tree has one of the same size at its path.
    fn is_users_large_file(&self, file: &Path) -> bool {
        let size = |top: &Path| top.join(file).symlink_metadata().ok().map(|found| found.len());
        size(self.folder())
            .is_some_and(|here| here > LARGE && size(&self.repository.top) == Some(here))
    }

    /// Gives each entry the case that its path has in the folder. Git does not, if it ignores case.
    fn follow_renames_of_case(&self) -> Result<()> {
        let (entries, mut spellings) = (self.entries()?, Spellings::under(self.folder()));
        let mut changes = Vec::new();
        for (old, entry) in &entries {
            let new = spellings.of(old);
            // If the index has both spellings, the entry for the one on disk is kept.
            if new != *old {
                changes.push((old.clone(), None));
                changes.extend((!entries.contains_key(&new)).then_some((new, Some(entry))));
            }
        }
        self.set(changes.iter().map(|(path, entry)| (&**path, *entry)))
    }
}
