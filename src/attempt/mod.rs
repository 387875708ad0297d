//! Starts, performs and finishes one attempt at a node.

mod finish;
mod land;
mod leases;
mod runner;
mod start;

pub use finish::AttemptEnd;
pub use land::Delivery;
pub use leases::LeaseRequest;
pub use runner::{
    Assignment, Attempt, AttemptKind, FinishedAttempt, JudgeAnswer, WorkInput, WorkPrompt,
};
pub use start::{StartOptions, StartRequest, StartResult, StartedNodes};
