//! Reads a graph: its nodes, their states, and what can run now.
//!
//! Nothing here runs a gate, starts an agent or writes a file. The types own their data, and later
//! releases may add fields and variants to them.
//!
//! ```
//! use task_topology::api::{Graph, State};
//!
//! # let project = tempfile::tempdir()?;
//! # let folder = project.path();
//! std::fs::write(folder.join("topology.html"), r#"<main id="graph">
//!     <article class="node" id="schema" data-verify="make schema"></article>
//!     <article class="node" id="users" data-deps="schema" data-verify="make users"></article>
//!     <article class="node" id="orders" data-deps="schema" data-verify="make orders"></article>
//! </main>"#)?;
//!
//! let graph = Graph::open(folder)?;
//! assert_eq!(graph.frontier(), ["schema"]);
//! assert_eq!(graph.waves(), [vec!["schema"], vec!["orders", "users"]]);
//! assert_eq!(graph.node("users").map(|node| node.state), Some(State::Waiting));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod node;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::Path;

pub use error::{Diagnostic, Error};
pub use node::{Node, State};

use crate::model;
use crate::proof::{Assessment, Frontier, Sharding};
use crate::query;
use crate::workspace::{self, Context, Snapshot, Workspace};

/// A valid graph, with each node's state as it was when the graph was opened.
pub struct Graph {
    snapshot: Snapshot,
    assessment: Assessment,
    warnings: Vec<Diagnostic>,
}

impl Graph {
    /// Opens a `topology.html`, its folder, or the folder that has `topology/`. The states come from
    /// hashing the files that receipts cover, as those of `topo status` do.
    ///
    /// The graph is the one at `path`, even if `topo run --branch` is working on a copy of it.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or the graph is invalid:
    ///
    /// ```
    /// use task_topology::api::Graph;
    ///
    /// # let project = tempfile::tempdir()?;
    /// # let file = project.path().join("topology.html");
    /// std::fs::write(&file, r#"<main id="graph">
    ///     <article class="node" id="users" data-deps="schema"></article>
    /// </main>"#)?;
    ///
    /// let error = Graph::open(&file).unwrap_err();
    /// let first = &error.diagnostics[0];
    /// assert_eq!((first.code.as_str(), first.line), ("dangling", 2));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read(path.as_ref()).map_err(Error::of)
    }

    fn read(path: &Path) -> workspace::Result<Self> {
        let workspace = Workspace::locate(&Context::default(), Some(path), None)?;
        query::between_landings(&workspace, || {
            let (mut snapshot, warnings) = query::validate(&workspace)?;
            snapshot.presumed = workspace.being_rechecked(&snapshot);
            let assessment = snapshot.assess(&mut snapshot.keys())?;
            let warnings = warnings.into_iter().map(Diagnostic::of).collect();
            Ok(Self { snapshot, assessment, warnings })
        })
    }

    /// Every node, in the file's order.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node> {
        (0..self.assessment.len()).map(|at| self.node_at(at))
    }

    /// The node with this id, if there is one.
    pub fn node(&self, id: &str) -> Option<Node> {
        self.snapshot.dag.find(id).map(|at| self.node_at(at))
    }

    /// The ids that a node directly waits for, however the edges are declared. They are not part of
    /// [`Node`], because one hyperedge can give thousands of nodes thousands each.
    pub fn deps(&self, id: &str) -> Option<Vec<String>> {
        self.snapshot.dag.find(id).map(|at| self.ids(self.snapshot.dag.deps(at)))
    }

    /// The ids of the nodes that are ready now, in the file's order.
    pub fn frontier(&self) -> Vec<String> {
        self.ids(self.assessment.in_state(model::State::Ready))
    }

    /// Every id, grouped by depth of dependencies, as `topo validate` prints them.
    pub fn waves(&self) -> Vec<Vec<String>> {
        let waves = self.snapshot.dag.waves(&self.snapshot.topology);
        waves.into_iter().map(|wave| self.ids(wave)).collect()
    }

    /// The frontier in groups that can run at the same time, as `topo frontier --shard SIZE --pack`
    /// prints them. Nodes that share a path stay in one shard, even if that makes it larger.
    ///
    /// ```
    /// # use std::num::NonZeroUsize;
    /// # let project = tempfile::tempdir()?;
    /// # let file = project.path().join("topology.html");
    /// std::fs::write(&file, r#"<main id="graph">
    ///     <article class="node" id="login" data-files="app/auth.py"></article>
    ///     <article class="node" id="docs" data-files="README.md"></article>
    ///     <article class="node" id="logout" data-files="app/*.py"></article>
    /// </main>"#)?;
    ///
    /// let shards = task_topology::api::Graph::open(&file)?.shards(NonZeroUsize::MIN);
    /// assert_eq!(shards, [vec!["login", "logout"], vec!["docs"]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shards(&self, size: NonZeroUsize) -> Vec<Vec<String>> {
        let Snapshot { topology, dag, .. } = &self.snapshot;
        let frontier = Frontier::new(topology, dag, &self.assessment, Sharding::Packed(size.get()));
        frontier.shards.into_iter().map(|shard| self.ids(shard)).collect()
    }

    /// The warnings that `topo validate` gives. Errors come from [`Graph::open`].
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.warnings.clone()
    }

    fn node_at(&self, at: usize) -> Node {
        Node::of(self.snapshot.node(at), self.assessment[at].state)
    }

    fn ids(&self, nodes: Vec<usize>) -> Vec<String> {
        nodes.into_iter().map(|at| self.snapshot.node(at).id.to_string()).collect()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.assessment.len()).finish_non_exhaustive()
    }
}
