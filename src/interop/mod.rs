//! Other tools' formats.

pub mod export;
