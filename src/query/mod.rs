//! Answers questions about a graph. Nothing here runs a gate or changes the graph.

mod advice;
mod cache;
mod details;
mod live;
mod named_tests;
mod notes;
mod privately_ignored;
mod provable;
mod report;
mod review_page;
mod run_view;
mod summary;
mod unmatched;
mod validate;
mod without_gate;
mod worker_output;

pub use advice::{
    changes, first_command, is_flaky, needing_a_person, next_step, ready_in_order, why,
};
pub use cache::{between_landings, load_cached};
pub use details::{Neighbour, NodeDetails, node_details, read_spec};
pub use live::{PageState, change_stamp, page_state, read_log, read_worker_log, running_gates};
pub use named_tests::tests_of;
pub use notes::{InheritedNote, notes_for};
pub use provable::{check_live, check_provable, gated, landable};
pub use report::job_report;
pub use review_page::{landed_diffs, review_page};
pub use run_view::{RunView, bad_end};
pub use summary::{GraphSummary, graph_summary, open_questions, whole_status};
pub use validate::{page_is_current, path_warnings, validate};
pub use without_gate::{NodesWithoutGate, needs_gate};
