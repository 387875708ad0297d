//! Which files proof looks at: those in the workdir, less the workspace's bookkeeping.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::TreeError;
use crate::model::{Pattern, Topology};

/// What `topo` and its workers write in the workspace, and so is no part of the work.
const BOOKKEEPING: [&str; 5] = [".topo", "GOAL.md", "FINDINGS.md", "REVIEW.md", "maps"];

pub struct Scope {
    workdir: Option<PathBuf>,
    /// Not as paths, which are slow to hash.
    left_out: HashSet<OsString>,
}

impl Scope {
    /// `file` is the topology's own path, free of links. A workdir that is unknown or missing is
    /// an error only when something needs it.
    pub fn new(workdir: Option<PathBuf>, file: &Path, topology: &Topology) -> Self {
        let workspace = file.parent().unwrap_or(file);
        let specs = topology.nodes.iter().filter_map(|node| node.spec.as_deref());
        // A spec is one file. Leaving out a folder on its word would blind every key.
        let specs = specs
            .map(|spec| path_clean::clean(&workspace.join(spec)))
            .filter(|spec| spec.extension().is_some() || !spec.is_dir());
        let own = BOOKKEEPING.iter().map(|name| workspace.join(name)).chain([file.to_owned()]);
        Self {
            workdir: workdir.map(|workdir| workdir.canonicalize().unwrap_or(workdir)),
            left_out: own.chain(specs).map(PathBuf::into_os_string).collect(),
        }
    }

    /// Whether `pattern` names nothing but bookkeeping, which no key will see.
    pub fn leaves_out(&self, pattern: &Pattern) -> bool {
        self.workdir
            .as_deref()
            .is_some_and(|workdir| self.is_bookkeeping(&workdir.join(pattern.base())))
    }

    /// The same for a file, by its absolute path.
    pub fn is_bookkeeping(&self, path: &Path) -> bool {
        let workdir = self.workdir.as_deref().map(Path::as_os_str);
        let steps = path.components().as_path().ancestors();
        steps.take_while(|step| Some(step.as_os_str()) != workdir).any(|step| self.names(step))
    }

    /// Whether this very path is left out, whatever the folders above it are.
    pub(super) fn names(&self, path: &Path) -> bool {
        self.left_out.contains(path.as_os_str())
    }

    pub fn workdir(&self) -> Result<&Path, TreeError> {
        let workdir = self.workdir.as_deref().ok_or(TreeError::NoWorkdir)?;
        if workdir.is_dir() {
            Ok(workdir)
        } else {
            Err(TreeError::MissingWorkdir(workdir.to_owned()))
        }
    }
}
