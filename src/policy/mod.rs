//! Rules of judgement that need no I/O: budgets, trust, and what makes a gate suspect.

pub mod budget;
mod lint;
mod shell;
pub mod trust;

pub use lint::{lint, lint_node, lint_setting};
