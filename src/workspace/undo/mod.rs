//! The undo log of a landing, and recovery from one that was interrupted.

mod files;
mod log;
mod recovery;

pub use files::{is_obstructed, names, state};
pub use log::{FileStates, UndoLog, is_open};
pub use recovery::has_receipt;
