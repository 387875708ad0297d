//! Stores the diffs that landed, for `topo branch`, and each node's last diff that did not.
//!
//! Each landed diff is stored with a pack of its contents, because no ref points to them and git
//! may garbage-collect the originals.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{GitWorkdir, IoContext, Result, Snapshot, Workspace};
use crate::document;
use crate::model::Id;
use crate::system::git::{Diff, Edit, Repository};
use crate::system::{atomic, paths};

pub const LANDED: &str = "landed";
pub const KEPT: &str = "kept";
pub const NOTES: &str = "notes";
pub const QUEUED: &str = "queued";
pub const BASELINES: &str = "baselines";
const RECORD: &str = "landed.json";
const PACK: &str = "contents.pack";

#[derive(Serialize, Deserialize)]
pub struct LandedDiff {
    pub node: Id,
    /// The commit message for the diff.
    pub message: String,
    /// The commit that `HEAD` pointed to when the diff landed.
    pub head: Option<String>,
    pub diff: Diff,
}

/// A landed diff read from the archive. Git may have garbage-collected its contents.
pub struct ArchivedDiff {
    pub landed: LandedDiff,
    folder: PathBuf,
}

impl ArchivedDiff {
    /// Puts the diff's contents back in the repository.
    pub fn restore(&self, repository: &Repository) -> Result<&LandedDiff> {
        repository.unpack(File::open(self.folder.join(PACK)).reading(&self.folder)?)?;
        Ok(&self.landed)
    }
}

impl LandedDiff {
    /// Writes the diff to `folder`, which moves to the archive once the node has its receipt.
    pub fn write(&self, repository: &Repository, folder: &Path) -> Result<()> {
        repository.pack_diff(&self.diff, &folder.join(PACK))?;
        atomic::write_json(&folder.join(RECORD), self).writing(folder)
    }
}

/// Returns the next numbered path in `folder`: `folder/1`, `folder/2` and so on.
pub fn next_in(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let next = numbered(folder).last().map_or(1, |(number, _)| number.saturating_add(1));
    Ok(folder.join(next.to_string()))
}

fn numbered(folder: &Path) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let number = |entry: &fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let mut all: Vec<_> = entries.filter_map(|it| Some((number(&it)?, it.path()))).collect();
    all.sort_unstable();
    all
}

impl Workspace {
    /// Reads every landed diff, oldest first.
    pub fn landed(&self, snapshot: &Snapshot) -> Result<Vec<ArchivedDiff>> {
        self.landed_after(snapshot, 0)
    }

    /// Reads the landed diffs after the first `count`.
    pub fn landed_after(&self, snapshot: &Snapshot, count: usize) -> Result<Vec<ArchivedDiff>> {
        let read = |(_, folder): (u64, PathBuf)| {
            let bytes = fs::read(folder.join(RECORD)).reading(&folder)?;
            Ok(ArchivedDiff { landed: serde_json::from_slice(&bytes).reading(&folder)?, folder })
        };
        numbered(&self.state_dir(snapshot).join(LANDED)).into_iter().skip(count).map(read).collect()
    }

    /// Returns the commit that in-place work began from: the first `commit` stored under `name`.
    /// Without this baseline, a reviewer would see only the last of several attempts.
    pub fn baseline(&self, name: &str, commit: &str, git: &GitWorkdir) -> Result<String> {
        let file = self.state_dir(&self.load_unchecked()?).join(BASELINES).join(name);
        if let Some(kept) = document::read_text(&file).ok().filter(|kept| git.repository.has(kept))
        {
            return Ok(kept);
        }
        git.repository.share_commit(commit)?;
        atomic::create(&file, b"").and_then(|_| fs::write(&file, commit)).writing(&file)?;
        Ok(commit.to_owned())
    }

    /// Removes the node's baseline and its kept diff, once its work has landed.
    pub fn forget_unlanded_work(&self, snapshot: &Snapshot, id: &Id) {
        let _ = fs::remove_file(self.state_dir(snapshot).join(BASELINES).join(id.as_str()));
        let _ = fs::remove_file(self.kept_diff(snapshot, id));
    }

    /// The folder with each node's finished work that has neither landed nor failed.
    pub fn queued_work(&self, snapshot: &Snapshot) -> PathBuf {
        self.state_dir(snapshot).join(QUEUED)
    }

    pub fn forget_queued_work(&self, snapshot: &Snapshot, id: &Id) {
        let _ = paths::remove_all(&self.queued_work(snapshot).join(id.as_str()));
    }

    /// The folder that holds topo's own repository for a workdir outside git.
    pub fn outside_git_home(&self) -> Result<PathBuf> {
        self.make_scratch().map(|_| self.own_scratch("vault"))
    }

    /// The path of the node's last diff that did not land.
    pub fn kept_diff(&self, snapshot: &Snapshot, id: &Id) -> PathBuf {
        self.state_dir(snapshot).join(KEPT).join(format!("{id}.patch"))
    }

    pub fn kept_diffs(&self, snapshot: &Snapshot) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(self.state_dir(snapshot).join(KEPT)).into_iter().flatten();
        entries.flatten().map(|entry| entry.path())
    }

    /// The notes of the node's last attempt, whether or not that has landed.
    pub fn kept_notes(&self, snapshot: &Snapshot, id: &Id) -> Vec<String> {
        let bytes = document::read_file(&self.state_dir(snapshot).join(NOTES).join(id.as_str()));
        serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()
    }

    pub fn keep_notes(&self, snapshot: &Snapshot, id: &Id, notes: &[String]) -> Result<()> {
        let path = self.state_dir(snapshot).join(NOTES).join(id.as_str());
        match notes.is_empty() {
            true => paths::remove_all(&path).writing(&path),
            false => atomic::write_json(&path, &notes).writing(&path),
        }
    }

    /// Saves the node's diff that did not land. An empty diff removes the saved one.
    pub fn keep_diff(
        &self,
        snapshot: &Snapshot,
        id: &Id,
        diff: &[Edit],
        scratch: &Path,
    ) -> Result<()> {
        let path = self.kept_diff(snapshot, id);
        let Some(git) = snapshot.git() else { return Ok(()) };
        if diff.is_empty() {
            return paths::remove_all(&path).writing(&path);
        }
        git.repository.write_patch(diff, &path, scratch)?;
        // Without its base, the patch still applies to files that have not changed.
        let _ = git.repository.share_base_of(diff);
        Ok(())
    }
}
