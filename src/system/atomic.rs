//! Replacing a file so that a crash leaves the old contents or the new, never a mixture.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// New contents that are synced to disk but have not yet replaced the target.
pub struct StagedFile<'a> {
    scratch: PathBuf,
    target: &'a Path,
}

/// Writes `bytes` to a file in `scratch_dir`, which must be on the target's file system. The name
/// is fixed so that crashes do not accumulate files, so the caller must hold a lock.
pub fn stage<'a>(target: &'a Path, bytes: &[u8], scratch_dir: &Path) -> io::Result<StagedFile<'a>> {
    let permissions = fs::metadata(target).ok().map(|metadata| metadata.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    let staged = StagedFile { scratch: scratch_dir.join("staged"), target };
    let _ = fs::remove_file(&staged.scratch);
    let mut file = File::create_new(&staged.scratch)?;
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    file.write_all(bytes)?;
    file.sync_all()?;
    Ok(staged)
}

impl StagedFile<'_> {
    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.scratch, self.target)?;
        // Some file systems cannot sync a folder. The rename has happened either way.
        let _ = self.target.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}

impl Drop for StagedFile<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.scratch);
    }
}

/// Atomically replaces one of `topo`'s own files. Only one process may write it at a time.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    stage(path, bytes, folder)?.commit()
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    write(path, &serde_json::to_vec(value)?)
}

/// Creates `path` with `bytes` unless it exists. Returns true if it created the file. A failed
/// write leaves no partial file.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    match File::create_new(path) {
        Ok(mut file) => {
            file.write_all(bytes).map(|()| true).inspect_err(|_| drop(fs::remove_file(path)))
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
