//! Replaces the workspace's files, under its write lock.

use std::path::Path;

use super::{IoContext, Result, Workspace, refuse_within_attempt};
use crate::document;
use crate::system::{Lock, atomic, regular_file};

impl Workspace {
    pub fn lock(&self) -> Result<Lock> {
        refuse_within_attempt()?;
        // If the file links to a device, the scratch folder would be created beside that device.
        regular_file::check(&self.file).reading(&self.file)?;
        let path = self.make_scratch()?.join("lock");
        Lock::acquire(&path).writing(&path)
    }

    /// Replaces a file. The caller holds the lock, but editors take none, so this returns false
    /// and changes nothing if the file differs from `expected` just before the swap.
    pub fn replace(&self, path: &Path, expected: Option<&[u8]>, bytes: &[u8]) -> Result<bool> {
        let staged = atomic::stage(path, bytes, &self.scratch()).writing(path)?;
        if expected.is_some() && document::read_file(path).ok().as_deref() != expected {
            return Ok(false);
        }
        staged.commit().map(|()| true).writing(path)
    }
}
