//! The pool of places that attempts work in.

use std::path::PathBuf;

use super::source::CheckoutSource;
use crate::system::git::Worktree;
use crate::workspace::Result;

/// A place for one attempt at a time. Its worktree is kept between them, and so are its build caches.
pub struct CheckoutSlot {
    /// A folder in the run's yard.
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
