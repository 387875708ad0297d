//! Why a graph could not be opened, and the problems found in one.

use std::fmt;

use crate::document::Excerpt;
use crate::workspace::{self, ErrorKind};

/// Why a graph could not be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What went wrong.
    pub message: String,
    /// What to do about it.
    pub fix: String,
    /// Every error in the graph. It is empty if the cause is another, such as a missing file.
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    pub(super) fn of(error: workspace::Error) -> Self {
        let diagnostics = match error.kind {
            ErrorKind::Invalid { errors, .. } => errors.into_iter().map(Diagnostic::of).collect(),
            _ => Vec::new(),
        };
        Self { message: error.message, fix: error.fix, diagnostics }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error or a warning at one place in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Its kind, such as `cycle`. Codes are stable, and the wording of messages is not.
    pub code: String,
    /// What is wrong. It may quote the file, control characters included.
    pub message: String,
    /// What to do about it.
    pub fix: String,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
}

impl Diagnostic {
    pub(super) fn of(excerpt: Excerpt) -> Self {
        let Excerpt { code, message, fix, line, column, .. } = excerpt;
        Self { code: code.to_string(), message, fix, line, column }
    }
}
