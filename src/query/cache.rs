//! Speeds up reports on large graphs by caching the parsed graph and file hashes in `.topo/`.
//!
//! Only [`load_cached`] uses the cache, so cached data never decides a gate run or a receipt. Each
//! entry has a checksum over its contents, its source and the binary that wrote it. An entry with a
//! wrong checksum is a miss, which includes any entry that came with a clone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use crate::document::{self, Document};
use crate::model::Topology;
use crate::proof::{CachedDigests, Digest, DigestCache, FileIdentity, Keys, Tree};
use crate::system::file_stat::FileStat;
use crate::workspace::{IoContext, Result, Snapshot, Workspace};

/// Below these sizes the work takes a millisecond or two, so a cache file is not worthwhile.
const MIN_GRAPH_BYTES: usize = 128 << 10;
const MIN_SAVED_BYTES: u64 = 1 << 20;

/// How often a report is made, if a landing begins or ends each time.
const TRIES: usize = 4;

/// Loads the graph through the cache and calls `read` on its keys. Use only for reports.
pub fn load_cached<T>(
    workspace: &Workspace,
    read: impl Fn(&Snapshot, &mut Keys) -> Result<T>,
) -> Result<(Snapshot, T)> {
    between_landings(workspace, || load_once(workspace, &read))
}

/// Calls `read` again if a landing began or ended meanwhile. The graph from before a landing, with
/// the files from after it, would show done nodes as stale.
pub fn between_landings<T, E>(
    workspace: &Workspace,
    read: impl Fn() -> Result<T, E>,
) -> Result<T, E> {
    let stamp = || (FileStat::at(workspace.file()), workspace.landing_stamp());
    let mut tries = 0;
    loop {
        let (before, report) = (stamp(), read()?);
        tries += 1;
        if tries == TRIES || stamp() == before {
            return Ok(report);
        }
    }
}

fn load_once<T>(
    workspace: &Workspace,
    read: impl Fn(&Snapshot, &mut Keys) -> Result<T>,
) -> Result<(Snapshot, T)> {
    let mut snapshot = cached_graph(workspace)?;
    workspace.report_abandoned_landing(&snapshot);
    snapshot.presumed = workspace.being_rechecked(&snapshot);
    let (began, entry) = (Instant::now(), cache_file(workspace, "files", Digest::of("")));
    let mut digest_cache = DigestCache::new(entry.read().unwrap_or_default());
    let tree = Tree::with_cache(&snapshot.scope, &mut digest_cache);
    let value = read(&snapshot, &mut Keys::new(&snapshot.topology, &snapshot.dag, tree))?;
    if digest_cache.bytes_saved() >= MIN_SAVED_BYTES {
        let _ = entry.write(|file| encode_stable(digest_cache, file, began));
    }
    Ok((snapshot, value))
}

fn cached_graph(workspace: &Workspace) -> Result<Snapshot> {
    let bytes = document::read_file(workspace.file()).reading(workspace.file())?;
    let entry = (bytes.len() >= MIN_GRAPH_BYTES)
        .then(|| cache_file(workspace, "graph", Digest::of(&bytes)));
    if let Some(topology) = entry.as_ref().and_then(CacheFile::read::<Topology>) {
        drop(bytes);
        return Ok(workspace.snapshot(Arc::new(topology), workspace.read_leases()));
    }
    let snapshot = workspace.check(Document::read(bytes))?;
    let _ = entry.map(|entry| entry.write(|_| Ok(bitcode::encode(&*snapshot.topology))));
    Ok(snapshot)
}

fn cache_file<'a>(workspace: &'a Workspace, name: &str, made_from: Digest) -> CacheFile<'a> {
    CacheFile { workspace, path: workspace.own_scratch(&format!("{name}.cache")), made_from }
}

/// Encodes hashes old enough to cache. The new `file`'s change time is the file system's "now".
fn encode_stable(mut cache: DigestCache, file: &File, began: Instant) -> io::Result<Vec<u8>> {
    // If the file system's change time only copies the modification time, this sets it to 1980, and
    // no file is then old enough to cache.
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(10 * 366 * 86_400))?;
    let metadata = file.metadata()?;
    let now = FileIdentity::of(Path::new(""), &metadata).changed_at();
    let began = now.and_then(|now| now.checked_sub(began.elapsed()).ok());
    cache.drop_recently_changed(metadata.dev(), began.unwrap_or(jiff::Timestamp::MIN));
    match cache.bytes_saved() {
        0 => Err(io::Error::other("every file is too new")),
        _ => Ok(bitcode::encode::<CachedDigests>(&cache.into_entries())),
    }
}

struct CacheFile<'a> {
    workspace: &'a Workspace,
    path: PathBuf,
    made_from: Digest,
}

impl CacheFile<'_> {
    fn check(&self, contents: &[u8]) -> Option<Digest> {
        static BINARY: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
            let binary = std::env::current_exe().ok()?.canonicalize().ok()?;
            Some(bitcode::encode(&FileIdentity::of(&binary, &binary.metadata().ok()?)))
        });
        let contents = Digest::of(contents);
        Some(Digest::of([BINARY.as_ref()?, self.made_from.as_ref(), contents.as_ref()].concat()))
    }

    fn read<T: bitcode::DecodeOwned>(&self) -> Option<T> {
        let bytes = document::read_file(&self.path).ok()?;
        let (check, contents) = bytes.split_first_chunk::<32>()?;
        (self.check(contents)?.as_ref() == check).then(|| bitcode::decode(contents).ok())?
    }

    /// Writes the entry with no lock or sync: what a race or a crash leaves fails the checksum.
    fn write(&self, contents: impl FnOnce(&File) -> io::Result<Vec<u8>>) -> io::Result<()> {
        // A report must not leave root's files in a user's project, or write where a link leads.
        let scratch = self.workspace.scratch().symlink_metadata();
        let folder = scratch.or_else(|_| self.workspace.folder().metadata())?;
        let is_ours = folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw();
        if !is_ours || self.workspace.make_scratch().is_err() {
            return Ok(());
        }
        let staged = self.path.with_extension("new");
        let _ = fs::remove_file(&staged);
        let mut file = File::create_new(&staged)?;
        let written = contents(&file).and_then(|contents| {
            file.write_all(self.check(&contents).ok_or(io::ErrorKind::NotFound)?.as_ref())?;
            file.write_all(&contents)?;
            fs::rename(&staged, &self.path)
        });
        written.inspect_err(|_| drop(fs::remove_file(&staged)))
    }
}
