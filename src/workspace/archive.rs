//! Diffs that are kept: those that landed, for `branch`, and each node's last that did not.
//!
//! A landed diff has a pack of its contents beside it. No ref points to them, so git is free to
//! collect the originals.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Error, Result, Site, Snapshot, Workspace};
use crate::document;
use crate::model::Id;
use crate::system::git::{Diff, Edit, Repository};
use crate::system::{atomic, paths};

const RECORD: &str = "landed.json";
const PACK: &str = "contents.pack";

#[derive(Serialize, Deserialize)]
pub struct Landed {
    pub node: Id,
    /// The message of its commit.
    pub message: String,
    /// What `HEAD` was.
    pub head: Option<String>,
    pub diff: Diff,
}

impl Landed {
    /// Writes it to `folder`, from which [`file`] takes it once the node has its receipt.
    pub fn write(&self, repository: &Repository, folder: &Path) -> Result<()> {
        let contents = self.diff.iter().flat_map(|edit| edit.before.iter().chain(&edit.after));
        let pack = repository.pack(contents)?;
        atomic::write(&folder.join(PACK), &pack)
            .and_then(|()| atomic::write_json(&folder.join(RECORD), self))
            .map_err(|error| Error::unwritable(folder, &error))
    }
}

/// Makes the record in `folder` the last of those in `vault`.
pub fn file(folder: &Path, vault: &Path) -> io::Result<()> {
    let next = numbered(vault).last().map_or(1, |(number, _)| number + 1);
    fs::create_dir_all(vault.join("landed"))?;
    fs::rename(folder, vault.join("landed").join(next.to_string()))
}

fn numbered(vault: &Path) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(vault.join("landed")).into_iter().flatten().flatten();
    let numbered =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()));
    let mut all: Vec<_> = entries.filter_map(numbered).collect();
    all.sort_unstable();
    all
}

impl Workspace {
    /// Everything that has landed, in order, with its contents back in the repository.
    pub(super) fn landed(&self, snapshot: &Snapshot, site: &Site) -> Result<Vec<Landed>> {
        let read = |(_, folder): (u64, PathBuf)| {
            let unreadable = |error| Error::unreadable(&folder, &error);
            site.repository.unpack(fs::read(folder.join(PACK)).map_err(unreadable)?)?;
            let record = fs::read(folder.join(RECORD)).map_err(unreadable)?;
            serde_json::from_slice(&record).map_err(|error| unreadable(error.into()))
        };
        numbered(&self.vault(snapshot)).into_iter().map(read).collect()
    }

    /// Where work that is done in place began: the commit that was first given under `name`. Without it, a
    /// reviewer would be shown only the last of several attempts.
    pub fn baseline(&self, name: &str, commit: &str, site: &Site) -> Result<String> {
        let file = self.vault(&self.as_read()?).join("baselines").join(name);
        match document::read_text(&file).ok().filter(|kept| site.repository.has(kept)) {
            Some(kept) => Ok(kept),
            None => {
                let written = atomic::create(&file, b"").and_then(|_| fs::write(&file, commit));
                written
                    .map(|()| commit.to_owned())
                    .map_err(|error| Error::unwritable(&file, &error))
            }
        }
    }

    pub fn forget_baseline(&self, id: &Id) {
        let _ = self.as_read().map(|snapshot| {
            fs::remove_file(self.vault(&snapshot).join("baselines").join(id.as_str()))
        });
    }

    /// Where a workdir outside git keeps the repository that stands in for one.
    pub fn stand_in_home(&self) -> Result<PathBuf> {
        self.make_scratch().map(|_| self.own_scratch("vault"))
    }

    pub fn has_landings(&self) -> bool {
        self.load_quietly().is_ok_and(|snapshot| !numbered(&self.vault(&snapshot)).is_empty())
    }

    /// Where the node's last diff is, if it did not land.
    pub fn kept_diff(&self, snapshot: &Snapshot, id: &Id) -> PathBuf {
        self.vault(snapshot).join("kept").join(format!("{id}.patch"))
    }

    /// An empty diff only clears the last one away.
    pub fn keep_diff(
        &self,
        snapshot: &Snapshot,
        id: &Id,
        diff: &[Edit],
        scratch: &Path,
    ) -> Result<()> {
        let (path, Some(site)) = (self.kept_diff(snapshot, id), snapshot.site()) else {
            return Ok(());
        };
        let is_work =
            |edit: &&Edit| !snapshot.scope.is_bookkeeping(&site.repository.top.join(&edit.path));
        match diff.iter().filter(is_work).cloned().collect::<Diff>() {
            diff if diff.is_empty() => {
                paths::remove_all(&path).map_err(|error| Error::unwritable(&path, &error))
            }
            diff => Ok(site.repository.write_patch(&diff, &path, scratch)?),
        }
    }
}
