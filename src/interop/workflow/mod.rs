//! Work laid out for other orchestrators.

pub mod claude;
pub mod github;
pub mod shards;
