//! Commits a job's work to its branch.

use std::path::Path;

use super::{check_not_checked_out, is_in_workspace, lock, workspace_files};
use crate::landing::branch::{commit_landings, lacks};
use crate::landing::history::entries_of;
use crate::proof::Coverage;
use crate::system::crash;
use crate::system::git::{Author, Diff, Edit, Index, keep_modes_of};
use crate::workspace::{BranchJob, Error, Result, Snapshot, Workspace};

const OUTPUTS_MESSAGE: &str = "Files that the gates wrote\n\n\
    No node's diff holds these changes, and the job's proof covers them.\n";
const WORKSPACE_MESSAGE: &str = "The job's graph and its receipts\n";

/// Writes a commit for each landed diff that the branch lacks. Does nothing unless `workspace` is
/// that of a job on a branch.
pub fn commit_landed_work(workspace: &Workspace, scratch: &Path) -> Result<()> {
    let Some(job) = workspace.branch_job() else { return Ok(()) };
    let ((mut job, _lock), graph) = (lock(job)?, workspace.load_unchecked()?);
    let landed = workspace.landed_after(&graph, job.record.committed)?;
    if landed.is_empty() {
        return Ok(());
    }
    check_can_move(&job)?;
    job.record.committed += landed.len();
    let tip = commit_landings(&job.origin, &job.record.top, &job.record.tip, landed, scratch)?;
    move_to(&mut job, &graph, tip)
}

/// Commits whatever else the job's tree has, so that a clone of the branch is as done as the job.
pub fn commit_workspace(workspace: &Workspace, has_graph: bool, scratch: &Path) -> Result<()> {
    let Some(job) = workspace.branch_job() else { return Ok(()) };
    let (graph, _landing_lock) = workspace.lock_shared()?;
    commit_landed_work(workspace, scratch)?;
    let ((mut job, _lock), git) = (lock(job)?, graph.require_git("commit the job")?);
    let (origin, top, mut tip) = (job.origin.clone(), &git.repository.top, job.record.tip.clone());
    let index = Index::empty(&origin, &scratch.join("job.index"))?.over(top);
    index.read(&tip)?;
    index.stage_all_readable()?;
    index.stage(&workspace_files(workspace, &graph, top))?;

    let (own, mut outputs): (Diff, Diff) = index
        .since(&tip)?
        .into_iter()
        .partition(|edit| is_in_workspace(workspace, &graph, &top.join(&edit.path)));
    let allow_writes = graph.topology.settings.allow_writes();
    let (unsealed, declared) =
        (Coverage::of(&allow_writes), Coverage::of(graph.nodes().flat_map(|it| it.paths())));
    let is_proven = |edit: &Edit| {
        let name = edit.path.strip_prefix(&git.prefix);
        name.is_ok_and(|name| declared.covers(name) || !unsealed.covers(name))
            && !edit.before.iter().chain(&edit.after).any(|entry| entry.is_repository())
    };
    outputs.retain(is_proven);
    if !origin.trusts_modes()? {
        keep_modes_of(&mut outputs, |_| false);
    }
    for (diff, message) in
        [(outputs, OUTPUTS_MESSAGE), (if has_graph { own } else { Diff::new() }, WORKSPACE_MESSAGE)]
    {
        if !diff.is_empty() {
            check_can_move(&job)?;
            tip = origin.commit(
                &origin.tree_with(&tip, &diff, scratch)?,
                Some(&tip),
                message,
                Author::User,
            )?;
        }
    }
    let entries = entries_of(&origin, Some(&tip), scratch)?;
    move_to(&mut job, &graph, tip)?;
    let lacks = lacks::compare(&graph, &git, &entries, &entries)?.1;
    lacks.warnings().for_each(|warning| workspace.context.notice(warning));
    Ok(())
}

fn check_can_move(job: &BranchJob) -> Result<()> {
    check_not_checked_out(job)?;
    let name = &job.record.name;
    match job.branch_tip()? {
        Some(tip) if tip == job.record.tip => Ok(()),
        Some(_) => Err(Error::refused(
            format!("the branch {name} has moved during the run"),
            format!("`topo run --branch {name}` takes in the new commits, and adds the job's"),
        )),
        None => Err(Error::refused(
            format!("the branch {name} has been deleted"),
            format!("`git branch {name} {}`, then `topo run --branch {name}`", job.record.tip),
        )),
    }
}

/// The record is written first, so that the next command can finish the move after a kill.
fn move_to(job: &mut BranchJob, graph: &Snapshot, tip: String) -> Result<()> {
    if tip != job.record.tip {
        job.origin.protect_commits(&job.record.name, Some(&job.record.tip), &tip)?;
    }
    let from = std::mem::replace(&mut job.record.tip, tip);
    job.record.moving_from = Some(from.clone());
    job.save()?;
    crash::point();
    job.origin.move_branch(&job.record.name, Some(&from), &job.record.tip)?;
    crash::point();
    job.record.moving_from = None;
    job.save()?;
    Ok(graph
        .require_git("commit the job")?
        .repository
        .reset_to(&job.record.name, &job.record.tip)?)
}
