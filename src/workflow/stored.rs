//! Locates and reads the files of a checkout that persists between commands.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::attempt::{Messages, OUTBOX_FOLDER, Outbox};
use crate::checkout::{self, BeyondDiff};
use crate::document;
use crate::model::{Id, Node};
use crate::system::file_stat::FileStat;
use crate::system::git::{Diff, Index};
use crate::workspace::{CHECKOUTS, Error, GitWorkdir, Result, Workspace};

pub const WORK: &str = "work";
pub const COPY: &str = "copy";
pub const CHANGE: &str = "change.diff";
pub const BASE: &str = "base";
pub const SUBMITTED: &str = "submitted";
pub const DUE: &str = "due";
pub const DEFINITION: &str = "definition";

/// The paths of one node's checkout.
pub struct CheckoutPaths {
    /// The worker's copy of the workdir.
    pub work: PathBuf,
    /// The judges' copy of the workdir. Changes to it are discarded.
    pub copy: PathBuf,
    /// The file that holds the work as a diff, once it has been submitted.
    pub change: PathBuf,
}

/// A checkout's base tree, its current tree, and the diff between them.
pub struct CheckoutDiff {
    pub base: String,
    pub tree: String,
    pub diff: Diff,
    pub beyond: BeyondDiff,
}

pub fn checkout_home(workspace: &Workspace, id: &Id) -> PathBuf {
    workspace.own_scratch(CHECKOUTS).join(id.as_str())
}

/// What the checkout's worker has said with `topo note` and `topo ask`.
pub fn messages(workspace: &Workspace, id: &Id) -> Messages {
    let outbox = Outbox::open(checkout_home(workspace, id).join(OUTBOX_FOLDER));
    outbox.map(|outbox| outbox.read()).unwrap_or_default()
}

/// Returns the paths of the node's checkout, which need not exist yet.
pub fn checkout_paths(workspace: &Workspace, git: &GitWorkdir, id: &Id) -> CheckoutPaths {
    let home = checkout_home(workspace, id);
    let folder =
        |name| path_clean::clean(checkout::top_in(git, &home.join(name)).join(&git.prefix));
    CheckoutPaths { work: folder(WORK), copy: folder(COPY), change: home.join(CHANGE) }
}

/// Returns the checkout's diff, or an error if it was submitted and has changed since.
pub fn as_submitted(
    workspace: &Workspace,
    git: &GitWorkdir,
    node: &Node,
    scratch: &Path,
) -> Result<CheckoutDiff> {
    let change = checkout_diff(workspace, git, node, scratch)?;
    let id = &node.id;
    if submitted(workspace, id).is_some_and(|submitted| submitted != change.tree) {
        let why = format!("the checkout of \"{id}\" has changed since it was submitted");
        return Err(Error::refused(why, format!("topo workflow submit {id}")));
    }
    Ok(change)
}

pub fn submitted(workspace: &Workspace, id: &Id) -> Option<String> {
    document::read_text(&checkout_home(workspace, id).join(SUBMITTED)).ok()
}

pub fn checkout_diff(
    workspace: &Workspace,
    git: &GitWorkdir,
    node: &Node,
    scratch: &Path,
) -> Result<CheckoutDiff> {
    let (id, home) = (&node.id, checkout_home(workspace, &node.id));
    let base = document::read_text(&home.join(BASE)).map_err(|_| {
        Error::refused(format!("node \"{id}\" has no checkout"), format!("topo workflow open {id}"))
    })?;
    let top = checkout::top_in(git, &home.join(WORK));
    let index = Index::empty(&git.repository, &scratch.join("checkout.index"))?.over(&top);
    index.read(&base)?;
    let (snapshot, work) =
        (workspace.load_unchecked()?, checkout::work_since(git, &index, &base, node)?);
    let diff = checkout::without_bookkeeping(&snapshot, &work);
    // The base is the last file that `open` writes.
    let began = FileStat::at(&home.join(BASE)).map(|base| base.modified);
    let beyond = BeyondDiff::find(git, &index, node, &diff, began)?;
    Ok(CheckoutDiff { base, tree: index.tree()?, diff, beyond })
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&document::read_file(file)?)?)
}
