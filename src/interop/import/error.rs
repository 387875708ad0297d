//! Why a plan cannot be read.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct ImportError {
    /// The file with the problem, if that is not the one that the user named.
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    pub problem: String,
    pub fix: String,
}

impl ImportError {
    pub fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { file: None, line: None, problem: problem.into(), fix: fix.into() }
    }

    pub fn at(line: usize, problem: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(problem, "fix it, and import it again") }
    }

    pub fn in_file(self, path: &Path) -> Self {
        Self { file: self.file.or_else(|| Some(path.to_owned())), ..self }
    }
}
