//! Checkouts of the working tree that outlive the command, for workers that another orchestrator runs.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::stored::{
    BASE, CHANGE, COPY, CheckoutDiff, DEFINITION, DUE, SUBMITTED, WORK, checkout_diff,
    checkout_home, checkout_paths,
};
use crate::attempt::{self, StartOptions, StartRequest, StartResult};
use crate::checkout::{self, BaseBuilder};
use crate::gate::GateSettings;
use crate::model::{Node, Setting};
use crate::query::landable;
use crate::system::git::{GitDirTemplate, Worktree};
use crate::system::process::{ProcessEnd, ProcessSpec};
use crate::system::{atomic, interrupt, paths};
use crate::workspace::{Error, GitWorkdir, Result, Snapshot, Workspace, last_lines};

const LONGEST_SETUP: Duration = Duration::from_secs(60 * 60);
const MOST_DIFF_BYTES: u64 = 10_000_000;

/// Runs the node's gate as a run would, and checks the tree out if the node needs a worker.
/// The work will need a review through each of `lenses`.
pub fn open_checkout(
    workspace: &Workspace,
    id: &str,
    with_copy: bool,
    lenses: &[String],
    settings: GateSettings,
) -> Result<StartResult> {
    let snapshot = workspace.lock_shared()?.0;
    let git = snapshot.require_git("make worktrees")?;
    let node = landable(&snapshot, id)?;
    if node.once {
        let why = format!("node \"{id}\" may be tried only once, which takes a run");
        return Err(Error::refused(why, format!("topo run --nodes {id}")));
    }
    interrupt::listen();
    workspace.make_scratch()?;
    let (temp_root, ref workspace) = workspace.with_temp_root()?;
    // The lease that this takes ends with the yard, and until then keeps others from the folder.
    let terms = StartOptions { agent: "topo".into(), is_reviewed: false };
    let opening = StartRequest {
        nodes: HashMap::from([(node.id.clone(), terms)]),
        runner: temp_root.lock(),
        in_place: false,
        gate_only: false,
    };
    let base_builder = BaseBuilder::new(&git, temp_root.path())?;
    let mut opened = attempt::open_attempts(workspace, &opening, Some(&base_builder), settings)?;
    let start = opened.starts.remove(&node.id).unwrap_or(StartResult::Passed);
    if let (StartResult::Work { .. }, Some(commit)) = (&start, &opened.base) {
        keep_work(workspace, &snapshot, &git, node, temp_root.path())?;
        let filled = fill_checkout(workspace, &snapshot, &git, node, commit, with_copy, lenses);
        filled.inspect_err(|_| drop(paths::remove_all(&checkout_home(workspace, &node.id))))?;
    }
    Ok(start)
}

fn fill_checkout(
    workspace: &Workspace,
    snapshot: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    commit: &str,
    with_copy: bool,
    lenses: &[String],
) -> Result<()> {
    let (home, folder) =
        (checkout_home(workspace, &node.id), checkout_paths(workspace, git, &node.id).work);
    paths::remove_all(&home).map_err(|error| Error::unwritable(&home, &error))?;
    let worktree = check_out(workspace, git, &home.join(WORK), commit)?;
    if let Some(setup) = snapshot.topology.settings.get(Setting::Setup) {
        let finished = workspace
            .context
            .launcher
            .run(ProcessSpec::script(setup, &folder, LONGEST_SETUP))
            .map_err(|error| Error::unreadable(&folder, &error))?;
        if finished.ending != ProcessEnd::Exited(0) {
            let why = format!("th:setup failed: {}", last_lines(&finished.tail, &folder));
            return Err(Error::refused(why, "put it right with `topo config setup`"));
        }
    }
    // What the setup changed, such as a lock file, is not the worker's doing.
    let base = checkout::work_tree_id(git, &worktree.index, node)?;
    with_copy.then(|| check_out(workspace, git, &home.join(COPY), commit)).transpose()?;
    atomic::write_json(&home.join(DUE), &lenses)
        .and_then(|()| atomic::write_json(&home.join(DEFINITION), &node.definition()))
        .and_then(|()| atomic::write(&home.join(BASE), base.as_bytes()))
        .map_err(|error| Error::unwritable(&home, &error))
}

fn check_out(
    workspace: &Workspace,
    git: &GitWorkdir,
    home: &Path,
    commit: &str,
) -> Result<Worktree> {
    let worktree = Worktree::new(&git.repository, home)?;
    worktree.check_out(commit, &GitDirTemplate::of(&git.repository)?)?;
    let folder = worktree.top().join(&git.prefix);
    fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
    checkout::copy_graph(workspace, &folder, Some((git, worktree.top())), home)?;
    Ok(worktree)
}

/// A folder that is missing, or that the worker left unreadable, has no diff to keep.
fn keep_work(
    workspace: &Workspace,
    snapshot: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    scratch: &Path,
) -> Result<()> {
    match checkout_diff(workspace, git, node, scratch) {
        Ok(CheckoutDiff { diff, .. }) if !diff.is_empty() => {
            workspace.keep_diff(snapshot, &node.id, &diff, scratch).map(drop)
        }
        _ => Ok(()),
    }
}

/// Returns whether the worker changed anything. `with_copy` lays the change out for reviewers.
pub fn submit_checkout(workspace: &Workspace, id: &str, with_copy: bool) -> Result<bool> {
    let snapshot = workspace.load_quietly()?;
    let (git, node) = (snapshot.require_git("read work")?, snapshot.node(snapshot.find(id)?));
    let (temp_root, home) = (workspace.with_temp_root()?.0, checkout_home(workspace, &node.id));
    let CheckoutDiff { base, tree, diff } = checkout_diff(workspace, &git, node, temp_root.path())?;
    atomic::write(&home.join(SUBMITTED), tree.as_bytes())
        .map_err(|error| Error::unwritable(&home, &error))?;
    if with_copy && !diff.is_empty() {
        let commit = git.repository.commit_diff(&base, &diff, temp_root.path())?;
        let shown = git.repository.show(&commit, MOST_DIFF_BYTES, temp_root.path())?;
        let stale = home.join(COPY).with_extension("index");
        paths::remove_all(&stale)
            .and_then(|()| atomic::write(&home.join(CHANGE), shown.as_bytes()))
            .map_err(|error| Error::unwritable(&home, &error))?;
        check_out(workspace, &git, &home.join(COPY), &commit)?;
    }
    Ok(!diff.is_empty())
}
