//! Puts an earlier attempt's diff into a new checkout, so that the worker goes on from it.

use std::path::{Path, PathBuf};

use super::files::Checkout;
use crate::document;
use crate::system::git::{Edit, Index};
use crate::workspace::Result;

/// The line with which `git apply` begins a conflict.
const MARKER: &[u8] = b"<<<<<<< ours";
/// Git treats a larger file as binary, and writes no markers in it.
const MAX_MERGED_BYTES: u64 = 32 << 20;

/// What did not go smoothly. The paths are from the top of the work tree.
#[derive(Default)]
pub struct AppliedDiff {
    /// The files that have changed in the tree too, and did not merge.
    pub conflicts: Vec<PathBuf>,
    /// The files whose changes could not be applied at all, as when the tree no longer has them.
    pub left_out: Vec<PathBuf>,
}

/// Applies `patch`, which changes `paths`, to the folder of `index`. The index must be up to date.
pub fn apply_kept_diff(index: &Index, patch: &Path, paths: &[PathBuf]) -> Result<AppliedDiff> {
    let mut applied = AppliedDiff::default();
    if let Some(conflicts) = index.apply_to_files(patch, None)? {
        return Ok(AppliedDiff { conflicts, ..applied });
    }
    // Git applies all of a patch or none, and one file must not cost the rest.
    for path in paths {
        match index.apply_to_files(patch, Some(path))? {
            Some(conflicts) => applied.conflicts.extend(conflicts),
            None => applied.left_out.push(path.clone()),
        }
    }
    Ok(applied)
}

/// The files to which `diff` adds a conflict marker. `base` is the tree that it applies to.
pub fn with_conflict_markers(checkout: &Checkout, base: &str, diff: &[Edit]) -> Vec<PathBuf> {
    let has_marker =
        |bytes: Vec<u8>| bytes.split(|&byte| byte == b'\n').any(|it| it.trim_ascii_end() == MARKER);
    let is_marked = |path: &&PathBuf| {
        let file = checkout.top().join(path);
        file.metadata().is_ok_and(|it| it.len() <= MAX_MERGED_BYTES)
            && document::read_file(&file).is_ok_and(has_marker)
            && !checkout.git.repository.read(base, path).is_some_and(has_marker)
    };
    diff.iter().map(|edit| &edit.path).filter(is_marked).cloned().collect()
}
