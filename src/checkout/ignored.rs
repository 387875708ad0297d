//! Stages the files that are left out unless a node names them: ignored ones, and large ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::model::Pattern;
use crate::proof::{Coverage, Scope, Tree};
use crate::system::git::Index;
use crate::system::paths::{self, Spellings};
use crate::workspace::{GitWorkdir, Result};

/// Stages the files of those `patterns` that name an ignored path.
pub fn stage_named<'a>(
    index: &Index,
    scope: &Scope,
    patterns: impl Iterator<Item = &'a Pattern>,
) -> Result<()> {
    let (top, workdir) = (index.folder(), scope.workdir()?);
    let from_top = |path: &Path| path.strip_prefix(top).ok().map(Path::to_owned);
    // Git does not follow links or look inside another repository.
    let is_ours = |path: &PathBuf| {
        let folder = top.join(path.parent().unwrap_or(path));
        top.join(path).symlink_metadata().is_ok()
            && folder.canonicalize().is_ok_and(|real| real == folder)
            && paths::git_work_tree(&folder)
                .is_none_or(|found| found == top || !found.starts_with(top))
    };
    let mut named: BTreeMap<PathBuf, BTreeSet<&Pattern>> = BTreeMap::new();
    for pattern in patterns.filter(|pattern| !pattern.base().is_empty()) {
        let base = from_top(&workdir.join(pattern.base())).unwrap_or_default();
        named.entry(base).or_default().insert(pattern);
    }
    let (mut tree, mut files) = (Tree::new(scope), BTreeSet::new());
    let bases: Vec<_> = named.keys().filter(|base| is_ours(base)).cloned().collect();
    for base in index.ignored(&bases)? {
        for pattern in named.remove(&base).unwrap_or_default() {
            files.extend(tree.paths(pattern)?.iter().filter_map(|file| from_top(file)));
        }
    }
    let mut spellings = Spellings::under(top);
    files.retain(|file| spellings.is_plain_file(file) && is_ours(file));
    Ok(index.stage_readable(&Vec::from_iter(files))?)
}

/// Stages those of the `large` files that `patterns` cover, if they can be read.
pub fn stage_large<'a>(
    git: &GitWorkdir,
    index: &Index,
    mut large: Vec<PathBuf>,
    patterns: impl Iterator<Item = &'a Pattern>,
) -> Result<()> {
    if large.is_empty() {
        return Ok(());
    }
    let named = Coverage::of(patterns);
    large.retain(|file| file.strip_prefix(&git.prefix).is_ok_and(|name| named.covers(name)));
    Ok(index.stage_readable(&large)?)
}
