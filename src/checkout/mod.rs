//! Makes private copies of the workdir, sets them up, and reads what changed in them.

mod base;
mod diff;
mod gate_tree;
mod ignored;
mod pool;
mod setup;
mod source;
mod turn_dir;

pub use base::{BaseBuilder, commit_base, has_only_landings};
pub use diff::{without_bookkeeping, work_since};
pub use gate_tree::{GateTree, UserTree};
pub use pool::{CheckoutPool, CheckoutSlot};
pub use setup::{Setup, SetupError, prepare_for_work};
pub use source::CheckoutSource;
pub use turn_dir::{TurnDir, TurnLabel};
