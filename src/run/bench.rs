//! The pool of places that attempts work in.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::thread::{self, Scope, ScopedJoinHandle};

use super::shop::Lab;
use crate::system::git::{self, Worktree};

/// A place for one attempt at a time. Its worktree is kept between them, and so are its build caches.
pub struct Bench {
    /// A folder in the run's yard.
    pub corner: PathBuf,
    pub worktree: Option<Worktree>,
}

/// A bench, or one whose first checkout is still going on.
pub enum Spare<'run> {
    Ready(Bench),
    Warming(PathBuf, ScopedJoinHandle<'run, Option<Worktree>>),
}

#[derive(Default)]
pub struct Benches<'run> {
    /// The most recently used first, as its caches are the warmest.
    idle: VecDeque<Spare<'run>>,
    made: usize,
}

impl Bench {
    pub fn new(corner: PathBuf) -> Self {
        Self { corner, worktree: None }
    }

    pub fn check_out(
        &mut self,
        Lab { site, template }: &Lab,
        commit: &str,
    ) -> git::Result<&Worktree> {
        let worktree = match self.worktree.take() {
            Some(worktree) => worktree,
            None => Worktree::new(&site.repository, &self.corner)?,
        };
        worktree.check_out(commit, template)?;
        Ok(self.worktree.insert(worktree))
    }
}

impl Spare<'_> {
    pub fn wait(self) -> Bench {
        match self {
            Self::Ready(bench) => bench,
            Self::Warming(corner, checkout) => {
                Bench { corner, worktree: checkout.join().ok().flatten() }
            }
        }
    }
}

impl<'run> Benches<'run> {
    pub fn take(&mut self, yard: &Path) -> Spare<'run> {
        self.idle.pop_front().unwrap_or_else(|| Spare::Ready(self.make(yard)))
    }

    pub fn put_back(&mut self, bench: Bench) {
        self.idle.push_front(Spare::Ready(bench));
    }

    /// Makes up `count` benches in the background. A first checkout is by far the slowest, and a graph
    /// that starts narrow has time for them before it widens.
    pub fn warm<'env>(
        &mut self,
        count: usize,
        yard: &Path,
        lab: &'env Lab,
        commit: &str,
        threads: &'run Scope<'run, 'env>,
    ) {
        while self.made < count {
            let (mut bench, commit) = (self.make(yard), commit.to_owned());
            let corner = bench.corner.clone();
            // A failure is met again, and reported, by the attempt that gets the bench.
            let check_out =
                move || bench.check_out(lab, &commit).is_ok().then_some(bench.worktree)?;
            let checkout = thread::Builder::new().spawn_scoped(threads, check_out);
            self.idle.extend(checkout.map(|checkout| Spare::Warming(corner, checkout)));
        }
    }

    fn make(&mut self, yard: &Path) -> Bench {
        self.made += 1;
        Bench::new(yard.join(format!("w{}", self.made)))
    }
}
