//! Opening a file only if it is an ordinary one. Opening a pipe waits for its other end, perhaps
//! for ever.

use std::fs::File;
use std::io;
use std::path::Path;

/// Fails if what is at `path` is no ordinary file. Nothing at all will do.
pub fn check(path: &Path) -> io::Result<()> {
    match path.metadata().is_ok_and(|found| !found.is_file()) {
        true => Err(io::Error::other("it is not an ordinary file")),
        false => Ok(()),
    }
}

/// Opens a file for adding to, and creates it if it is missing.
pub fn append(path: &Path) -> io::Result<File> {
    check(path)?;
    File::options().create(true).append(true).open(path)
}
