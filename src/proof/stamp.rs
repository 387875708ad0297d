//! A cheap check of whether files may have changed, used to decide when to reread them.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::digest::DigestFields;

pub struct ChangeStamp(DigestFields);

impl ChangeStamp {
    pub fn new(seed: impl AsRef<[u8]>) -> Self {
        Self(DigestFields::new("stamp").add(seed))
    }

    /// Adds a file's metadata. Uses the ctime because, unlike the mtime, it cannot be reset.
    pub fn file(self, path: &Path) -> Self {
        let facts = path
            .symlink_metadata()
            .map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
            .ok();
        Self(self.0.add(path.as_os_str().as_bytes()).add(format!("{facts:?}")))
    }

    pub fn finish(self) -> String {
        self.0.finish().short()
    }
}
