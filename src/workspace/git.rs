//! Where a workspace stands in git: its repository, the landing lock, and its vault.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::gates::unless_interrupted;
use super::{Error, Result, Snapshot, Workspace, landing};
use crate::model::text;
use crate::proof::{self, Digest};
use crate::system::git::Repository;
use crate::system::{Lock, LockMode, paths};

const BETWEEN_TRIES: Duration = Duration::from_millis(10);
/// A wait that is shorter than this is not worth a word.
const SILENT_WAIT: Duration = Duration::from_secs(2);

/// A workdir in a git work tree.
#[derive(Clone, Debug)]
pub struct GitWorkdir {
    pub repository: Repository,
    /// The way from the top of the work tree to the workdir.
    pub prefix: PathBuf,
}

impl GitWorkdir {
    /// `None` outside git, and in a folder that git is told to ignore.
    pub fn of(workdir: &Path) -> Option<Self> {
        let top = proof::work_tree(workdir)?;
        Some(Self {
            repository: Repository::at(top)?,
            prefix: workdir.strip_prefix(top).ok()?.to_owned(),
        })
    }

    pub fn refuse_submodules(&self, fix: &str) -> Result<()> {
        let mut submodules = self.repository.submodules()?;
        submodules.retain(|path| path.starts_with(&self.prefix));
        match submodules.is_empty() {
            true => Ok(()),
            false => Err(Error::refused(
                format!(
                    "worktrees cannot hold submodules, and the workdir has some: {}",
                    text::some(submodules.iter().map(|path| path.display()))
                ),
                fix,
            )),
        }
    }

    /// For a workdir outside git: a repository in `scratch`, through which it can be copied and compared.
    pub fn outside_git(workdir: &Path, scratch: &Path) -> Result<Self> {
        Ok(Self {
            repository: Repository::init(workdir, &scratch.join("stand-in.git"))?,
            prefix: PathBuf::new(),
        })
    }
}

impl Snapshot {
    pub fn git(&self) -> Option<GitWorkdir> {
        GitWorkdir::of(self.workdir().ok()?)
    }

    /// `to` says what needs one.
    pub fn require_git(&self, to: &str) -> Result<GitWorkdir> {
        let workdir = self.workdir()?;
        self.git().ok_or_else(|| {
            Error::refused(
                format!("cannot {to}: {} is not part of a git work tree", workdir.display()),
                "run `git init` there",
            )
        })
    }

    pub(super) fn repository(&self) -> Option<Repository> {
        Repository::at(paths::git_work_tree(self.workdir().ok()?)?)
    }
}

impl Workspace {
    /// Where this graph keeps what must outlive `.topo/`: diffs, and the record of a run.
    pub(super) fn state_dir(&self, snapshot: &Snapshot) -> PathBuf {
        let in_git = snapshot.repository().map(|repository| {
            let name = paths::relative(&repository.top, &self.file);
            repository.dir.join("topo").join(Digest::of(name.as_os_str().as_bytes()).short())
        });
        in_git.unwrap_or_else(|| self.own_scratch("vault"))
    }

    /// The graph, with a lock that keeps landings away from the tree. One that was abandoned is
    /// dealt with first, so the caller never sees a diff that has not been gated.
    pub(super) fn lock_shared(&self) -> Result<(Snapshot, Option<Lock>)> {
        super::refuse_within_attempt()?;
        loop {
            let (snapshot, lock) = self.load_locked(LockMode::Shared)?;
            if !snapshot.repository().is_some_and(|repository| landing::is_open(&repository)) {
                return Ok((snapshot, lock));
            }
            drop(lock);
            self.lock_exclusive()?;
        }
    }

    /// The same for a caller that writes nothing, and so only reports an abandoned landing.
    pub(super) fn lock_shared_read_only(&self) -> Result<(Snapshot, Option<Lock>)> {
        let loaded = self.load_locked(LockMode::Shared);
        loaded.inspect(|(snapshot, _)| self.report_abandoned_landing(snapshot))
    }

    /// The graph, with the lock that a landing needs.
    pub(super) fn lock_exclusive(&self) -> Result<(Snapshot, Option<Lock>)> {
        super::refuse_within_attempt()?;
        let (snapshot, lock) = self.load_locked(LockMode::Exclusive)?;
        snapshot.repository().map(|repository| self.recover(&repository)).transpose()?;
        Ok((snapshot, lock))
    }

    pub(super) fn load_locked(&self, share: LockMode) -> Result<(Snapshot, Option<Lock>)> {
        let snapshot = self.load_quietly()?;
        let Some(repository) = snapshot.repository() else { return Ok((snapshot, None)) };
        if let Some(lock) = try_lock(&repository.dir, share)? {
            return Ok((snapshot, Some(lock)));
        }
        let mut unmentioned_since = Some(Instant::now());
        loop {
            thread::sleep(unless_interrupted(BETWEEN_TRIES)?);
            if let Some(lock) = try_lock(&repository.dir, share)? {
                return Ok((self.load_quietly()?, Some(lock)));
            }
            if unmentioned_since.take_if(|since| since.elapsed() > SILENT_WAIT).is_some() {
                (self.tell)("waiting for another topo, which is running gates in this work tree");
            }
        }
    }

    /// For a write that does not wait for landings. If the lock is taken, then the landing is either
    /// going on or being dealt with.
    pub(super) fn recover_if_free(&self, snapshot: &Snapshot) -> Result<()> {
        let Some(repository) = snapshot.repository().filter(landing::is_open) else {
            return Ok(());
        };
        match try_lock(&repository.dir, LockMode::Exclusive)? {
            Some(_lock) => self.recover(&repository),
            None => Ok(()),
        }
    }
}

/// The lock is on the git directory itself, so taking it writes nothing.
fn try_lock(dir: &Path, share: LockMode) -> Result<Option<Lock>> {
    Lock::try_acquire(dir, share).map_err(|error| {
        Error::refused(
            format!("cannot lock {}: {error}", paths::friendly(dir)),
            "keep the repository on a file system that has locks",
        )
    })
}
