//! Reads the topology file, and checks it for errors.

use std::sync::Arc;

use super::{Error, ErrorKind, IoContext, Result, Snapshot, Workspace};
use crate::document::{self, Document};
use crate::graph::{self, Dag};
use crate::model::{Diagnostic, EffortFlag, Topology, text};
use crate::proof::{Leases, Scope};
use crate::system::paths::friendly;

impl Workspace {
    /// Loads the graph without reporting an abandoned landing, for a caller that will recover it.
    pub fn load_quietly(&self) -> Result<Snapshot> {
        Ok(self.load_document()?.1)
    }

    /// Loads the graph unchecked. Use the snapshot only for its paths, since it may have errors.
    pub fn load_unchecked(&self) -> Result<Snapshot> {
        Ok(self.snapshot(self.read()?.topology, Leases::new()))
    }

    pub fn load_document(&self) -> Result<(Document, Snapshot)> {
        self.check(self.read()?)
    }

    pub fn check(&self, document: Document) -> Result<(Document, Snapshot)> {
        let snapshot = self.snapshot(Arc::clone(&document.topology), self.read_leases());
        match errors_in(&document, &snapshot.dag) {
            errors if errors.is_empty() => Ok((document, snapshot)),
            errors => Err(self.invalid(&document, &errors)),
        }
    }

    pub fn read(&self) -> Result<Document> {
        document::read_file(&self.file).map(Document::read).reading(&self.file)
    }

    /// Builds a snapshot. If the topology has errors, only `find` may be used on the result.
    pub fn snapshot(&self, mut topology: Arc<Topology>, mut leases: Leases) -> Snapshot {
        if topology.effort_flag.0 != self.effort {
            Arc::make_mut(&mut topology).effort_flag = EffortFlag(self.effort);
        }
        let dag = Dag::new(&topology);
        leases.retain(|id, _| dag.find(id.as_str()).is_some());
        let scope = Scope::new(self.workdir(&topology), &self.file, &topology);
        Snapshot { topology, dag, leases, scope, launcher: self.context.launcher.clone() }
    }

    pub fn invalid(&self, document: &Document, errors: &[Diagnostic]) -> Error {
        let count = text::plural(errors.len(), "error");
        Error {
            message: format!("{} has {count}", friendly(&self.file)),
            fix: "fix the file where shown; until then, no gate runs and nothing is written".into(),
            kind: ErrorKind::Invalid { file: self.file.clone(), errors: document.excerpts(errors) },
        }
    }
}

pub fn errors_in(document: &Document, dag: &Dag) -> Vec<Diagnostic> {
    document.errors.iter().cloned().chain(graph::check(&document.topology, dag)).collect()
}
