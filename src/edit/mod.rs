//! Changes the graph's definition: nodes, criteria, settings and specs.

mod batch;
mod changes;
mod criteria;
mod follow_ups;
mod gates;
mod init;
mod json;
mod nodes;
mod plan;
mod remove;
mod repair;
mod repair_rules;
mod result;
mod reviews;
mod rework;
mod scores;
mod settings;
pub mod spec;

pub use batch::{Batch, NewNode};
pub use changes::NodeChanges;
pub use criteria::CriterionChanges;
pub use follow_ups::add_follow_ups;
pub use gates::GateProposal;
pub use init::{InitOptions, WorkspaceLocation};
pub use json::read_json;
pub use plan::{PlanWriter, ProposedPlan};
pub use remove::take_out;
pub use repair::{RepairResult, Replacement};
pub use repair_rules::MOST_NEW_NODES;
pub use result::EditResult;
pub use reviews::CheckedReview;
pub use rework::ReceiptCheck;
pub use spec::SpecNotes;
