//! The error of every operation: what went wrong, and how to fix it.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::document::Excerpt;
use crate::model::InvalidValue;
use crate::proof::TreeError;
use crate::system::git;
use crate::system::paths::friendly;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub fix: String,
    pub cause: ErrorCause,
}

/// What a run needs to know about an error, to decide whether it can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCause {
    /// Another program may have changed a file at a bad moment, so a second try may succeed.
    Race,
    FullDisk,
    Other,
}

impl ErrorCause {
    fn of(error: &io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::FullDisk,
            NotFound | AlreadyExists | IsADirectory | NotADirectory | DirectoryNotEmpty
            | InvalidInput => Self::Race,
            _ => Self::Other,
        }
    }
}

#[derive(Debug)]
pub enum ErrorKind {
    /// The request is malformed, or a file cannot be read.
    Usage,
    /// The request is well formed, but cannot be carried out.
    Refused,
    /// The topology has errors.
    Invalid {
        file: PathBuf,
        errors: Vec<Excerpt>,
    },
    /// No progress is possible until a person acts.
    Stuck,
    /// A limit was reached.
    Stopped,
    Interrupted,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind, message: message.into(), fix: fix.into(), cause: ErrorCause::Other }
    }

    pub fn usage(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message, fix)
    }

    pub fn refused(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message, fix)
    }

    pub fn stuck(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Stuck, message, fix)
    }

    pub fn stopped(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorKind::Stopped, message, fix)
    }

    pub fn interrupted() -> Self {
        let fix = "gates that were interrupted are not counted; run the command again";
        Self::new(ErrorKind::Interrupted, "interrupted", fix)
    }

    /// The error for a file that was not the same in two reads of one step.
    pub fn changed_meanwhile(path: &Path) -> Self {
        let message = format!("{} changed while it was read", friendly(path));
        Self { cause: ErrorCause::Race, ..Self::refused(message, "run the command again") }
    }

    /// The error for an invalid value of `subject`.
    pub fn bad_value(subject: impl fmt::Display, invalid: InvalidValue) -> Self {
        Self::refused(format!("{subject}: {}", invalid.problem), invalid.fix)
    }

    pub fn unreadable(path: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            io::ErrorKind::FileTooLarge => "split the job into several topologies",
            io::ErrorKind::PermissionDenied => "check its permissions",
            _ => "check the path",
        };
        let cause = Some(ErrorCause::of(error)).filter(|&cause| cause == ErrorCause::Race);
        let message = format!("cannot read {}: {error}", friendly(path));
        Self { cause: cause.unwrap_or(ErrorCause::Other), ..Self::usage(message, fix) }
    }

    pub fn unwritable(path: &Path, error: &io::Error) -> Self {
        let cause = ErrorCause::of(error);
        let remedy = match cause {
            ErrorCause::FullDisk => "free some space",
            _ => "make it and its folder writable",
        };
        let message = format!("cannot write {}: {error}", friendly(path));
        Self { cause, ..Self::refused(message, format!("{remedy}, and run the command again")) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message, self.fix)
    }
}

impl From<InvalidValue> for Error {
    fn from(invalid: InvalidValue) -> Self {
        Self::refused(invalid.problem, invalid.fix)
    }
}

impl From<git::GitError> for Error {
    fn from(error: git::GitError) -> Self {
        // Git's exit code does not tell a vanished file or a concurrent `git gc` from a lasting fault.
        let (cause, remedy) = match error.is_full_disk() {
            true => (ErrorCause::FullDisk, "free some space"),
            false => (ErrorCause::Race, "fix that"),
        };
        let fix = format!("{remedy}, and run the command again");
        Self { cause, ..Self::refused(error.to_string(), fix) }
    }
}

impl From<askama::Error> for Error {
    fn from(error: askama::Error) -> Self {
        let fix = "this is a fault in topo; please report it";
        Self::refused(format!("a template could not be filled in: {error}"), fix)
    }
}

impl From<TreeError> for Error {
    fn from(error: TreeError) -> Self {
        let fix = "pass --workdir DIR, \
            or record it with `topo config workdir PATH` (from the topology's folder)";
        let no_workdir = "no workdir: the file has no th:workdir, and is not in a git work tree";
        match error {
            TreeError::NoWorkdir => Self::usage(no_workdir, fix),
            TreeError::MissingWorkdir(path) => {
                Self::usage(format!("the workdir {} is not a folder", path.display()), fix)
            }
            TreeError::Unreadable(path, error) => {
                let message = format!("cannot hash {}: {error}", friendly(&path));
                let fix = "make it readable, or have .gitignore skip it";
                Self { cause: ErrorCause::of(&error), ..Self::usage(message, fix) }
            }
            TreeError::Interrupted => Self::interrupted(),
        }
    }
}

/// Names the path in an I/O error.
pub trait IoContext<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for std::result::Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::unreadable(path, &error.into()))
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::unwritable(path, &error.into()))
    }
}
