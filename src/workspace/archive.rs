//! Diffs that are kept: those that landed, for `branch`, and each node's last that did not.
//!
//! A landed diff has a pack of its contents beside it. No ref points to them, so git is free to
//! collect the originals.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{GitWorkdir, IoContext, Result, Snapshot, Workspace};
use crate::document;
use crate::model::Id;
use crate::system::git::{Diff, Edit, Repository};
use crate::system::{atomic, paths};

pub const LANDED: &str = "landed";
pub const KEPT: &str = "kept";
pub const BASELINES: &str = "baselines";
const RECORD: &str = "landed.json";
const PACK: &str = "contents.pack";

#[derive(Serialize, Deserialize)]
pub struct LandedDiff {
    pub node: Id,
    /// The message of its commit.
    pub message: String,
    /// What `HEAD` was.
    pub head: Option<String>,
    pub diff: Diff,
}

/// A landed diff that was read from the archive. Git may have collected its contents since.
pub struct ArchivedDiff {
    pub landed: LandedDiff,
    folder: PathBuf,
}

impl ArchivedDiff {
    /// Puts the diff's contents back in the repository.
    pub fn restore(&self, repository: &Repository) -> Result<&LandedDiff> {
        repository.unpack(fs::read(self.folder.join(PACK)).reading(&self.folder)?)?;
        Ok(&self.landed)
    }
}

impl LandedDiff {
    /// Writes it to `folder`, which moves to the archive once the node has its receipt.
    pub fn write(&self, repository: &Repository, folder: &Path) -> Result<()> {
        let contents = self.diff.iter().flat_map(|edit| edit.before.iter().chain(&edit.after));
        let pack = repository.pack(contents)?;
        atomic::write(&folder.join(PACK), &pack).writing(folder)?;
        atomic::write_json(&folder.join(RECORD), self).writing(folder)
    }
}

/// The first unused path among `folder/1`, `folder/2` and so on.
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
    /// Everything that has landed, in order.
    pub fn landed(&self, snapshot: &Snapshot) -> Result<Vec<ArchivedDiff>> {
        let read = |(_, folder): (u64, PathBuf)| {
            let bytes = fs::read(folder.join(RECORD)).reading(&folder)?;
            Ok(ArchivedDiff { landed: serde_json::from_slice(&bytes).reading(&folder)?, folder })
        };
        numbered(&self.state_dir(snapshot).join(LANDED)).into_iter().map(read).collect()
    }

    /// Where work that is done in place began: the commit that was first given under `name`. Without it, a
    /// reviewer would be shown only the last of several attempts.
    pub fn baseline(&self, name: &str, commit: &str, git: &GitWorkdir) -> Result<String> {
        let file = self.state_dir(&self.as_read()?).join(BASELINES).join(name);
        if let Some(kept) = document::read_text(&file).ok().filter(|kept| git.repository.has(kept))
        {
            return Ok(kept);
        }
        atomic::create(&file, b"").and_then(|_| fs::write(&file, commit)).writing(&file)?;
        Ok(commit.to_owned())
    }

    /// Removes the node's baseline and its kept diff, once its work has landed.
    pub fn forget_unlanded_work(&self, snapshot: &Snapshot, id: &Id) {
        let _ = fs::remove_file(self.state_dir(snapshot).join(BASELINES).join(id.as_str()));
        let _ = fs::remove_file(self.kept_diff(snapshot, id));
    }

    /// Where a workdir outside git keeps the repository that stands in for one.
    pub fn outside_git_home(&self) -> Result<PathBuf> {
        self.make_scratch().map(|_| self.own_scratch("vault"))
    }

    /// Where the node's last diff is, if it did not land.
    pub fn kept_diff(&self, snapshot: &Snapshot, id: &Id) -> PathBuf {
        self.state_dir(snapshot).join(KEPT).join(format!("{id}.patch"))
    }

    /// An empty diff only clears the last one away.
    pub fn keep_diff(
        &self,
        snapshot: &Snapshot,
        id: &Id,
        diff: &[Edit],
        scratch: &Path,
    ) -> Result<()> {
        let path = self.kept_diff(snapshot, id);
        let Some(git) = snapshot.git() else { return Ok(()) };
        match diff.is_empty() {
            true => paths::remove_all(&path).writing(&path),
            false => Ok(git.repository.write_patch(diff, &path, scratch)?),
        }
    }
}
