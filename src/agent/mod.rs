//! Chooses an executor, and runs one turn of it.

mod acp;
mod backoff;
mod client;
mod command;
mod executor;
mod node_executors;
mod options;
mod prompt_input;
mod session;
mod stages;
mod trust;
mod turn;
mod usage_limit;

#[cfg(any(test, fuzzing))]
pub use acp::Conversation;
pub use backoff::Backoff;
pub use client::Codex;
#[cfg(any(test, fuzzing))]
pub use client::{Claude, ClientProtocol, JsonLines};
pub use executor::Executor;
pub use node_executors::NodeExecutors;
pub use options::{ExecutorConfig, ExecutorOptions, ExecutorQuery, no_cost};
pub use prompt_input::{
    PromptInput, clip_prose, criteria_text, decisions_text, guidance, outline, path_list,
};
pub use session::{AgentEnv, AgentSession, OUTBOX, TurnRequest};
pub use stages::{StageFlags, Stages};
pub use trust::by_trust;
pub use turn::{Fault, GIVE_UP, REFUSED, Reply, Turn, TurnEnd};
