//! Keeps git's objects safe from a `git gc` that runs at the same time.
//!
//! No ref points at the snapshots and diffs of a run, so `git gc` may prune them. A run therefore
//! writes its objects to a folder of its own, and reads the user's from there.

use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};

use super::{Edit, Git, Repository, Result, TreeEntry, path};
use crate::system::Launcher;
use crate::system::private_objects::PrivateObjects;

impl Repository {
    /// A launcher with which this repository's new objects go to `folder`.
    pub fn keeping_objects_in(&self, folder: PathBuf) -> Result<Launcher> {
        fs::create_dir_all(folder.join("pack"))?;
        let (git_dir, shared) = (self.dir.clone(), self.objects_dir()?);
        Ok(self.launcher.with_objects(Some(PrivateObjects { git_dir, folder, shared })))
    }

    /// The repository's own folder of objects.
    pub fn objects_dir(&self) -> Result<PathBuf> {
        if let Some(objects) = self.private_objects() {
            return Ok(objects.shared.clone());
        }
        let found = self.git(&["rev-parse", "--git-path", "objects"]).bytes()?;
        Ok(self.top.join(path(found.trim_ascii_end())))
    }

    /// Copies to the private folder what `commit` has and `HEAD` lacks. Git does not write an object
    /// that the repository has already, even if nothing there refers to it.
    pub fn make_private(&self, commit: &str) -> Result<()> {
        let Some(objects) = self.private_objects() else { return Ok(()) };
        let pack = self.pack_history(commit, self.resolve("HEAD")?.as_deref());
        pack.args([objects.folder.join("pack/pack")]).run()
    }

    /// Gives the repository what `commit` has and `HEAD` lacks, for later commands to find.
    pub fn share_commit(&self, commit: &str) -> Result<()> {
        self.share(self.pack_history(commit, self.resolve("HEAD")?.as_deref()))
    }

    /// Gives the repository the contents that `diff` replaces, which `git apply --3way` needs.
    pub fn share_base_of(&self, diff: &[Edit]) -> Result<()> {
        self.share(self.pack_entries(diff.iter().flat_map(|edit| &edit.before)))
    }

    fn share(&self, pack: Git) -> Result<()> {
        if self.private_objects().is_none() {
            return Ok(());
        }
        Self { launcher: self.launcher.with_objects(None), ..self.clone() }.unpack(in_file(pack)?)
    }

    /// Keeps `git gc` from the commits between `from` and `to`, until the branch `name` has moved.
    /// As in `git fetch`, they are put in a pack that has a `.keep` file.
    pub fn protect_commits(&self, name: &str, from: Option<&str>, to: &str) -> Result<()> {
        let pack = in_file(self.pack_history(to, from))?;
        let keep = format!("--keep={}", keep_message(name));
        self.git(&["index-pack", "--stdin", &keep]).input_file(pack).run()
    }

    /// Removes the `.keep` files that [`Self::protect_commits`] has made for the branch `name`.
    pub(super) fn release_commits(&self, name: &str) -> Result<()> {
        let is_ours = |file: &Path| {
            file.extension().is_some_and(|it| it == "keep")
                && fs::read_to_string(file).is_ok_and(|it| it.trim_end() == keep_message(name))
        };
        let files = fs::read_dir(self.objects_dir()?.join("pack"))?.flatten().map(|it| it.path());
        Ok(files.filter(|file| is_ours(file)).try_for_each(fs::remove_file)?)
    }

    /// Writes the contents of both sides of `diff` to `file`, which [`Self::unpack`] restores.
    pub fn pack_diff(&self, diff: &[Edit], file: &Path) -> Result<()> {
        file.parent().map(fs::create_dir_all).transpose()?;
        let file = File::create(file)?;
        let entries = diff.iter().flat_map(|edit| edit.before.iter().chain(&edit.after));
        self.pack_entries(entries).args(["--stdout"]).into_file(file.try_clone()?)?;
        Ok(file.sync_all()?)
    }

    pub fn unpack(&self, pack: File) -> Result<()> {
        self.git(&["unpack-objects", "-q"]).input_file(pack).run()
    }

    fn pack_entries<'e>(&self, entries: impl Iterator<Item = &'e TreeEntry>) -> Git {
        let files = entries.filter(|entry| !entry.is_repository());
        let ids = String::from_iter(files.map(|entry| format!("{}\n", entry.id)));
        self.git(&["pack-objects", "--quiet"]).input(ids)
    }

    fn pack_history(&self, commit: &str, without: Option<&str>) -> Git {
        let without = without.map(|other| format!("^{other}\n")).unwrap_or_default();
        self.git(&["pack-objects", "--quiet", "--revs"]).input(format!("{commit}\n{without}"))
    }
}

fn keep_message(branch: &str) -> String {
    format!("topo is moving {branch}")
}

/// Runs `git pack-objects` into a temporary file.
fn in_file(pack: Git) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    pack.args(["--stdout"]).into_file(file.try_clone()?)?;
    Ok(file.rewind().map(|()| file)?)
}
