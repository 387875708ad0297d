//! The checkouts of a run, which its attempts reuse.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::thread::{self, Scope, ScopedJoinHandle};

use super::source::CheckoutSource;
use crate::system::git::Worktree;
use crate::workspace::Result;

/// Holds one attempt at a time. The worktree and its build caches are reused between attempts.
pub struct CheckoutSlot {
    /// A folder in the run's temp root.
    pub scratch_dir: PathBuf,
    pub worktree: Option<Worktree>,
}

impl CheckoutSlot {
    pub fn new(scratch_dir: PathBuf) -> Self {
        Self { scratch_dir, worktree: None }
    }

    pub fn check_out(&mut self, source: &CheckoutSource, commit: &str) -> Result<&Worktree> {
        let (git, template) = source.git_and_template()?;
        let worktree = match self.worktree.take() {
            Some(worktree) => worktree,
            None => Worktree::new(&git.repository, &self.scratch_dir)?,
        };
        worktree.check_out(commit, template)?;
        Ok(self.worktree.insert(worktree))
    }
}

/// A slot that is ready, or whose first checkout is still running.
pub enum PendingSlot<'run> {
    Ready(CheckoutSlot),
    Warming(PathBuf, ScopedJoinHandle<'run, Option<Worktree>>),
}

#[derive(Default)]
pub struct CheckoutPool<'run> {
    /// Most recently used first, because that slot has the freshest build caches.
    idle: VecDeque<PendingSlot<'run>>,
    made: usize,
}

impl PendingSlot<'_> {
    pub fn wait(self) -> CheckoutSlot {
        match self {
            Self::Ready(slot) => slot,
            Self::Warming(scratch_dir, checkout) => {
                CheckoutSlot { scratch_dir, worktree: checkout.join().ok().flatten() }
            }
        }
    }
}

impl<'run> CheckoutPool<'run> {
    pub fn take(&mut self, temp_root: &Path) -> PendingSlot<'run> {
        self.idle.pop_front().unwrap_or_else(|| PendingSlot::Ready(self.make(temp_root)))
    }

    pub fn put_back(&mut self, slot: CheckoutSlot) {
        self.idle.push_front(PendingSlot::Ready(slot));
    }

    /// Checks out slots in the background until there are `count`. A first checkout is by far the
    /// slowest, and a graph that starts with few ready nodes leaves time for it.
    pub fn warm<'env>(
        &mut self,
        count: usize,
        temp_root: &Path,
        source: &'env CheckoutSource,
        commit: &str,
        threads: &'run Scope<'run, 'env>,
    ) {
        while self.made < count {
            let (mut slot, commit) = (self.make(temp_root), commit.to_owned());
            let scratch_dir = slot.scratch_dir.clone();
            // Ignore a failure: the attempt that gets the slot hits it again and reports it.
            let check_out =
                move || slot.check_out(source, &commit).is_ok().then_some(slot.worktree)?;
            let checkout = thread::Builder::new().spawn_scoped(threads, check_out);
            self.idle.extend(checkout.map(|checkout| PendingSlot::Warming(scratch_dir, checkout)));
        }
    }

    fn make(&mut self, temp_root: &Path) -> CheckoutSlot {
        self.made += 1;
        CheckoutSlot::new(temp_root.join(format!("w{}", self.made)))
    }
}
