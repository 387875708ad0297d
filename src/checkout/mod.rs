//! Makes private copies of the workdir, sets them up, and reads what changed in them.

mod base;
mod diff;
mod graph_copy;
mod ignored;
mod pool;
mod slot;
mod source;

pub use base::BaseBuilder;
pub use pool::CheckoutPool;
pub use slot::CheckoutSlot;
pub use source::CheckoutSource;
