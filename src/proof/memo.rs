//! The digests of files that have not been touched since they were last read.
//!
//! A file is known by its path, inode, size, and times of modification and change. No program can
//! put the change time back, so an edit that keeps the size and the modification time is still seen.
//! But two edits in one tick of the clock look alike, so only a file that had been still for a while
//! when it was read is remembered.

use std::fs::{File, Metadata};
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bitcode::{Decode, Encode};
use foldhash::HashMap;
use foldhash::quality::FixedState;
use jiff::{SignedDuration, Timestamp};

use super::digest::Digest;

/// Well over a tick of the kernel's clock, and of a file system that keeps only whole seconds.
const STILL: SignedDuration = SignedDuration::from_millis(100);
const STILL_IF_COARSE: SignedDuration = SignedDuration::from_secs(3);
const HUGE_BYTES: u64 = 64 << 20;
/// What opening a file costs, in bytes hashed.
const OPENING: u64 = 4 << 10;
/// Up to this many in all, files that this look did not ask about are kept for one that does.
const MOST_KEPT: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode, Decode)]
pub struct FileIdentity {
    path: u64,
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileIdentity {
    pub fn of(path: &Path, file: &Metadata) -> Self {
        Self {
            path: FixedState::default().hash_one(path.as_os_str()),
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    fn was_still_at(&self, time: Timestamp) -> bool {
        let still = if self.changed.1 == 0 { STILL_IF_COARSE } else { STILL };
        self.changed_at().is_some_and(|changed| time.duration_since(changed) > still)
    }

    pub fn changed_at(&self) -> Option<Timestamp> {
        Timestamp::new(self.changed.0, self.changed.1.try_into().ok()?).ok()
    }
}

/// A file's sha256. One command takes several looks, and a huge file is not read again for each.
pub(super) fn digest(path: &Path, file: FileIdentity) -> io::Result<Digest> {
    static HUGE: Mutex<CachedDigests> = Mutex::new(Vec::new());
    let huge = || HUGE.lock().unwrap_or_else(PoisonError::into_inner);
    if file.size < HUGE_BYTES {
        return Digest::of_reader(File::open(path)?);
    }
    if let Some(&(_, digest)) = huge().iter().find(|(known, _)| *known == file) {
        return Ok(digest);
    }
    let was_still = file.was_still_at(Timestamp::now());
    let digest = Digest::of_reader(File::open(path)?)?;
    huge().extend(was_still.then_some((file, digest)));
    Ok(digest)
}

/// A memo as it is saved.
pub type CachedDigests = Vec<(FileIdentity, Digest)>;

#[derive(Default)]
pub struct DigestCache {
    /// Each with whether this look has asked for it.
    known: HashMap<FileIdentity, (Digest, bool)>,
    fresh: CachedDigests,
}

impl DigestCache {
    pub fn new(entries: CachedDigests) -> Self {
        let known = entries.into_iter().map(|(file, digest)| (file, (digest, false)));
        Self { known: known.collect(), fresh: Vec::new() }
    }

    pub(super) fn recall(&mut self, file: &FileIdentity) -> Option<Digest> {
        let (digest, is_used) = self.known.get_mut(file)?;
        *is_used = true;
        Some(*digest)
    }

    pub(super) fn learn(&mut self, file: FileIdentity, digest: Digest) {
        self.fresh.push((file, digest));
    }

    /// Forgets what was read from a file that had changed shortly before `began`, when the look
    /// began by the clock of `device`. Of another device's clock nothing is known.
    pub fn keep_what_was_still(&mut self, device: u64, began: Timestamp) {
        self.fresh.retain(|(file, _)| file.device == device && file.was_still_at(began));
    }

    /// How much reading the next look would be spared if this memo were saved, in bytes.
    pub fn worth(&self) -> u64 {
        self.fresh
            .iter()
            .map(|(file, _)| file.size.saturating_add(OPENING))
            .fold(0, u64::saturating_add)
    }

    pub fn into_entries(self) -> CachedDigests {
        let has_room = self.known.len() + self.fresh.len() <= MOST_KEPT;
        let known = self.known.into_iter().filter(|(_, (_, is_used))| has_room || *is_used);
        known.map(|(file, (digest, _))| (file, digest)).chain(self.fresh).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_had_been_still_is_remembered() {
        let began = Timestamp::new(1_000, 500_000_000).unwrap();
        for (device, changed, is_kept) in [
            (1, (1_000, 300_000_000), true),
            (1, (1_000, 490_000_000), false),
            (1, (1_001, 1), false),
            (1, (999, 0), false),
            (1, (990, 0), true),
            (2, (1, 1), false),
        ] {
            let file =
                FileIdentity { path: 0, device, inode: 1, size: 1, modified: (0, 0), changed };
            let mut memo = DigestCache::default();
            memo.learn(file, Digest::of(""));
            memo.keep_what_was_still(1, began);
            assert_eq!(
                DigestCache::new(memo.into_entries()).recall(&file).is_some(),
                is_kept,
                "{changed:?}"
            );
        }
    }
}
