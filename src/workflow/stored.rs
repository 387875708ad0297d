//! A checkout that outlives the command that made it: where its files are, and what it holds.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::checkout;
use crate::document;
use crate::model::{Id, Node};
use crate::system::git::{Diff, Index, Worktree};
use crate::workspace::{Error, GitWorkdir, Result, Workspace};

pub const WORK: &str = "work";
pub const COPY: &str = "copy";
pub const CHANGE: &str = "change.diff";
pub const BASE: &str = "base";
pub const SUBMITTED: &str = "submitted";
pub const DUE: &str = "due";
pub const DEFINITION: &str = "definition";

/// Where one node's attempt is made.
pub struct CheckoutPaths {
    /// Stands for the workdir.
    pub work: PathBuf,
    /// The same, for judges, whose changes come to nothing.
    pub copy: PathBuf,
    /// The work as a diff, once it has been submitted.
    pub change: PathBuf,
}

/// The trees that a checkout began with and now holds, and the work between them.
pub struct CheckoutDiff {
    pub base: String,
    pub tree: String,
    pub diff: Diff,
}

pub fn checkout_home(workspace: &Workspace, id: &Id) -> PathBuf {
    workspace.own_scratch("checkouts").join(id.as_str())
}

/// The paths are known before there is anything at them.
pub fn checkout_paths(workspace: &Workspace, git: &GitWorkdir, id: &Id) -> CheckoutPaths {
    let home = checkout_home(workspace, id);
    let folder = |name| {
        path_clean::clean(&Worktree::top_in(&git.repository, &home.join(name)).join(&git.prefix))
    };
    CheckoutPaths { work: folder(WORK), copy: folder(COPY), change: home.join(CHANGE) }
}

/// Refuses a checkout that has changed since it was submitted, if it has been.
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
    let top = Worktree::top_in(&git.repository, &home.join(WORK));
    let index = Index::empty(&git.repository, &scratch.join("checkout.index"))?.over(&top);
    index.read(&base)?;
    let (snapshot, work) = (workspace.as_read()?, checkout::work_since(git, &index, &base, node)?);
    let diff = checkout::without_bookkeeping(&snapshot, &work);
    Ok(CheckoutDiff { base, tree: index.tree()?, diff })
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&document::read_file(file)?)?)
}
