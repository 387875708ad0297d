//! Rules of judgement that need no I/O: budgets, trust, effort, criteria, and what makes a gate suspect.

pub mod budget;
pub mod capability;
pub mod effort;
pub mod ideal;
mod lint;
mod shell;
pub mod trust;

pub use lint::{lint, lint_node, lint_satisfies, lint_setting};
