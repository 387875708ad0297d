//! Locks between processes.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::regular_file;

/// A file lock, held until it is dropped or the process dies.
///
/// The lock has a file of its own, which is never replaced: a lock on the file being saved would
/// be lost at the rename.
pub struct Lock(File);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockMode {
    Exclusive,
    Shared,
}

impl Lock {
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = regular_file::append(path)?;
        loop {
            match file.lock() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map(|()| Self(file)),
            }
        }
    }

    /// Locks an existing file or folder. Returns `None` instead of waiting.
    pub fn try_acquire(path: &Path, share: LockMode) -> io::Result<Option<Self>> {
        // NFS grants an exclusive lock only on a file that is open for writing.
        let file =
            File::options().read(true).append(true).open(path).or_else(|_| File::open(path))?;
        let locked = match share {
            LockMode::Exclusive => file.try_lock(),
            LockMode::Shared => file.try_lock_shared(),
        };
        match locked {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Whether any process holds an exclusive lock on `path`.
    pub fn is_held(path: &Path) -> bool {
        (path.is_file() || path.is_dir())
            && matches!(Self::try_acquire(path, LockMode::Shared), Ok(None))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// A locked file that marks an operation as running, until this value drops or its process dies.
pub struct RunningMarker {
    path: PathBuf,
    _lock: Lock,
}

impl RunningMarker {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = regular_file::append(&path)?;
        file.lock_shared()?;
        Ok(Self { path, _lock: Lock(file) })
    }

    /// Whether the marker is locked. A file left by a killed process is not.
    pub fn is_live(path: &Path) -> bool {
        path.is_file() && File::open(path).is_ok_and(|file| file.try_lock().is_err())
    }
}

impl Drop for RunningMarker {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
