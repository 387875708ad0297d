//! Changes the graph's definition: nodes, criteria, settings and specs.

mod archive;
mod batch;
mod bulk;
mod changes;
mod criteria;
mod fixup;
mod follow_ups;
mod gates;
pub mod imported;
mod init;
mod json;
mod nodes;
mod plan;
mod questions;
mod remove;
mod repair;
mod repair_rules;
mod result;
mod reviews;
mod revision;
mod scores;
mod settings;
pub mod spec;

pub use archive::archive;
pub use batch::{Batch, NewNode};
pub use bulk::{ReceiptCheck, edit_in_bulk};
pub use changes::NodeChanges;
pub use criteria::{CriterionChanges, add_criterion, remove_criterion, set_criterion};
pub use fixup::{add_fixup, next_fixup};
pub use follow_ups::{
    add_follow_ups, add_whole_follow_ups, check_follow_up, write_follow_up_specs,
};
pub use gates::{GateProposal, accept_gates, lacks_files, withdraw_gates};
pub use init::{InitOptions, WorkspaceLocation, written_goal};
pub use json::read_json;
pub use nodes::{add, repin_all, set};
pub use plan::{PlanWriter, ProposedPlan};
pub use questions::{answer, check_request, is_for_reviewer, take_verdict};
pub use remove::{remove, remove_nodes};
pub use repair::{RepairResult, Replacement, repair, repairable, try_repair};
pub use repair_rules::MAX_NEW_NODES;
pub use result::EditResult;
pub use reviews::{CheckedReview, record_reviews};
pub use revision::{add_revision, record_comment, revision_problems, withdraw_revision};
pub use scores::{save_map, score};
pub use settings::configure;
pub use spec::{SpecNotes, own_spec, put_notes};
