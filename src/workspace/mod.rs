//! The operations on a topology. Every surface calls these, and none of them prints.

mod adopt;
mod advice;
mod batch;
mod brief;
mod edit;
mod error;
mod gates;
mod goal;
mod init;
mod leases;
mod ledger;
mod live;
mod next;
mod pool;
mod preflight;
mod prover;
mod seal;
mod snapshot;
mod spec;
mod transaction;
mod verdict;
mod verify;

use std::fs;
use std::path::{Path, PathBuf};

pub use batch::{Batch, NewNode};
pub use brief::{Brief, Neighbour};
pub use edit::{Changes, Edited};
pub use error::{Error, ErrorKind, Result};
pub use gates::{Observer, Run, Running};
pub use goal::measure_goal;
pub use init::{Home, Init};
pub use live::Look;
pub use next::Wanted;
pub use preflight::{Finding, Judgement};
pub use seal::Sealing;
pub use snapshot::Snapshot;
pub use spec::Notes;
pub use transaction::Assessed;
pub use verdict::{Cause, Ruling, Verdict};

use crate::model::{Setting, Topology};
use crate::system::{atomic, paths};

const FILE_NAME: &str = "topology.html";
const DEFAULT_FOLDER: &str = "topology";

/// A topology file and the folder that it is in. Nothing is read until an operation asks.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// Absolute and free of links, so that a save replaces the file and not a link to it.
    file: PathBuf,
    /// Overrides `th:workdir`.
    workdir: Option<PathBuf>,
}

impl Workspace {
    /// Takes `file`, a topology or its folder, or else looks here and in each parent.
    pub fn locate(file: Option<&Path>, workdir: Option<&Path>) -> Result<Self> {
        let in_folder = |folder: &Path| {
            [folder.join(FILE_NAME), folder.join(DEFAULT_FOLDER).join(FILE_NAME)]
                .into_iter()
                .find(|file| file.symlink_metadata().is_ok())
        };
        let file = match file {
            Some(folder) if folder.is_dir() => {
                in_folder(folder).unwrap_or_else(|| folder.join(FILE_NAME))
            }
            Some(file) => file.to_owned(),
            None => current_dir()?.ancestors().find_map(in_folder).ok_or_else(|| {
                Error::usage(
                    format!("no {FILE_NAME} here or in any parent folder"),
                    "make one with `topo init`, or name it with -f FILE",
                )
            })?,
        };
        let resolve =
            |path: &Path| path.canonicalize().map_err(|error| Error::unreadable(path, &error));
        Ok(Self { file: resolve(&file)?, workdir: workdir.map(resolve).transpose()? })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// Never the current directory: a gate such as `test ! -e old.py` passes in the wrong folder.
    fn workdir(&self, topology: &Topology) -> Option<PathBuf> {
        let setting = || {
            topology
                .settings
                .get(Setting::Workdir)
                .map(|path| self.folder().join(path.trim().replace('\\', "/")))
        };
        self.workdir
            .clone()
            .or_else(setting)
            .or_else(|| paths::git_work_tree(self.folder()).map(Path::to_owned))
    }

    /// Where things that may be lost are kept.
    fn scratch(&self) -> PathBuf {
        self.folder().join(".topo")
    }

    fn make_scratch(&self) -> Result<PathBuf> {
        let scratch = self.scratch();
        let made = fs::create_dir_all(&scratch)
            .and_then(|()| atomic::create(&scratch.join(".gitignore"), b"*\n"));
        made.map_err(|error| Error::unwritable(&scratch, &error))?;
        Ok(scratch)
    }

    /// A path in the scratch folder that belongs to this file alone, as a folder may hold several.
    fn own_scratch(&self, name: &str) -> PathBuf {
        match self.file.file_name().filter(|&file| file != FILE_NAME) {
            Some(file) => self.scratch().join(format!("{}.{name}", file.display())),
            None => self.scratch().join(name),
        }
    }

    /// Holds a beacon for each gate that is running, under its node's id.
    fn beacons(&self) -> PathBuf {
        self.own_scratch("running")
    }

    fn log_of(&self, name: &str) -> PathBuf {
        self.own_scratch("logs").join(format!("{name}.log"))
    }
}

fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|error| Error::unreadable(Path::new("."), &error))
}

/// The time, as records hold it.
fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// `th:workdir` for a workspace. It is relative if the two folders belong to one project, and so
/// will be moved or cloned together.
fn workdir_setting(workspace: &Path, workdir: &Path) -> String {
    let here = current_dir().ok().filter(|here| here.parent().is_some());
    let projects = [Some(workdir), Some(workspace), paths::git_work_tree(workdir), here.as_deref()];
    let together = projects
        .into_iter()
        .flatten()
        .any(|top| workspace.starts_with(top) && workdir.starts_with(top));
    if together { paths::relative(workspace, workdir) } else { workdir.to_owned() }
        .display()
        .to_string()
}
