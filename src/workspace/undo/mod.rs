//! The undo log of a landing, and recovery from one that was interrupted.

mod files;
mod log;
mod recovery;

pub use files::{
    copy, copy_unsynced, folders_of, inherit_permissions, is_obstructed, names, obstructions, put,
    state,
};
pub use log::{FileStates, UndoLog, is_open};
pub use recovery::has_receipt;
