//! Other tools: their formats, their hooks and skills, and workflows for them to run.

pub mod doctor;
pub mod export;
pub mod hook;
mod scope;
pub mod skill;
pub mod workflow;
