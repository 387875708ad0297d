//! Other tools: their formats, their hooks and skills, and workflows for them to run.

pub mod adopt;
pub mod doctor;
pub mod export;
pub mod hook;
pub mod import;
mod scope;
pub mod skill;
