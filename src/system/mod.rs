//! The operating system: child processes, signals, locks and durable writes.

pub mod atomic;
pub mod interrupt;
mod lock;
mod output;
pub mod paths;
pub mod process;

pub use lock::{Beacon, Lock};
