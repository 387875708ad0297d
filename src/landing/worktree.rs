//! Reads the work in another tool's worktree or clone.

use std::path::Path;

use crate::checkout::{self, BeyondDiff};
use crate::model::Node;
use crate::proof::Coverage;
use crate::system::git::{Diff, Index, Repository, keep_modes_of};
use crate::system::paths;
use crate::workspace::{Error, GitWorkdir, Result};

/// Returns all changes in the work tree at `folder`, committed or not, since it forked from `HEAD`.
pub fn work_in_worktree(
    git: &GitWorkdir,
    folder: &Path,
    node: &Node,
    scratch: &Path,
) -> Result<(Diff, BeyondDiff)> {
    let refused = |why: &str| {
        let fix = "name a worktree or a clone of this repository; \
            work that is already here needs only `topo verify`";
        Error::refused(format!("{} {why}", paths::friendly(folder)), fix)
    };
    let other =
        paths::git_work_tree(folder).and_then(|top| Repository::at(&git.repository.launcher, top));
    let other = other.ok_or_else(|| refused("is not a git work tree"))?;
    if other.top == git.repository.top {
        return Err(refused("is part of the tree that it would be landed in"));
    }
    let head = git.repository.resolve("HEAD")?;
    let base = head.map(|head| git.repository.fork_point(&other, &head)).transpose()?.flatten();
    let base = base.ok_or_else(|| refused("shares no commit with this repository"))?;
    let index = Index::empty(&git.repository, &scratch.join("elsewhere.index"))?.over(&other.top);
    index.read(&base)?;
    let (mut diff, unseen) =
        (checkout::work_since(git, &index, &base, node)?, other.outside_sparse_checkout()?);
    diff.retain(|edit| edit.after.is_some() || !unseen.contains(&edit.path));
    // The user's git hides modes that differ from the commit, so they may not be the work's.
    if !other.trusts_modes()? {
        let declared = Coverage::of(node.files.iter().chain(&node.artifacts));
        let is_declared = |path: &Path| {
            node.files.is_empty()
                || path.strip_prefix(&git.prefix).is_ok_and(|name| declared.covers(name))
        };
        let has_modes = index.entries()?.values().any(|it| it.is_file() && !it.is_executable());
        keep_modes_of(&mut diff, |path| has_modes && is_declared(path));
    }
    let beyond = BeyondDiff::find(git, &index, node, &diff, None)?;
    Ok((diff, beyond))
}
