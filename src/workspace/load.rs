//! Loads the graph, with or without the landing lock.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::undo::{self, UndoLog, has_receipt};
use super::{Error, Result, Snapshot, Workspace, refuse_within_attempt};
use crate::model::Id;
use crate::system::{Lock, LockMode, TempRoot, paths};

impl Workspace {
    pub fn load(&self) -> Result<Snapshot> {
        self.load_quietly().inspect(|snapshot| self.report_abandoned_landing(snapshot))
    }

    /// The graph, with a lock that keeps landings away from the tree. One that was abandoned is
    /// dealt with first, so the caller never sees a diff that has not been gated.
    pub fn lock_shared(&self) -> Result<(Snapshot, Option<Lock>)> {
        refuse_within_attempt()?;
        loop {
            let (snapshot, lock) = self.load_locked(LockMode::Shared)?;
            if !snapshot.repository().is_some_and(|repository| undo::is_open(&repository)) {
                return Ok((snapshot, lock));
            }
            drop(lock);
            self.lock_exclusive()?;
        }
    }

    /// The same for a caller that writes nothing, and so only reports an abandoned landing.
    pub fn lock_shared_read_only(&self) -> Result<(Snapshot, Option<Lock>)> {
        let loaded = self.load_locked(LockMode::Shared);
        loaded.inspect(|(snapshot, _)| self.report_abandoned_landing(snapshot))
    }

    /// The graph, with the lock that a landing needs.
    pub fn lock_exclusive(&self) -> Result<(Snapshot, Option<Lock>)> {
        refuse_within_attempt()?;
        let (snapshot, lock) = self.load_locked(LockMode::Exclusive)?;
        snapshot.repository().map(|repository| self.recover(&repository)).transpose()?;
        Ok((snapshot, lock))
    }

    fn load_locked(&self, mode: LockMode) -> Result<(Snapshot, Option<Lock>)> {
        let snapshot = self.load_quietly()?;
        let Some(repository) = snapshot.repository() else { return Ok((snapshot, None)) };
        if let Some(lock) = try_lock(&repository.dir, mode)? {
            return Ok((snapshot, Some(lock)));
        }
        let mut silent_since = Some(Instant::now());
        loop {
            self.context.check_interrupt()?;
            thread::sleep(RETRY_DELAY);
            if let Some(lock) = try_lock(&repository.dir, mode)? {
                return Ok((self.load_quietly()?, Some(lock)));
            }
            if silent_since.take_if(|since| since.elapsed() > SILENT_WAIT).is_some() {
                let message = "waiting for another topo, which is running gates in this work tree";
                self.context.warn(message);
            }
        }
    }

    /// For a write that does not wait for landings. If the lock is taken, then the landing is either
    /// going on or being dealt with.
    pub fn recover_if_free(&self, snapshot: &Snapshot) -> Result<()> {
        let Some(repository) = snapshot.repository().filter(undo::is_open) else { return Ok(()) };
        match try_lock(&repository.dir, LockMode::Exclusive)? {
            Some(_lock) => self.recover(&repository),
            None => Ok(()),
        }
    }

    /// Gives up undoing a landing: its files stay as they stand. Returns its node, if there was one.
    pub fn keep_unfinished_landing(&self) -> Result<Option<Id>> {
        refuse_within_attempt()?;
        let (snapshot, _lock) = self.load_locked(LockMode::Exclusive)?;
        let Some(repository) = snapshot.repository() else { return Ok(None) };
        let Some(undo_log) = UndoLog::read(&repository)? else { return Ok(None) };
        let node = undo_log.record.node.clone();
        TempRoot::clear_abandoned(&undo_log.record.temp_root);
        let closed = if has_receipt(&undo_log)? { undo_log.keep() } else { undo_log.close() };
        closed.map(|()| Some(node))
    }
}

const RETRY_DELAY: Duration = Duration::from_millis(10);
/// A wait that is shorter than this is not worth a word.
const SILENT_WAIT: Duration = Duration::from_secs(2);

/// The lock is on the git directory itself, so taking it writes nothing.
fn try_lock(dir: &Path, mode: LockMode) -> Result<Option<Lock>> {
    Lock::try_acquire(dir, mode).map_err(|error| {
        let fix = "keep the repository on a file system that has locks";
        Error::refused(format!("cannot lock {}: {error}", paths::friendly(dir)), fix)
    })
}
