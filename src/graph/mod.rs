//! The shape of a topology: edges, waves, chains, and which nodes share a path. No I/O.

mod check;
mod dag;
mod groups;
mod overlap;

pub use check::check;
pub use dag::{Dag, Vertex};
pub use groups::{clusters, pack};
pub use overlap::Overlap;
