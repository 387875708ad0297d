//! The operations on a topology. Every surface calls these, and none of them prints.

mod adopt;
mod advice;
mod archive;
mod attempts;
mod batch;
mod branch;
mod brief;
mod cache;
mod capabilities;
mod checkouts;
mod criteria;
mod edit;
mod elsewhere;
mod error;
mod findings;
mod gates;
mod gating;
mod goal;
mod init;
mod landing;
mod leases;
mod ledger;
mod live;
mod next;
mod notify;
mod outlook;
mod planning;
mod pool;
mod preflight;
mod prover;
mod repair;
mod report;
mod reviews;
mod rework;
mod scores;
mod seal;
mod site;
mod snapshot;
pub mod spec;
mod survey;
mod tenure;
mod transaction;
mod verdict;
mod verify;

use std::fs;
use std::path::{Path, PathBuf};

pub use adopt::Adopted;
pub use attempts::{Close, Opened, Opening, Setback, Start, Terms, Worker};
pub use batch::{Batch, NewNode, read_json};
pub use brief::{Brief, Neighbour};
pub use capabilities::registry;
pub use checkouts::Checkout;
pub use criteria::CriterionChanges;
pub use edit::{Changes, Edited};
pub use elsewhere::Delivery;
pub use error::{Error, ErrorKind, Result};
pub use findings::Report;
pub use gates::{
    Command as Gate, Observer, Run, Running, Unobserved, last_lines, new_log, unless_interrupted,
};
pub use gating::{Gateless, Proposal};
pub use goal::measure_goal;
pub use init::{Home, Init};
pub use landing::{Landing, Offer, Work};
pub use live::Look;
pub use next::Wanted;
pub use notify::Occasion;
pub use outlook::Outlook;
pub use planning::{Drawing, Planned};
pub use preflight::{Finding, Judgement};
pub use repair::{MOST_NEW_NODES, Repaired, Replacement};
pub use reviews::Signed;
pub use rework::Holds;
pub use seal::Sealing;
pub use site::Site;
pub use snapshot::Snapshot;
pub use spec::Notes;
pub use survey::Survey;
pub use tenure::{Tenure, new_yard};
pub use transaction::Assessed;
pub use verdict::{Cause, Ruling, Verdict};
pub use verify::check_live;

use crate::document;
use crate::model::{Effort, Id, Setting, Topology};
use crate::system::{atomic, paths};

const FILE_NAME: &str = "topology.html";
const DEFAULT_FOLDER: &str = "topology";
const IGNORE_ALL: &[u8] = b"*\n";

/// A topology file and the folder that it is in. Nothing is read until an operation asks.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// Absolute and free of links, so that a save replaces the file and not a link to it.
    file: PathBuf,
    /// Overrides `th:workdir`.
    workdir: Option<PathBuf>,
    /// Overrides `th:effort` and `data-effort`.
    effort: Option<Effort>,
    /// Is told of what an operation comes across on its way, such as a landing that was cut short.
    tell: fn(&str),
}

impl Workspace {
    /// Takes `file`, a topology or its folder, or else looks here and in each parent.
    pub fn locate(file: Option<&Path>, workdir: Option<&Path>) -> Result<Self> {
        let file = match file {
            Some(folder) if folder.is_dir() => {
                in_folder(folder).unwrap_or_else(|| folder.join(FILE_NAME))
            }
            Some(file) => file.to_owned(),
            None => Self::nearest(&current_dir()?).ok_or_else(|| {
                Error::usage(
                    format!("no {FILE_NAME} here or in any parent folder"),
                    "make one with `topo init`, or name it with -f FILE",
                )
            })?,
        };
        let resolve =
            |path: &Path| path.canonicalize().map_err(|error| Error::unreadable(path, &error));
        Ok(Self::at(resolve(&file)?, workdir.map(resolve).transpose()?))
    }

    /// The topology of `folder`, or of its nearest parent that has one.
    pub fn nearest(folder: &Path) -> Option<PathBuf> {
        folder.ancestors().find_map(in_folder)
    }

    fn at(file: PathBuf, workdir: Option<PathBuf>) -> Self {
        Self { file, workdir, effort: None, tell: |_| {} }
    }

    pub fn with_effort(self, effort: Option<Effort>) -> Self {
        Self { effort, ..self }
    }

    pub fn telling(self, tell: fn(&str)) -> Self {
        Self { tell, ..self }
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
        let rules = scratch.join(".gitignore");
        if document::read_file(&rules).is_ok_and(|found| found == IGNORE_ALL) {
            return Ok(scratch);
        }
        // Damaged rules would let logs and leases into the user's next commit.
        let _ = paths::remove_all(&rules);
        let made = fs::create_dir_all(&scratch).and_then(|()| atomic::create(&rules, IGNORE_ALL));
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

    /// No id holds a `+`, so this is no gate's log.
    pub fn worker_log(&self, id: &Id) -> PathBuf {
        self.log_of(&format!("{id}+worker"))
    }

    pub fn log_of(&self, name: &str) -> PathBuf {
        self.own_scratch("logs").join(format!("{name}.log"))
    }
}

/// The node whose attempt this process is part of, if `topo run` started it.
pub fn attempted_node() -> Option<String> {
    std::env::var("TOPO_NODE").ok().filter(|node| !node.is_empty())
}

/// A worker may read the graph and try its gate. Only the run that started it writes.
pub fn refuse_within_attempt() -> Result<()> {
    attempted_node().map_or(Ok(()), |node| {
        Err(Error::refused(
            format!("this is an attempt at \"{node}\", and an attempt does not change the graph"),
            format!(
                "do the work, and try it with `topo verify {node}`; the run records the result"
            ),
        ))
    })
}

fn in_folder(folder: &Path) -> Option<PathBuf> {
    [folder.join(FILE_NAME), folder.join(DEFAULT_FOLDER).join(FILE_NAME)]
        .into_iter()
        .find(|file| file.symlink_metadata().is_ok())
}

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|error| Error::unreadable(Path::new("."), &error))
}

/// The time, as records hold it.
pub fn now() -> String {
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
