//! A valid topology at one moment, and the reading of it.

use std::path::Path;
use std::sync::Arc;

use super::{Error, ErrorKind, Result, Workspace};
use crate::document::{self, Document, Excerpt};
use crate::graph::{self, Dag};
use crate::model::{
    Attribute, Code, Diagnostic, EffortFlag, Id, Location, Node, Status, Topology, text,
};
use crate::policy;
use crate::proof::{Assessment, Keys, Leases, Scope, Tree, seal};
use crate::system::paths::friendly;

pub struct Snapshot {
    pub topology: Arc<Topology>,
    pub dag: Dag,
    pub leases: Leases,
    pub(super) scope: Scope,
}

impl Snapshot {
    pub fn node(&self, at: usize) -> &Node {
        &self.topology.nodes[at]
    }

    pub fn find(&self, id: &str) -> Result<usize> {
        self.dag.find(id).ok_or_else(|| {
            let fix =
                match text::nearest(id, self.topology.nodes.iter().map(|node| node.id.as_str())) {
                    Some(near) => format!("did you mean \"{near}\"?"),
                    None => "`topo validate` lists the ids".into(),
                };
            Error::refused(format!("there is no node \"{id}\""), fix)
        })
    }

    pub fn find_all(&self, ids: &[String]) -> Result<Vec<usize>> {
        ids.iter().map(|id| self.find(id)).collect()
    }

    pub fn ids(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<Id> {
        nodes.into_iter().map(|at| self.node(at).id.clone()).collect()
    }

    pub fn workdir(&self) -> Result<&Path> {
        Ok(self.scope.workdir()?)
    }

    /// A new look at the workdir.
    pub(super) fn tree(&self) -> Tree<'_> {
        Tree::new(&self.scope)
    }

    /// The keys, from a new look at the workdir.
    pub fn keys(&self) -> Keys<'_> {
        Keys::new(&self.topology, &self.dag, self.tree())
    }

    pub fn assess(&self, keys: &mut Keys) -> Result<Assessment> {
        Ok(Assessment::new(&self.topology, &self.dag, keys, &self.leases)?)
    }

    /// Each node's standing, and whether the graph is sealed.
    pub fn assess_whole(&self, keys: &mut Keys) -> Result<(Assessment, bool)> {
        let assessment = self.assess(keys)?;
        self.is_sealed(&assessment, keys).map(|is_sealed| (assessment, is_sealed))
    }

    pub fn is_sealed(&self, assessment: &Assessment, keys: &mut Keys) -> Result<bool> {
        Ok(seal::holds(&self.topology, assessment, keys)?)
    }
}

impl Workspace {
    pub fn load(&self) -> Result<Snapshot> {
        self.load_quietly().inspect(|snapshot| self.report_abandoned_landing(snapshot))
    }

    /// For a caller that is about to deal with an abandoned landing, and need not be told of it.
    pub fn load_quietly(&self) -> Result<Snapshot> {
        Ok(self.load_document()?.1)
    }

    /// The topology, and what is doubtful in it.
    pub fn validate(&self) -> Result<(Snapshot, Vec<Excerpt>)> {
        let (document, snapshot) = self.load_document()?;
        self.report_abandoned_landing(&snapshot);
        let mut warnings = policy::lint(&snapshot.topology, &snapshot.dag);
        warnings.extend(
            snapshot
                .topology
                .nodes
                .iter()
                .enumerate()
                .filter_map(|(at, node)| self.missing_spec(at, node)),
        );
        warnings
            .extend((0..snapshot.topology.nodes.len()).flat_map(|at| unseen_paths(&snapshot, at)));
        Ok((snapshot, document.excerpts(&warnings)))
    }

    /// Whether the page has a viewer, and shows each node as it now is.
    pub fn page_is_current(&self) -> Result<bool> {
        let (document, snapshot) = self.load_document()?;
        let assessment = snapshot.assess(&mut snapshot.keys())?;
        let is_current = |at| assessment.status(&snapshot.topology, at) == snapshot.node(at).status;
        Ok(document.has_viewer() && (0..assessment.len()).all(is_current))
    }

    fn missing_spec(&self, at: usize, node: &Node) -> Option<Diagnostic> {
        let spec = node
            .spec
            .as_ref()
            .filter(|spec| node.status != Status::Killed && !self.folder().join(spec).is_file())?;
        let message = format!("the spec of \"{}\" is missing: {spec}", node.id);
        let fix = "write it (its path starts at the topology's folder), or remove data-spec";
        Some(Diagnostic::new(
            Code::MissingSpec,
            Location::Attribute(at, Attribute::Spec, None),
            message,
            fix,
        ))
    }

    /// For its paths alone, since it may have errors.
    pub(super) fn as_read(&self) -> Result<Snapshot> {
        Ok(self.snapshot(self.read()?.topology, Leases::new()))
    }

    fn load_document(&self) -> Result<(Document, Snapshot)> {
        self.check(self.read()?)
    }

    pub(super) fn check(&self, document: Document) -> Result<(Document, Snapshot)> {
        let snapshot = self.snapshot(Arc::clone(&document.topology), self.read_leases());
        match errors_in(&document, &snapshot.dag) {
            errors if errors.is_empty() => Ok((document, snapshot)),
            errors => Err(self.invalid(&document, &errors)),
        }
    }

    pub(super) fn read(&self) -> Result<Document> {
        document::read_file(&self.file)
            .map(Document::read)
            .map_err(|error| Error::unreadable(&self.file, &error))
    }

    /// Only `find` may be used on the snapshot of a topology that has errors.
    pub(super) fn snapshot(&self, mut topology: Arc<Topology>, mut leases: Leases) -> Snapshot {
        if topology.effort_flag.0 != self.effort {
            Arc::make_mut(&mut topology).effort_flag = EffortFlag(self.effort);
        }
        let dag = Dag::new(&topology);
        leases.retain(|id, _| dag.find(id.as_str()).is_some());
        Snapshot {
            scope: Scope::new(self.workdir(&topology), &self.file, &topology),
            dag,
            leases,
            topology,
        }
    }

    pub(super) fn invalid(&self, document: &Document, errors: &[Diagnostic]) -> Error {
        Error {
            message: format!(
                "{} has {}",
                friendly(&self.file),
                text::plural(errors.len(), "error")
            ),
            fix: "mend the file where shown; until then, no gate runs and nothing is written"
                .into(),
            kind: ErrorKind::Invalid { file: self.file.clone(), errors: document.excerpts(errors) },
        }
    }
}

pub(super) fn errors_in(document: &Document, dag: &Dag) -> Vec<Diagnostic> {
    document.errors.iter().cloned().chain(graph::check(&document.topology, dag)).collect()
}

fn unseen_paths(snapshot: &Snapshot, at: usize) -> impl Iterator<Item = Diagnostic> {
    let node = snapshot.node(at);
    let paths = node
        .path_lists()
        .into_iter()
        .flat_map(|(list, paths)| paths.iter().map(move |path| (list, path)));
    paths.filter(|(_, path)| snapshot.scope.leaves_out(path)).map(move |(list, path)| {
        Diagnostic::new(
            Code::UnseenPath,
            Location::Attribute(at, list, Some(path.to_string())),
            format!("node \"{}\" names {path}, which no proof looks at", node.id),
            "specs and the workspace's own files are outside every key; keep the work elsewhere",
        )
    })
}
