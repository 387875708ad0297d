//! The questions that code cannot settle. An executor answers each, in a copy of the workdir, and code
//! checks the answer.

pub(super) mod advice;
pub(super) mod ask;
pub(super) mod evidence;
mod gating;
pub(super) mod map;
mod planner;
pub(super) mod repair;
pub(super) mod review;
pub(super) mod shapes;

pub use ask::TRIES;
pub(super) use ask::{Judge, NoAnswer};
pub use gating::propose_gates;
pub use planner::plan;
pub use repair::repair_by_executor;
pub use shapes::AnswerSchema;
