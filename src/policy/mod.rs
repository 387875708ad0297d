//! Rules that need no I/O: budgets, trust, effort, criteria and lint warnings.

pub mod budget;
pub mod capability;
pub mod clients;
pub mod criteria;
pub mod effort;
pub mod file_kinds;
mod lint;
pub mod programs;
pub mod protection;
pub mod shell;
pub mod test_first;
pub mod trust;

pub use lint::{lint, lint_node, lint_satisfies, lint_setting};
