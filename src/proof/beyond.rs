//! What a link that leaves the workdir leads to.
//!
//! A gate reads through such a link, and the seal's fingerprint does not reach its far end. So a
//! node that covers the link is proven with what is there.

use std::fs;
use std::path::Path;

use super::Scope;
use super::digest::Digest;
use super::listing::{Content, Listing};
use super::walk::{FoundEntry, Walker};
use crate::system::paths;

/// What is under these differs from one reader to the next, and may have no end.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// `None` if the link stays in the workdir, or leads to nothing that can be read. A folder's files
/// count only if the link `is_named`, and the folder is not one that holds the workdir.
pub fn digest(scope: &Scope, workdir: &Path, link: &Path, is_named: bool) -> Option<Digest> {
    let (written, target) = (fs::read_link(link).ok()?, link.canonicalize().ok()?);
    let is_no_file = NOT_FILES.iter().any(|top| {
        !workdir.starts_with(top) && (written.starts_with(top) || target.starts_with(top))
    });
    if is_no_file || target.starts_with(workdir) || scope.is_bookkeeping(&target) {
        return None;
    }
    let files = match is_named && target.is_dir() && !workdir.starts_with(&target) {
        true => Walker::new(&target).files(&target, true, |_| true).ok()?,
        false => vec![FoundEntry::at(target.clone()).ok()??],
    };
    let read = |file: FoundEntry| {
        Some((paths::relative(&target, &file.path), Content::read(&file).ok()??))
    };
    let files = files.into_iter().filter(|file| !scope.is_bookkeeping(&file.path));
    Some(Listing::new(files.filter_map(read).collect()).digest)
}
