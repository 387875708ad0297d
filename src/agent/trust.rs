//! Chooses among executors by their records.

use super::executor::Executor;
use crate::policy::trust::Trust;

/// The most trusted of `all`, and on a tie the first. One called `not` is chosen only if it is alone.
pub fn by_trust<T>(
    all: impl Iterator<Item = T>,
    executor: impl Fn(&T) -> &Executor,
    trust: &Trust,
    not: Option<&str>,
) -> Option<T> {
    let merit = |one: &T| (Some(executor(one).name()) != not, trust.e(executor(one).name()));
    all.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best })
}
