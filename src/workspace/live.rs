//! The topology for someone who is watching it: as a write would leave it, though none is made.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::snapshot::errors_in;
use super::transaction::Draft;
use super::{GraphAssessment, Result, Snapshot, Workspace};
use crate::document::{self, Document, Source};
use crate::model::{Id, Pattern};
use crate::proof::ChangeStamp;
use crate::system::RunningMarker;

/// What is shown for a file whose nodes cannot be found, so that its errors still can be.
const BLANK_PAGE: &str = "<!doctype html>\n<title>topology</title>\n<main id=\"graph\"></main>\n";
const SPEC_EXTENSIONS: [&str; 3] = ["md", "markdown", "txt"];

/// One look at a topology that may have errors.
pub struct PageState {
    /// The file, with the current viewer and, if it is valid, the current statuses.
    pub page: String,
    pub snapshot: Snapshot,
    /// The states behind the page, or why there are none.
    pub assessed: Result<GraphAssessment>,
}

impl Workspace {
    pub fn look(&self) -> PageState {
        let blank = || Document::read(BLANK_PAGE.into());
        let (document, readable) = match self.read() {
            Ok(document) => (document, Ok(())),
            Err(error) => (blank(), Err(error)),
        };
        let as_read = self.snapshot(Arc::clone(&document.topology), self.read_leases());
        let errors = errors_in(&document, &as_read.dag);
        let settled = match errors.is_empty() {
            true => readable.and_then(|()| self.settle(Draft::of(&as_read))),
            false => Err(self.invalid(&document, &errors)),
        };
        let (snapshot, assessed) = match settled {
            Ok((snapshot, assessed)) => (snapshot, Ok(assessed)),
            Err(error) => (as_read, Err(error)),
        };
        match document.text_with_viewer(&snapshot.topology) {
            Ok(page) => PageState { page, snapshot, assessed },
            Err(error) => {
                let blank = blank();
                let page = blank.text_with_viewer(&blank.topology).unwrap_or_default();
                PageState { page, snapshot, assessed: assessed.and(Err(error.into())) }
            }
        }
    }

    /// Differs from the last one if anything behind `snapshot` may have changed since. It reads
    /// only the files' metadata, so it is cheap, and is never a ground for calling a node done.
    pub fn stamp(&self, snapshot: &Snapshot) -> String {
        let mut stamp =
            ChangeStamp::new(format!("{:?}", (self.read_leases(), self.running_gates())))
                .file(&self.file);
        let mut tree = snapshot.tree();
        let everything = [Pattern::everything()];
        let sealed = everything.iter().filter(|_| !snapshot.topology.seals.is_empty());
        for pattern in snapshot
            .topology
            .nodes
            .iter()
            .flat_map(|node| node.paths())
            .chain(sealed)
            .collect::<BTreeSet<_>>()
        {
            stamp = tree
                .paths(pattern)
                .unwrap_or_default()
                .iter()
                .fold(stamp, |stamp, path| stamp.file(path));
        }
        stamp.finish()
    }

    /// The ids of the nodes whose gates some process is running.
    pub fn running_gates(&self) -> BTreeSet<String> {
        let entries = fs::read_dir(self.running_markers()).into_iter().flatten().flatten();
        let lit = entries.filter(|entry| RunningMarker::is_live(&entry.path()));
        lit.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    /// A node's spec, provided that it is a text file inside the workspace or the workdir. The
    /// topology may be a stranger's, and must not be a way to read just anything.
    pub fn read_spec(&self, snapshot: &Snapshot, id: &str) -> Option<String> {
        let spec = self.folder().join(snapshot.node(snapshot.dag.find(id)?).spec.as_ref()?);
        let homes = [
            Some(self.folder()),
            snapshot.scope.workdir().ok().filter(|workdir| self.folder().starts_with(workdir)),
        ];
        let spec = homes.into_iter().flatten().find_map(|home| resolve_within(&spec, home))?;
        let is_text = SPEC_EXTENSIONS.iter().any(|known| {
            spec.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known))
        });
        Some(Source::decode(document::read_file(&spec).ok().filter(|_| is_text)?).text().to_owned())
    }

    pub fn read_goal(&self) -> Option<String> {
        let goal = resolve_within(&self.folder().join("GOAL.md"), self.folder())?;
        Some(Source::decode(document::read_file(&goal).ok()?).text().to_owned())
    }

    /// The last `most` bytes of a node's log.
    pub fn read_log(&self, id: &Id, most: u64) -> Option<String> {
        let log = resolve_within(&self.log_of(id.as_str()), &self.own_scratch("logs"))?;
        let mut file = File::open(log).ok()?;
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(most))).ok()?;
        let mut bytes = Vec::new();
        file.take(most).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// `path` with its links resolved, if that is an ordinary file inside `folder`.
fn resolve_within(path: &Path, folder: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|resolved| resolved.starts_with(folder) && resolved.is_file())
}
