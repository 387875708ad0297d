//! One run at a time for each graph, and clearing up after the last one.

use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Error, Result, Snapshot, Workspace, now};
use crate::document;
use crate::system::{Lock, Share, Yard, atomic, ordinary, paths};

/// A runner that was just killed may take a moment to let go.
const TRIES: u32 = 20;
const BETWEEN_TRIES: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
struct Runner {
    pid: u32,
    since: String,
    #[serde(with = "paths::any_bytes")]
    yard: PathBuf,
}

/// The right to run a graph. Dropping it ends every process of the run, and removes its worktrees.
pub struct Tenure {
    pub yard: Yard,
    agreement: PathBuf,
    _lock: Lock,
}

pub fn new_yard() -> Result<Yard> {
    Yard::new().map_err(|error| Error::unwritable(&std::env::temp_dir(), &error))
}

impl Workspace {
    pub fn take_tenure(&self, snapshot: &Snapshot) -> Result<Tenure> {
        super::refuse_within_attempt()?;
        self.make_scratch()?;
        let vault = self.vault(snapshot);
        let (lock, record) = (vault.join("run.lock"), vault.join("run.json"));
        let unwritable = |error| Error::unwritable(&vault, &error);
        fs::create_dir_all(&vault).map_err(unwritable)?;
        ordinary::append(&lock).map_err(unwritable)?;

        let mut taken = None;
        for _ in 0..TRIES {
            taken = Lock::try_acquire(&lock, Share::WithNobody).map_err(unwritable)?;
            match taken {
                Some(_) => break,
                None => thread::sleep(BETWEEN_TRIES),
            }
        }
        let last = document::read_file(&record)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Runner>(&bytes).ok());
        let Some(lock) = taken else {
            let which = last.map(|last| format!(": process {}, since {}", last.pid, last.since));
            return Err(Error::refused(
                format!("another `topo run` is working on this graph{}", which.unwrap_or_default()),
                "watch it with `topo status` or `topo serve`, or stop it first",
            ));
        };
        last.inspect(|last| Yard::clear_abandoned(&last.yard));

        let yard = new_yard()?;
        let runner = Runner { pid: std::process::id(), since: now(), yard: yard.path().to_owned() };
        atomic::write_json(&record, &runner).map_err(unwritable)?;
        Ok(Tenure { yard, agreement: vault.join("agreed"), _lock: lock })
    }
}

impl Tenure {
    /// Whether a person has ever let a run of this graph begin.
    pub fn was_agreed(&self) -> bool {
        self.agreement.exists()
    }

    /// If this cannot be written, they are only asked again.
    pub fn note_agreement(&self) {
        let _ = atomic::create(&self.agreement, b"");
    }
}
