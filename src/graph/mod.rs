//! The shape of a topology: edges, waves, chains, and which nodes share a path. No I/O.

mod check;
mod cycles;
mod dag;
mod groups;
mod overlap;

pub use check::check;
pub use cycles::closing_edges;
pub use dag::{Dag, Vertex};
pub use groups::{clusters, pack};
pub use overlap::Overlap;
