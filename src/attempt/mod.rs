//! Starts, performs and finishes one attempt at a node.

mod finish;
mod land;
mod leases;
mod runner;
mod start;

pub use finish::{AttemptEnd, close_attempt, land_submission, landing_report};
pub use land::{land_folder, land_from};
pub use leases::{LeaseRequest, lease, release};
pub use runner::{
    Assignment, Attempt, AttemptKind, FinishedAttempt, JudgeAnswer, WorkInput, WorkPrompt,
};
pub use start::{StartOptions, StartRequest, StartResult, StartedNodes, open_attempts};
