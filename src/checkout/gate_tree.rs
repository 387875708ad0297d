//! The tree that gates run in.

use std::path::Path;

use crate::proof::{Keys, Tree};
use crate::workspace::{Result, Snapshot};

/// Where gates run. The runner hashes files and starts gates through this, never the workdir path.
pub trait GateTree {
    /// A fresh view of the files, for hashing.
    fn files<'a>(&'a self, graph: &'a Snapshot) -> Tree<'a>;

    /// The folder that gates start in.
    fn folder<'a>(&'a self, graph: &'a Snapshot) -> Result<&'a Path>;

    fn keys<'a>(&'a self, graph: &'a Snapshot) -> Keys<'a> {
        Keys::new(&graph.topology, &graph.dag, self.files(graph))
    }
}

pub struct UserTree;

impl GateTree for UserTree {
    fn files<'a>(&'a self, graph: &'a Snapshot) -> Tree<'a> {
        graph.tree()
    }

    fn folder<'a>(&'a self, graph: &'a Snapshot) -> Result<&'a Path> {
        graph.workdir()
    }
}
