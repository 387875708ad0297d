//! Why the workdir cannot be read.

use std::io;
use std::path::PathBuf;

#[derive(Debug)]
pub enum TreeError {
    NoWorkdir,
    MissingWorkdir(PathBuf),
    Unreadable(PathBuf, io::Error),
    /// A signal arrived while a huge file was being hashed.
    Interrupted,
}
