//! The operating system: child processes, signals, git, locks and durable writes.

pub mod atomic;
pub mod crash;
mod dialogue;
pub mod file_stat;
pub mod file_time;
pub mod git;
mod git_env;
mod group_record;
pub mod interrupt;
mod launcher;
mod lock;
pub mod memory;
pub mod mount;
mod orphans;
mod output;
pub mod paths;
mod private_objects;
pub mod process;
mod process_list;
pub mod progress;
pub mod regular_file;
mod relocation;
pub mod sandbox;
mod sandbox_hint;
mod slots;
mod temp_root;
pub mod user_path;

pub use dialogue::Dialogue;
pub use launcher::{Launcher, ProcessView};
pub use lock::{Lock, LockMode, RunningMarker};
pub use relocation::Relocation;
pub use slots::{GateSlots, Neighbours, Slot, SlotRequest};
pub use temp_root::TempRoot;
