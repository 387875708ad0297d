//! Chooses among executors by their recorded trust.

use super::executor::Executor;
use crate::policy::trust::Trust;

/// The most trusted of `all`; the first wins a tie. The one named `not` is the last resort.
pub fn by_trust<T>(
    all: impl Iterator<Item = T>,
    executor: impl Fn(&T) -> &Executor,
    trust: &Trust,
    not: Option<&str>,
) -> Option<T> {
    let merit = |one: &T| (Some(executor(one).name()) != not, trust.e(executor(one).name()));
    all.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best })
}
