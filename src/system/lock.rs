//! An exclusive lock between processes.

use std::fs::File;
use std::io;
use std::path::Path;

/// Held until dropped, or until the process dies.
///
/// The lock has a file of its own, which is never replaced: a lock on the file being saved would
/// be lost at the rename.
pub struct Lock(File);

impl Lock {
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        loop {
            match file.lock() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map(|()| Self(file)),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}
