//! Opens a file only if it is a regular file. Opening a named pipe waits for its other end,
//! possibly forever.

use std::fs::File;
use std::io;
use std::path::Path;

/// Fails if `path` exists and is not a regular file. A missing path is accepted.
pub fn check(path: &Path) -> io::Result<()> {
    match path.metadata().is_ok_and(|found| !found.is_file()) {
        true => Err(io::Error::other("it is not a regular file")),
        false => Ok(()),
    }
}

/// Opens a regular file for appending, and creates it if it is missing.
pub fn append(path: &Path) -> io::Result<File> {
    check(path)?;
    File::options().create(true).append(true).open(path)
}
