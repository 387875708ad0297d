//! Records the process groups that are running, for the command that cleans up after a kill.
//!
//! A process's environment does not always show its mark: `env -i` clears it, and macOS hides that
//! of the system's own programs, such as `/bin/bash`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const PREFIX: &str = "group-";

/// An empty file that is named after the group's leader, and is as old as that process.
pub(super) struct GroupRecord(PathBuf);

impl GroupRecord {
    pub fn create(folder: &Path, leader: u32) -> Option<Self> {
        let file = folder.join(format!("{PREFIX}{leader}"));
        File::create(&file).ok().map(|_| Self(file))
    }

    /// Each leader that is recorded in `folder`, and when it was started.
    pub fn all_in(folder: &Path) -> impl Iterator<Item = (i32, SystemTime)> {
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
            let leader = entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()?;
            Some((leader, entry.metadata().ok()?.modified().ok()?))
        })
    }
}

impl Drop for GroupRecord {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
