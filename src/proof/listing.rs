//! The files that a pattern covers, and a digest of each.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::TreeError;
use super::digest::{Digest, DigestFields};
use super::digest_cache;
use super::walk::{self, EntryKind, FoundEntry};
use crate::model::{Parts, Pattern};
use crate::system::interrupt;
use crate::system::progress::OnSignal;

/// A folder or glob with more files than this is recorded as one part, to keep receipts short.
pub const MAX_PARTS: usize = 200;
pub const ABSENT: &str = "absent";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    File {
        digest: Digest,
        executable: bool,
    },
    /// A symlink, with the digest of its target path. In a pattern's listing the digest also covers
    /// the target's contents, if the target is outside the workdir.
    Link(Digest),
    /// A pipe, socket or device. It is never opened.
    Special,
}

impl Content {
    /// Digests an entry. Returns `None` if the entry was removed after it was found.
    pub(super) fn read(
        FoundEntry { path, kind }: &FoundEntry,
        on_signal: OnSignal,
    ) -> Result<Option<Self>, TreeError> {
        let read = || -> io::Result<Self> {
            Ok(match *kind {
                EntryKind::File { identity, executable } => Self::File {
                    digest: digest_cache::digest(path, identity, on_signal)?,
                    executable,
                },
                EntryKind::Link => {
                    Self::Link(Digest::of(fs::read_link(path)?.as_os_str().as_bytes()))
                }
                EntryKind::Folder | EntryKind::Special => Self::Special,
            })
        };
        let is_interrupted = || on_signal == OnSignal::Fail && interrupt::signal().is_some();
        walk::unless_absent(path, read())
            .map_err(|error| if is_interrupted() { TreeError::Interrupted } else { error })
    }

    fn describe(&self, hex: impl Fn(&Digest) -> String) -> String {
        match self {
            Self::File { digest, executable: false } => hex(digest),
            Self::File { digest, executable: true } => hex(digest) + "+x",
            Self::Link(digest) => hex(digest) + "+link",
            Self::Special => "special".into(),
        }
    }
}

/// The files that one pattern covers, by their paths from the workdir.
pub struct Listing {
    pub files: Vec<(PathBuf, Content)>,
    pub digest: Digest,
}

impl Listing {
    pub fn new(mut files: Vec<(PathBuf, Content)>) -> Self {
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let add = |fields: DigestFields, (path, content): &(PathBuf, Content)| {
            fields.add(path.as_os_str().as_bytes()).add(content.describe(Digest::full))
        };
        Self { digest: files.iter().fold(DigestFields::new("listing"), add).finish(), files }
    }

    pub fn parts(&self, pattern: &Pattern) -> Parts {
        match self.files.len() {
            0 => Parts::from([(pattern.to_string(), ABSENT.to_owned())]),
            1..=MAX_PARTS => self.every_part(),
            _ => Parts::from([(pattern.to_string(), self.digest.short())]),
        }
    }

    pub fn every_part(&self) -> Parts {
        let mut parts = Parts::new();
        for (path, content) in &self.files {
            let part = parts.entry(path.to_string_lossy().into_owned()).or_default();
            let described = content.describe(Digest::short);
            // Non-UTF-8 names can convert to the same string, so they share one combined part.
            *part = if path.to_str().is_some() && part.is_empty() {
                described
            } else {
                let name = path.as_os_str().as_bytes();
                DigestFields::new("part").add(&*part).add(name).add(described).finish().short()
            };
        }
        parts
    }
}

/// Text that changes whenever the file at `path` changes, or `None` if nothing is there.
pub fn describe_file(path: &Path) -> Result<Option<String>, TreeError> {
    let found = FoundEntry::at(path.to_owned())?;
    let content = found.as_ref().map(|it| Content::read(it, OnSignal::GoOn)).transpose()?.flatten();
    Ok(content.map(|content| content.describe(Digest::full)))
}
