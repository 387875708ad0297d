//! Answers questions about a graph. Nothing here runs a command or changes the graph.

mod advice;
mod cache;
mod details;
mod live;
mod provable;
mod ready;
mod report;
mod spec;
mod summary;
mod validate;
mod without_gate;

pub use details::{Neighbour, NodeDetails};
pub use live::PageState;
pub use provable::{check_live, check_provable, gated, landable};
pub use summary::GraphSummary;
pub use without_gate::{NodesWithoutGate, needs_gate};
