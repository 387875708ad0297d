//! Loads, locks, saves and recovers a graph and its stored state. Nothing here prints.

mod archive;
mod branch_job;
mod capabilities;
mod conflicts;
mod context;
mod error;
mod files;
mod findings;
mod git;
mod goal;
mod journal;
mod leases;
mod load;
mod logs;
mod notify;
mod read;
mod rechecking;
mod reset;
mod snapshot;
mod transaction;
pub mod undo;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use archive::{ArchivedDiff, LandedDiff, next_in};
pub use branch_job::{BranchJob, BranchRecord};
pub use capabilities::registry;
pub use conflicts::Conflicts;
pub use context::Context;
pub use error::{Error, ErrorCause, ErrorKind, IoContext, Result};
pub use findings::append_entry;
pub use git::GitWorkdir;
pub use goal::measure_goal;
pub use journal::{Journal, JournalEntry, JournalReader};
pub use load::LandingLock;
pub use logs::{LOGS, last_lines, new_log, without_folder};
pub use notify::NotifyEvent;
pub use read::errors_in;
pub use reset::{CHECKOUTS, SESSIONS, START_AGREED};
pub use snapshot::{GraphAssessment, Snapshot};
pub use transaction::{Draft, UpdateKind, UpdateResult};
pub use undo::{FileStates, UndoLog, names};

use crate::document;
use crate::event::EventSink;
use crate::model::{Effort, Id, Setting, Topology, text};
use crate::system::{Lock, TempRoot, atomic, paths};
use findings::FindingsLog;

pub const FILE_NAME: &str = "topology.html";
pub const DEFAULT_FOLDER: &str = "topology";
/// The file in the state dir that a run keeps locked.
pub const RUN_LOCK: &str = "run.lock";
const IGNORE_ALL: &[u8] = b"*\n";

/// A topology file and its folder. Nothing is read until an operation needs it.
#[derive(Clone)]
pub struct Workspace {
    /// Absolute and free of links, so that a save replaces the file and not a link to it.
    file: PathBuf,
    /// Overrides `th:workdir`.
    workdir: Option<PathBuf>,
    /// Overrides `th:effort` and `data-effort`.
    effort: Option<Effort>,
    last_parsed: read::LastParsed,
    branch_job: Option<Box<BranchJob>>,
    /// Includes the sink that writes `FINDINGS.md`.
    pub context: Context,
}

impl Workspace {
    /// Finds the topology at `file` (itself or its folder), or else here or in a parent folder.
    pub fn locate(context: &Context, file: Option<&Path>, workdir: Option<&Path>) -> Result<Self> {
        let file = match file {
            Some(folder) if folder.is_dir() => {
                in_folder(folder).unwrap_or_else(|| folder.join(FILE_NAME))
            }
            Some(file) => file.to_owned(),
            None => Self::nearest(&current_dir()?).ok_or_else(|| {
                let message = format!("no {FILE_NAME} here or in any parent folder");
                Error::usage(message, "make one with `topo init`, or name it with -f FILE")
            })?,
        };
        let resolve = |path: &Path| path.canonicalize().reading(path);
        Ok(Self::at(context, resolve(&file)?, workdir.map(resolve).transpose()?))
    }

    /// The topology of `folder`, or of its nearest parent that has one.
    pub fn nearest(folder: &Path) -> Option<PathBuf> {
        folder.ancestors().find_map(in_folder)
    }

    pub fn at(context: &Context, file: PathBuf, workdir: Option<PathBuf>) -> Self {
        let findings =
            FindingsLog { path: file.with_file_name("FINDINGS.md"), context: context.clone() };
        let context = context.clone().with_sink(Arc::new(findings));
        Self {
            file,
            workdir,
            effort: None,
            last_parsed: Default::default(),
            branch_job: None,
            context,
        }
    }

    /// `context` must be derived from this workspace's own, or outcomes would miss `FINDINGS.md`.
    pub fn with_context(&self, context: Context) -> Self {
        Self { context, ..self.clone() }
    }

    pub fn with_sink(&self, sink: Arc<dyn EventSink>) -> Self {
        self.with_context(self.context.clone().with_sink(sink))
    }

    /// See [`Context::with_temp_root`].
    pub fn with_temp_root(&self) -> Result<(TempRoot, Self)> {
        self.context.with_temp_root().map(|(root, context)| (root, self.with_context(context)))
    }

    pub fn with_effort(self, effort: Option<Effort>) -> Self {
        Self { effort, ..self }
    }

    /// Whether `--workdir` was given.
    pub fn has_workdir_flag(&self) -> bool {
        self.workdir.is_some()
    }

    /// The job on a branch that this workspace belongs to, if it is not the user's own.
    pub fn branch_job(&self) -> Option<&BranchJob> {
        self.branch_job.as_deref()
    }

    pub fn has_run_in_progress(&self) -> bool {
        self.run_lock_file().as_deref().is_some_and(Lock::is_held)
    }

    /// The file that a run holds locked. `None` if the graph cannot be read.
    pub fn run_lock_file(&self) -> Option<PathBuf> {
        Some(self.state_dir(&self.load_unchecked().ok()?).join(RUN_LOCK))
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// The workdir. Never defaults to the current directory, because a gate such as `test ! -e
    /// old.py` passes in the wrong folder.
    pub fn workdir(&self, topology: &Topology) -> Option<PathBuf> {
        let setting = topology.settings.get(Setting::Workdir);
        let setting = setting.map(|path| self.folder().join(path.trim().replace('\\', "/")));
        let work_tree = || paths::git_work_tree(self.folder()).map(Path::to_owned);
        self.workdir.clone().or(setting).or_else(work_tree)
    }

    /// The scratch folder, for files that are safe to lose.
    pub fn scratch(&self) -> PathBuf {
        self.folder().join(".topo")
    }

    pub fn make_scratch(&self) -> Result<PathBuf> {
        let scratch = self.scratch();
        let rules = scratch.join(".gitignore");
        if document::read_file(&rules).is_ok_and(|found| found == IGNORE_ALL) {
            return Ok(scratch);
        }
        // Rewrite a damaged `.gitignore`, or logs and leases could enter the user's next commit.
        let _ = paths::remove_all(&rules);
        let made = fs::create_dir_all(&scratch).and_then(|()| atomic::create(&rules, IGNORE_ALL));
        made.writing(&scratch).map(|_| scratch)
    }

    /// A scratch path private to this topology file, since a folder may hold several topologies.
    pub fn own_scratch(&self, name: &str) -> PathBuf {
        match self.file.file_name().filter(|&file| file != FILE_NAME) {
            Some(file) => self.scratch().join(format!("{}.{name}", file.display())),
            None => self.scratch().join(name),
        }
    }

    /// The folder with a marker for each running gate, named after its node.
    pub fn running_markers(&self) -> PathBuf {
        self.own_scratch("running")
    }

    /// The worker's log. No id contains `+`, so the name cannot clash with a gate's log.
    pub fn worker_log(&self, id: &Id) -> PathBuf {
        self.log_of(&format!("{id}+worker"))
    }

    pub fn log_of(&self, name: &str) -> PathBuf {
        self.own_scratch(LOGS).join(format!("{name}.log"))
    }

    pub fn map_of(&self, id: &Id) -> PathBuf {
        self.folder().join("maps").join(format!("{id}.md"))
    }
}

/// The node whose attempt this process is part of, if `topo run` started it.
pub fn attempted_node() -> Option<String> {
    std::env::var("TOPO_NODE").ok().filter(|node| !node.is_empty())
}

/// Fails inside an attempt: a worker may read the graph and try its gate, but only the run writes.
pub fn refuse_within_attempt() -> Result<()> {
    let Some(node) = attempted_node() else { return Ok(()) };
    Err(Error::refused(
        format!("this is an attempt at \"{node}\", and an attempt does not change the graph"),
        format!("do the work, and try it with `topo verify {node}`; the run records the result"),
    ))
}

fn in_folder(folder: &Path) -> Option<PathBuf> {
    let files = [folder.join(FILE_NAME), folder.join(DEFAULT_FOLDER).join(FILE_NAME)];
    files.into_iter().find(|file| file.symlink_metadata().is_ok())
}

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().reading(Path::new("."))
}

/// The current time, in the format that records use.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// Returns the value of `th:workdir` for a workspace. The path is relative if both folders belong
/// to one project, since they will then be moved or cloned together.
pub fn workdir_setting(workspace: &Path, workdir: &Path) -> String {
    let here = current_dir().ok().filter(|here| here.parent().is_some());
    let projects = [Some(workdir), Some(workspace), paths::git_work_tree(workdir), here.as_deref()];
    let holds_both = |top: &Path| workspace.starts_with(top) && workdir.starts_with(top);
    match projects.into_iter().flatten().any(holds_both) {
        true => paths::relative(workspace, workdir).display().to_string(),
        false => workdir.display().to_string(),
    }
}

/// `path` with its links resolved, if that is an ordinary file inside `folder`.
pub fn resolve_within(path: &Path, folder: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|resolved| resolved.starts_with(folder) && resolved.is_file())
}

const MAX_REASON_CHARS: usize = 500;

/// Shortens a reason to one line that fits in a record.
pub fn short_reason(reason: &str) -> String {
    text::clip(text::one_line(reason).trim(), MAX_REASON_CHARS)
}
