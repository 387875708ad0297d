//! Starts, performs and finishes one attempt at a node.

mod decide;
mod finish;
mod land;
mod leases;
mod output;
mod plan;
mod runner;
mod start;
mod started;
mod verify;

pub use decide::AttemptEnd;
pub use finish::{AttemptResult, Finished, finish, hold_redefined};
pub use land::{land_diff, land_folder, land_from};
pub use leases::{LeaseRequest, lease, release};
pub use output::{FinishedAttempt, JudgeAnswer, RUN_STOPPED};
pub use plan::{Assignment, Attempt, AttemptKind, WorkInput, WorkPrompt};
pub use runner::perform;
pub use start::{StartOptions, StartRequest, StartResult, StartedNodes, open_attempts};
pub use started::{OwnLease, StartedAttempt, WorkerReport};
pub use verify::{approve, verify};
