//! Lets other orchestrators work on a graph, through shards, checkouts and generated workflows.

mod claude;
mod finish;
pub mod github;
mod prompts;
mod reviews;
mod shards;
mod steps;
mod stored;

pub use claude::{ClaudeScript, ScriptNode, ScriptTurn};
pub use finish::{close_checkout, land_from};
pub use github::{GithubWorkflow, MAX_SHARDS, MAX_WAVES};
pub use prompts::NodePrompts;
pub use reviews::review_status;
pub use shards::{ShardNode, Shards};
pub use steps::{open_checkout, submit_checkout};
pub use stored::{CheckoutPaths, checkout_paths};
