//! The tree that gates run in.

use std::path::PathBuf;

use super::files::Checkout;
use crate::model::Node;
use crate::proof::{Keys, Scope, Tree};
use crate::system::Launcher;
use crate::workspace::{Result, Snapshot, Workspace};

/// Where gates run. The runner hashes files and starts gates through this, never the workdir path.
pub trait GateTree {
    /// A fresh view of the files, for hashing.
    fn files<'a>(&'a self, graph: &'a Snapshot) -> Tree<'a>;

    /// How gates are started. `launcher` is the command's own.
    fn start(&self, graph: &Snapshot, launcher: &Launcher) -> Result<GateStart>;

    fn keys<'a>(&'a self, graph: &'a Snapshot) -> Keys<'a> {
        Keys::new(&graph.topology, &graph.dag, self.files(graph))
    }

    fn is_users(&self) -> bool {
        false
    }

    fn can_run(&self, _node: &Node) -> bool {
        true
    }

    /// Whether the files that the node's gate leaves behind may be missing here.
    fn may_lack_output_of(&self, _node: &Node) -> bool {
        false
    }

    /// Is told of gates that have passed here, before their receipts are recorded.
    fn passed(&self, _graph: &Snapshot, _nodes: &[&Node]) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct GateStart {
    pub launcher: Launcher,
    pub folder: PathBuf,
    /// Whether only one gate may run at a time.
    pub is_serial: bool,
    /// Where `folder` is on disk. Mounted checkouts all have the same `folder`.
    pub on_disk: PathBuf,
}

impl GateStart {
    /// For gates that are started one by one, or in a folder that is not mounted.
    pub fn new(launcher: Launcher, folder: PathBuf) -> Self {
        Self { launcher, on_disk: folder.clone(), folder, is_serial: false }
    }

    pub(super) fn in_checkout(checkout: &Checkout, outside: &Launcher) -> Self {
        let launcher = checkout.launcher(&outside.with_mark(&checkout.gate_mark()));
        let (folder, is_serial) = (checkout.seen_folder(), checkout.has_overlays());
        Self { launcher, folder, is_serial, on_disk: checkout.folder() }
    }
}

pub struct UserTree;

impl GateTree for UserTree {
    fn files<'a>(&'a self, graph: &'a Snapshot) -> Tree<'a> {
        graph.tree()
    }

    fn is_users(&self) -> bool {
        true
    }

    fn start(&self, graph: &Snapshot, launcher: &Launcher) -> Result<GateStart> {
        Ok(GateStart::new(launcher.clone(), graph.workdir()?.to_owned()))
    }
}

/// A worker's own checkout. A pass here only tells the worker where it stands, and is never proof.
pub struct WorkerTree<'a> {
    checkout: &'a Checkout,
    scope: Scope,
}

impl<'a> WorkerTree<'a> {
    pub fn new(checkout: &'a Checkout, workspace: &Workspace, graph: &Snapshot) -> Self {
        Self { checkout, scope: checkout.scope(workspace, graph) }
    }
}

impl GateTree for WorkerTree<'_> {
    fn files<'a>(&'a self, _: &'a Snapshot) -> Tree<'a> {
        Tree::new(&self.scope)
    }

    fn start(&self, _: &Snapshot, launcher: &Launcher) -> Result<GateStart> {
        Ok(GateStart::in_checkout(self.checkout, launcher))
    }
}
