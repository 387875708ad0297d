//! A temporary folder that, when dropped, kills the processes marked with it and is deleted.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io, thread};

use super::{Lock, orphans, paths};

const PREFIX: &str = "topo-yard-";
const LOCK: &str = "lock";

pub struct TempRoot {
    path: PathBuf,
    _lock: Lock,
}

impl TempRoot {
    pub fn new() -> io::Result<Self> {
        Self::create(Self::random_path()?)
    }

    /// A path for [`Self::create`], for an owner that records it before the folder exists.
    pub fn random_path() -> io::Result<PathBuf> {
        let parent = env::temp_dir().canonicalize()?;
        let name = tempfile::Builder::new().prefix(PREFIX).make_in(parent, |_| Ok(()))?;
        Ok(name.into_temp_path().keep()?)
    }

    pub fn create(path: PathBuf) -> io::Result<Self> {
        fs::DirBuilder::new().mode(0o700).create(&path)?;
        // The temporary directory may be inside the project.
        fs::write(path.join(".gitignore"), "*\n")?;
        // The lock gets its name once it is held, because a free one means that the owner is dead.
        let unnamed = path.join("new-lock");
        let lock = Lock::acquire(&unnamed)?;
        fs::rename(unnamed, path.join(LOCK))?;
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path of a file that stays locked while the temp root's owner is alive.
    pub fn lock(&self) -> PathBuf {
        self.path.join(LOCK)
    }

    /// Whether `folder` is named as a temp root is.
    pub fn is_one(folder: &Path) -> bool {
        folder
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// Kills the processes marked with `scratch_dir`, a path in a temp root.
    pub fn kill_marked(scratch_dir: &Path) {
        orphans::end(scratch_dir);
    }

    /// Kills the processes of the temp root at `path` and deletes it, if its owner is dead.
    pub fn clear_abandoned(path: &Path) {
        // Anyone can put a link or a folder of that name in a shared temporary directory.
        let user = rustix::process::geteuid().as_raw();
        let is_foreign = path.symlink_metadata().is_ok_and(|it| !it.is_dir() || it.uid() != user);
        if Self::is_one(path) && !is_foreign && !Lock::is_held(&path.join(LOCK)) {
            clear(path);
        }
    }

    /// Clears what any killed command left in the temporary directory.
    pub fn clear_all_abandoned() {
        let entries = env::temp_dir().canonicalize().and_then(fs::read_dir);
        let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| Self::is_one(path) && path.join(LOCK).is_file())
            .for_each(|path| Self::clear_abandoned(&path));
    }
}

impl Drop for TempRoot {
    fn drop(&mut self) {
        clear(&self.path);
    }
}

fn clear(path: &Path) {
    orphans::end_recorded(path);
    orphans::end(path);
    // Removing a checkout mostly waits for the disk, so all are removed in parallel.
    thread::scope(|threads| {
        let paths = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        for folder in paths.filter(|path| path.is_dir()) {
            let _ =
                thread::Builder::new().spawn_scoped(threads, move || paths::remove_all(&folder));
        }
    });
    let _ = paths::remove_all(path);
}
