//! Turns workers' diffs into published work.
//!
//! A [`LandingQueue`] runs the jobs that [`crate::queue`] asks for, each on a thread. `prepare`
//! checks a diff's scope and merges it, `trial` runs gates and records nothing, and `publish` puts
//! a batch in the user's tree and writes all its receipts at once. Gates run in checkouts if the run
//! has those. Otherwise the batch is in the user's tree while they run, and an undo log can roll it back.

mod blame;
mod branch;
mod driver;
mod head;
mod history;
mod in_checkout;
mod jobs;
mod landed_patch;
mod layer;
mod leftovers;
mod merge;
mod on_branch;
mod patches;
mod perform;
mod placed;
mod prepare;
mod publish;
mod rejection;
mod scope;
mod staging;
mod submission;
mod trial;
mod worktree;

pub use blame::{may_have_excuse, without_gate_leftovers, without_gate_leftovers_elsewhere};
pub use branch::{has_work_to_branch, make_branch};
pub use driver::{JobEnd, Landing, LandingQueue};
pub use head::{check_can_take_work, check_head};
pub use history::whole_change;
pub use jobs::LandingEnv;
pub use landed_patch::landed_patch;
pub use layer::Prefix;
pub use on_branch::{commit_landed_work, commit_workspace, follow_branch, start_branch_job};
pub use patches::{Patch, emit_patches, patches_in};
pub use rejection::{AttemptFailure, Rejection};
pub use scope::{declared_in_submodule, out_of_scope};
pub use submission::{OnPublish, Submission, SubmittedWork};
pub use worktree::work_in_worktree;
