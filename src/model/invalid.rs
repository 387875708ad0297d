//! The error for a value that cannot be parsed.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidValue {
    pub problem: String,
    pub fix: String,
}

impl InvalidValue {
    pub fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { problem: problem.into(), fix: fix.into() }
    }
}

impl fmt::Display for InvalidValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.fix)
    }
}

impl std::error::Error for InvalidValue {}
