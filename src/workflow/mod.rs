//! Work laid out for other orchestrators.

mod claude;
pub mod github;
mod prompts;
mod reviews;
mod shards;
mod steps;
mod stored;

pub use claude::{ClaudeScript, ScriptNode, ScriptTurn};
pub use github::{GithubWorkflow, MOST_SHARDS, MOST_WAVES};
pub use prompts::NodePrompts;
pub use shards::{ShardNode, Shards};
pub use stored::CheckoutPaths;
