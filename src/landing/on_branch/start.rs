//! Starts a job on a branch: makes the branch if need be, and the job's checkout.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{checked_out, is_in_workspace, workspace_files};
use crate::checkout::CheckoutSource;
use crate::landing::branch::check_branch_name;
use crate::landing::head::check_can_take_work;
use crate::model::{Node, Setting};
use crate::proof::{Coverage, Digest};
use crate::system::git::{Author, Diff, Repository, keep_modes_of};
use crate::system::paths::{self, AnyPath};
use crate::system::{Lock, interrupt};
use crate::workspace::{
    BranchJob, BranchRecord, Error, GitWorkdir, IoContext, Result, Snapshot, Workspace,
};

const UNCOMMITTED_MESSAGE: &str = "Uncommitted files that the graph names\n\n\
    These changes were in the working tree when the job began, and its nodes\n\
    read or write these files.\n";

/// Makes the job for the graph of `workspace`. An existing branch is carried on from its tip.
pub fn start_branch_job(workspace: &Workspace, name: &str) -> Result<BranchJob> {
    interrupt::listen();
    let (temp_root, workspace) = workspace.with_temp_root()?;
    let (graph, _lock) = workspace.lock_shared()?;
    let git = graph.require_git("run on a branch")?;
    let origin = &git.repository;
    let (head, graph_name) = check_can_start(&workspace, &graph, origin, name)?;
    let file = BranchJob::file_in(&workspace.state_dir(&graph), name);
    file.parent().map(fs::create_dir_all).transpose().writing(&file)?;
    let _starting = Lock::acquire(&file.with_extension("lock")).writing(&file)?;
    if let Some(job) =
        BranchJob::read(origin, file.clone()).ok().filter(|job| job.exists().unwrap_or(false))
    {
        return Ok(job);
    }
    remove_ended_jobs(origin)?;

    let source = CheckoutSource::copied(&workspace, &graph, temp_root.path())?;
    let mut changes = origin.diff(&head, &source.capture(Some(&graph))?)?;
    changes.retain(|edit| !is_in_workspace(&workspace, &graph, &origin.top.join(&edit.path)));
    let (named, ignored) = named_changes(&graph, &git, changes)?;
    let existing = origin.resolve(&format!("refs/heads/{name}"))?;
    let tip = match &existing {
        Some(tip) => tip.clone(),
        None if named.is_empty() => head.clone(),
        None => {
            let tree = origin.tree_with(&head, &named, temp_root.path())?;
            origin.commit(&tree, Some(&head), UNCOMMITTED_MESSAGE, Author::User)?
        }
    };

    let folder = job_folder(origin, name)?;
    let checkout = source.check_out_in(
        &folder.join("checkout"),
        &origin.commit_diff(&tip, &ignored, temp_root.path())?,
    )?;
    // A branch that has changed the graph knows more of the job than the user's tree does.
    let fork = origin.merge_base(&head, &tip)?.unwrap_or_else(|| head.clone());
    let on_branch = origin.read(&tip, &graph_name);
    if on_branch.is_none() || on_branch == origin.read(&fork, &graph_name) {
        checkout.apply(&workspace_files(&workspace, &graph, &origin.top), &origin.top)?;
    }
    if existing.is_none() {
        if tip != head {
            origin.protect_commits(name, Some(&head), &tip)?;
        }
        origin.move_branch(name, None, &tip)?;
    }
    let top = checkout.top().to_owned();
    Repository::at(&origin.launcher, &top).map(|own| own.reset_to(name, &tip)).transpose()?;
    let copies = checkout.copies().map(|(real, copy)| (AnyPath(real), AnyPath(copy))).collect();
    let (name, graph, began_at) = (name.to_owned(), graph_name, fork);
    let record =
        BranchRecord { name, top, graph, copies, began_at, tip, moving_from: None, committed: 0 };
    let job = BranchJob { origin: origin.clone(), file, record };
    job.save().map(|()| job)
}

/// Returns `HEAD`, and the graph's path in the repository.
fn check_can_start(
    workspace: &Workspace,
    graph: &Snapshot,
    origin: &Repository,
    name: &str,
) -> Result<(String, PathBuf)> {
    check_branch_name(origin, name)?;
    check_can_take_work(origin)?;
    if origin.is_checked_out(name)? {
        return Err(checked_out(name));
    }
    let has_fixed_workdir = workspace.has_workdir_flag()
        || graph
            .topology
            .settings
            .get(Setting::Workdir)
            .is_some_and(|it| Path::new(it.trim()).is_absolute());
    let Some(graph_name) =
        workspace.file().strip_prefix(&origin.top).ok().filter(|_| !has_fixed_workdir)
    else {
        let fix = "keep the graph in the repository, with no --workdir and no absolute th:workdir";
        return Err(Error::refused("this graph cannot move to a branch with its project", fix));
    };
    let head = origin.resolve("HEAD")?;
    let head = head.ok_or_else(|| {
        Error::refused("there is no commit to start a branch from", "make a first commit")
    })?;
    Ok((head, graph_name.to_owned()))
}

/// The `changes` to files that nodes name: those that git would commit, and then the ignored ones.
fn named_changes(graph: &Snapshot, git: &GitWorkdir, mut changes: Diff) -> Result<(Diff, Diff)> {
    let (origin, named) = (&git.repository, Coverage::of(graph.nodes().flat_map(Node::paths)));
    let unseen = origin.outside_sparse_checkout()?;
    changes.retain(|edit| {
        edit.path.strip_prefix(&git.prefix).is_ok_and(|name| named.covers(name))
            && !unseen.contains(&edit.path)
            && !edit.before.iter().chain(&edit.after).any(|entry| entry.is_repository())
    });
    if !origin.trusts_modes()? {
        keep_modes_of(&mut changes, |_| false);
    }
    let new =
        Vec::from_iter(changes.iter().filter(|it| it.before.is_none()).map(|it| it.path.clone()));
    let ignored: HashSet<_> = origin.ignored(&new)?.into_iter().collect();
    Ok(changes.into_iter().partition(|edit| !ignored.contains(&edit.path)))
}

/// Makes the job's empty folder. It is not in the git directory, where agents refuse to write.
fn job_folder(origin: &Repository, name: &str) -> Result<PathBuf> {
    let named =
        env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let state = named.or_else(|| Some(env::home_dir()?.join(".local/state")));
    let fix = "set XDG_STATE_HOME to a folder outside the project";
    let state = state.map(path_clean::clean).filter(|state| !state.starts_with(&origin.top));
    let state =
        state.ok_or_else(|| Error::refused("there is no place for the job's checkout", fix))?;
    let id =
        Digest::of([origin.dir.as_os_str().as_encoded_bytes(), b"\0", name.as_bytes()].concat());
    let folder = state.join("topo").join(id.short());
    paths::remove_all(&folder)
        .and_then(|()| paths::create_private_folder(&folder))
        .writing(&folder)?;
    folder.canonicalize().reading(&folder)
}

/// Removes the checkouts of jobs whose branches are gone, as each is a copy of the whole project.
fn remove_ended_jobs(origin: &Repository) -> Result<()> {
    for job in BranchJob::all(origin) {
        let graph = job.record.top.join(&job.record.graph);
        let is_running = Workspace::at(&Default::default(), graph, None).has_run_in_progress();
        if job.branch_tip()?.is_none() && !is_running {
            // The record may be damaged or moved, so the folder is found by its name.
            let _ = job_folder(origin, &job.record.name).map(fs::remove_dir);
            let _ = fs::remove_file(&job.file);
        }
    }
    Ok(())
}
