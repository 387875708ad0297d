//! Reads the topology file, and checks it for errors.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Error, ErrorKind, IoContext, Result, Snapshot, Workspace};
use crate::document::{self, Document};
use crate::graph::{self, Dag};
use crate::model::{Diagnostic, EffortFlag, Topology, text};
use crate::proof::{Leases, Scope};
use crate::system::paths::friendly;

/// A topology file, with what takes time in proportion to its size.
pub(super) struct ParsedFile {
    pub document: Arc<Document>,
    dag: Arc<Dag>,
    pub errors: Vec<Diagnostic>,
}

/// The file as it was last read or written. A run reads it many times for each change to it.
pub(super) type LastParsed = Arc<Mutex<Option<Arc<ParsedFile>>>>;

impl ParsedFile {
    fn new(document: Document) -> Self {
        let dag = Arc::new(Dag::new(&document.topology));
        Self { errors: errors_in(&document, &dag), document: Arc::new(document), dag }
    }
}

impl Workspace {
    /// Loads the graph without reporting an abandoned landing, for a caller that will recover it.
    pub fn load_quietly(&self) -> Result<Snapshot> {
        Ok(self.load_document()?.1)
    }

    /// Loads the graph unchecked. Use the snapshot only for its paths, since it may have errors.
    pub fn load_unchecked(&self) -> Result<Snapshot> {
        Ok(self.snapshot_of(&*self.parse()?, Leases::new()))
    }

    pub fn load_document(&self) -> Result<(Arc<Document>, Snapshot)> {
        let parsed = self.parse()?;
        self.check_parsed(&parsed).map(|snapshot| (Arc::clone(&parsed.document), snapshot))
    }

    pub fn check(&self, document: Document) -> Result<Snapshot> {
        self.check_parsed(&ParsedFile::new(document))
    }

    fn check_parsed(&self, parsed: &ParsedFile) -> Result<Snapshot> {
        match parsed.errors.is_empty() {
            true => Ok(self.snapshot_of(parsed, self.read_leases())),
            false => Err(self.invalid(&parsed.document, &parsed.errors)),
        }
    }

    pub fn read(&self) -> Result<Arc<Document>> {
        Ok(Arc::clone(&self.parse()?.document))
    }

    /// Reads the file, and parses it unless every byte is as it was last time.
    pub(super) fn parse(&self) -> Result<Arc<ParsedFile>> {
        let mut last = self.last_parsed();
        let bytes = document::read_file(&self.file).reading(&self.file)?;
        let known = last.take().filter(|known| known.document.bytes() == bytes);
        let parsed = known.unwrap_or_else(|| Arc::new(ParsedFile::new(Document::read(bytes))));
        Ok(Arc::clone(last.insert(parsed)))
    }

    /// Saves `document` if the file still holds `expected`. `dag` is given if it has no errors.
    pub(super) fn save(
        &self,
        expected: &[u8],
        document: Document,
        dag: Option<&Arc<Dag>>,
    ) -> Result<bool> {
        let mut last = self.last_parsed();
        let is_saved = self.replace(&self.file, Some(expected), document.bytes())?;
        let parsed = |dag| ParsedFile { document: Arc::new(document), dag, errors: Vec::new() };
        *last = dag.cloned().map(parsed).map(Arc::new);
        Ok(is_saved)
    }

    fn last_parsed(&self) -> MutexGuard<'_, Option<Arc<ParsedFile>>> {
        self.last_parsed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Builds a snapshot. If the topology has errors, only `find` may be used on the result.
    pub fn snapshot(&self, topology: Arc<Topology>, leases: Leases) -> Snapshot {
        self.snapshot_with(Arc::new(Dag::new(&topology)), topology, leases)
    }

    pub(super) fn snapshot_of(&self, parsed: &ParsedFile, leases: Leases) -> Snapshot {
        self.snapshot_with(Arc::clone(&parsed.dag), Arc::clone(&parsed.document.topology), leases)
    }

    fn snapshot_with(
        &self,
        dag: Arc<Dag>,
        mut topology: Arc<Topology>,
        mut leases: Leases,
    ) -> Snapshot {
        if topology.effort_flag.0 != self.effort {
            Arc::make_mut(&mut topology).effort_flag = EffortFlag(self.effort);
        }
        leases.retain(|id, _| dag.find(id.as_str()).is_some());
        let scope = Arc::new(Scope::new(self.workdir(&topology), &self.file, &topology));
        let (presumed, launcher) = (Default::default(), self.context.launcher.clone());
        Snapshot { topology, dag, leases, scope, presumed, launcher }
    }

    pub fn invalid(&self, document: &Document, errors: &[Diagnostic]) -> Error {
        let count = text::plural(errors.len(), "error");
        Error::new(
            ErrorKind::Invalid { file: self.file.clone(), errors: document.excerpts(errors) },
            format!("{} has {count}", friendly(&self.file)),
            "fix the file where shown; until then, no gate runs and nothing is written",
        )
    }
}

pub fn errors_in(document: &Document, dag: &Dag) -> Vec<Diagnostic> {
    document.errors.iter().cloned().chain(graph::check(&document.topology, dag)).collect()
}
