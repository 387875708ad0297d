//! Computes file digests, each node's key, and from those each node's state.

mod assessment;
mod beyond;
mod digest;
mod error;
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

pub use assessment::{Assessment, Leases, NodeAssessment};
pub use digest::Digest;
pub use error::TreeError;
pub use explain::{Change, changes, differences};
pub use frontier::{Frontier, Sharding};
pub use key::{Keys, gate_digest};
pub use listing::{MOST_PARTS, describe_file};
pub use memo::{CachedDigests, DigestCache, FileIdentity};
pub use scope::Scope;
pub use stamp::ChangeStamp;
pub use tree::Tree;
pub use walk::work_tree;
