//! What is true now: digests of files, each node's key, and from them its state.

mod assessment;
mod beyond;
mod digest;
mod explain;
mod frontier;
mod key;
mod listing;
mod memo;
pub mod pins;
mod scope;
pub mod seal;
mod stamp;
mod tree;
mod walk;

pub use assessment::{Assessment, Leases, Standing};
pub use digest::Digest;
pub use explain::{Change, changes, differences};
pub use frontier::{Frontier, Shards};
pub use key::{Keys, gate_digest};
pub use listing::{MOST_PARTS, describe_file};
pub use memo::{Entries, Identity, Memo};
pub use scope::Scope;
pub use stamp::Stamp;
pub use tree::{Tree, TreeError};
pub use walk::work_tree;
