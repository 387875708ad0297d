//! A temporary folder, and every process started while it stands. They end together.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;

use super::{Lock, orphans, paths};

const PREFIX: &str = "topo-yard-";
const LOCK: &str = "lock";

pub struct TempRoot {
    path: PathBuf,
    _lock: Lock,
}

impl TempRoot {
    pub fn new() -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?;
        let path = folder.keep().canonicalize()?;
        // The temporary directory may be inside the project.
        fs::write(path.join(".gitignore"), "*\n")?;
        let lock = Lock::acquire(&path.join(LOCK))?;

        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A file that is locked for as long as the yard's owner lives.
    pub fn lock(&self) -> PathBuf {
        self.path.join(LOCK)
    }

    /// Ends the processes that were started with `scratch_dir`, a path in a yard, as their mark.
    pub fn sweep(scratch_dir: &Path) {
        orphans::end(scratch_dir);
    }

    /// Clears the yard at `path`, provided that it is one and that its owner is dead.
    pub fn clear_abandoned(path: &Path) {
        let is_temp_root =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
        if is_temp_root && !Lock::is_held(&path.join(LOCK)) {
            clear(path);
        }
    }
}

impl Drop for TempRoot {
    fn drop(&mut self) {
        clear(&self.path);
    }
}

fn clear(path: &Path) {
    orphans::end(path);
    // Removing worktrees is mostly waiting for the disk, so they all go at once.
    thread::scope(|threads| {
        for folder in fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if folder.is_dir() {
                let _ = thread::Builder::new()
                    .spawn_scoped(threads, move || paths::remove_all(&folder));
            }
        }
    });
    let _ = paths::remove_all(path);
}
