//! A checkout that outlives the command that made it: where its files are, and what it holds.

use std::path::{Path, PathBuf};

use crate::attempt::StartedAttempt;
use crate::checkout;
use crate::document;
use crate::model::{Id, Node};
use crate::system::git::{Diff, Index, Worktree};
use crate::workspace::{Error, GitWorkdir, IoContext, Result, Snapshot, Workspace};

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
    match submitted(workspace, &node.id).is_some_and(|submitted| submitted != change.tree) {
        true => Err(Error::refused(
            format!("the checkout of \"{}\" has changed since it was submitted", node.id),
            format!("topo workflow submit {}", node.id),
        )),
        false => Ok(change),
    }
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
    let home = checkout_home(workspace, &node.id);
    let base = document::read_text(&home.join(BASE)).map_err(|_| {
        Error::refused(
            format!("node \"{}\" has no checkout", node.id),
            format!("topo workflow open {}", node.id),
        )
    })?;
    let top = Worktree::top_in(&git.repository, &home.join(WORK));
    let index = Index::empty(&git.repository, &scratch.join("checkout.index"))?.over(&top);
    index.read(&base)?;
    let diff = checkout::without_bookkeeping(
        &workspace.as_read()?,
        &checkout::work_since(git, &index, &base, node)?,
    );
    Ok(CheckoutDiff { base, tree: index.tree()?, diff })
}

/// The attempt that the node's checkout was opened for. A checkout that an earlier release made has
/// no stored definition, and is taken to be for the present one.
pub fn started_attempt(
    workspace: &Workspace,
    snapshot: &Snapshot,
    node: &Node,
    agent: Option<&str>,
) -> Result<StartedAttempt> {
    let mut started = StartedAttempt::new(node, agent, &workspace.conflicts(snapshot));
    let file = checkout_home(workspace, &node.id).join(DEFINITION);
    if file.exists() {
        let stored =
            document::read_file(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        started.definition = stored.reading(&file)?;
    }
    Ok(started)
}
