//! Digests the target of a symlink that points outside the workdir.
//!
//! A gate reads through such a link, but the seal's fingerprint does not include the target. So the
//! key of a node that covers the link includes the target's contents.

use std::fs;
use std::path::Path;

use super::Scope;
use super::digest::Digest;
use super::listing::{Content, Listing};
use super::scheme::Scheme;
use super::walk::{FoundEntry, Walker};
use crate::system::paths;
use crate::system::progress::OnSignal;

/// Folders to skip, because their contents differ between readers and may be endless.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// The digest of the link's target. `None` if it is inside the workdir or unreadable. A folder's
/// files count only if the link `is_named` and the folder does not contain the workdir.
pub fn digest(
    scope: &Scope,
    workdir: &Path,
    link: &Path,
    is_named: bool,
    scheme: Scheme,
) -> Option<Digest> {
    let (written, target) = (fs::read_link(link).ok()?, link.canonicalize().ok()?);
    let is_no_file = NOT_FILES.iter().any(|top| {
        !workdir.starts_with(top) && (written.starts_with(top) || target.starts_with(top))
    });
    if is_no_file || target.starts_with(workdir) || scope.is_bookkeeping(&target) {
        return None;
    }
    let files = match is_named && target.is_dir() && !workdir.starts_with(&target) {
        true => Walker::new(&target, &target).files(&target, scheme, true, |_| true).ok()?,
        false => vec![FoundEntry::at(target.clone()).ok()??],
    };
    let read = |file: FoundEntry| {
        Some((paths::relative(&target, &file.path), Content::read(&file, OnSignal::GoOn).ok()??))
    };
    let files = files.into_iter().filter(|file| !scope.is_bookkeeping(&file.path));
    Some(Listing::new(files.filter_map(read).collect()).digest)
}
