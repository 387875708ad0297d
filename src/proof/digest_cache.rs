//! Caches the digests of files that have not changed since they were last read.
//!
//! A file is identified by its path, inode, size, mtime and ctime. No program can reset the ctime,
//! so an edit that keeps the size and mtime is still detected. Two edits within one clock tick have
//! the same times, so a digest is cached only if the file had been unchanged for a while when it
//! was read.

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
use crate::system::progress::{OnSignal, SlowFile};

/// How long a file must be unchanged: well over a kernel tick, or a second if times are coarse.
const STILL: SignedDuration = SignedDuration::from_millis(100);
const STILL_IF_COARSE: SignedDuration = SignedDuration::from_secs(3);
const HUGE_BYTES: u64 = 64 << 20;
/// The cost of opening a file, as the number of bytes that take as long to hash.
const OPENING: u64 = 4 << 10;
/// Entries that this scan did not use are kept only if the cache has at most this many.
const MAX_KEPT: usize = 100_000;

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

/// A file's sha256. Huge files are cached in memory, since one command scans several times.
pub(super) fn digest(path: &Path, file: FileIdentity, on_signal: OnSignal) -> io::Result<Digest> {
    static HUGE: Mutex<CachedDigests> = Mutex::new(Vec::new());
    let huge = || HUGE.lock().unwrap_or_else(PoisonError::into_inner);
    if file.size < HUGE_BYTES {
        return Digest::of_reader(File::open(path)?);
    }
    if let Some(&(_, digest)) = huge().iter().find(|(known, _)| *known == file) {
        return Ok(digest);
    }
    let was_still = file.was_still_at(Timestamp::now());
    let digest = Digest::of_reader(SlowFile::open(path, on_signal)?)?;
    huge().extend(was_still.then_some((file, digest)));
    Ok(digest)
}

/// The saved form of a [`DigestCache`].
pub type CachedDigests = Vec<(FileIdentity, Digest)>;

#[derive(Default)]
pub struct DigestCache {
    /// The loaded digests, each with whether this scan has used it.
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

    /// Drops new digests of files that changed too close to `began`, the scan's start by the clock
    /// of `device`. Also drops those on other devices, whose clocks are unknown.
    pub fn drop_recently_changed(&mut self, device: u64, began: Timestamp) {
        self.fresh.retain(|(file, _)| file.device == device && file.was_still_at(began));
    }

    /// How many bytes of reading the next scan would avoid if this cache were saved.
    pub fn bytes_saved(&self) -> u64 {
        self.fresh
            .iter()
            .map(|(file, _)| file.size.saturating_add(OPENING))
            .fold(0, u64::saturating_add)
    }

    pub fn into_entries(self) -> CachedDigests {
        let has_room = self.known.len() + self.fresh.len() <= MAX_KEPT;
        let known = self.known.into_iter().filter(|(_, (_, is_used))| has_room || *is_used);
        known.map(|(file, (digest, _))| (file, digest)).chain(self.fresh).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recently_changed_files_are_not_cached() {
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
            let mut digest_cache = DigestCache::default();
            digest_cache.learn(file, Digest::of(""));
            digest_cache.drop_recently_changed(1, began);
            assert_eq!(
                DigestCache::new(digest_cache.into_entries()).recall(&file).is_some(),
                is_kept,
                "{changed:?}"
            );
        }
    }
}
