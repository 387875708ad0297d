//! Work that was done elsewhere: in another tool's worktree, or on another machine.

use std::path::Path;

use super::finish::{AttemptEnd, close_attempt, land_submission, landing_report};
use crate::event::{Event, OutcomeReport};
use crate::gate::{self, GateSettings, Worker};
use crate::landing::{
    self, Patch, Rejection, Submission, SubmittedWork, patches_in, worktree_diff,
};
use crate::model::{FollowUp, Hold, Node, State, Usage, text};
use crate::query::landable;
use crate::system::git::Diff;
use crate::system::{TempRoot, interrupt};
use crate::workflow;
use crate::workspace::{Error, Result, Workspace};

/// `source` is a git work tree, or one patch.
pub fn land_from(
    workspace: &Workspace,
    id: &str,
    source: &Path,
    agent: Option<&str>,
    settings: GateSettings,
) -> Result<OutcomeReport> {
    let snapshot = workspace.lock_shared()?.0;
    let git = snapshot.require_git("land work")?;
    let node = landable(&snapshot, id)?;
    let source = source.canonicalize().map_err(|error| Error::unreadable(source, &error))?;
    interrupt::listen();
    let (temp_root, ref workspace) = workspace.with_temp_root()?;
    let (diff, follow_ups) = match source.is_dir() {
        true => match workflow::work_in_checkout(workspace, &git, &source, node, temp_root.path())?
        {
            Some((diff, follow_ups)) => (Ok(diff), follow_ups),
            None => (Ok(worktree_diff(&git, &source, node, temp_root.path())?), Vec::new()),
        },
        false => (landing::read_patch(workspace, &git, &source, temp_root.path())?, Vec::new()),
    };
    deliver(workspace, node, diff, &follow_ups, &temp_root, agent, settings)
}

/// Lands the patches in `folder`, each when its node's dependencies are done.
pub fn land_folder(
    workspace: &Workspace,
    folder: &Path,
    agent: Option<&str>,
    settings: GateSettings,
) -> Result<Vec<OutcomeReport>> {
    let snapshot = workspace.lock_shared()?.0;
    let git = snapshot.require_git("land work")?;
    let mut patches = patches_in(folder, &snapshot)?;
    interrupt::listen();
    let (temp_root, ref workspace) = workspace.with_temp_root()?;
    let mut reports = Vec::new();
    while !patches.is_empty() {
        let snapshot = gate::verify_unleased(workspace, settings)?.1;
        let assessment = snapshot.assess(&mut snapshot.keys())?;
        let assessed =
            |patch: &Patch| snapshot.dag.find(patch.node.as_str()).map(|at| assessment[at]);
        let is_due = |patch: &Patch| assessed(patch).is_none_or(|assessed| assessed.unblocked);
        let patch = patches.remove(patches.iter().position(is_due).unwrap_or(0));
        let report = |outcome, why: String| {
            let report = OutcomeReport::new(&patch.node, outcome, why);
            workspace.context.emit(Event::Outcome(report.clone()));
            report
        };
        reports.push(match (assessed(&patch), landable(&snapshot, patch.node.as_str())) {
            (Some(assessed), _) if assessed.state == State::Done => {
                report("skipped", "it is already done".into())
            }
            (_, Err(error)) => report("declined", error.message),
            (assessed, Ok(node)) => {
                // What it stands on is missing, so there is no use in asking whether it applies.
                let is_early = assessed.is_some_and(|assessed| !assessed.unblocked);
                let needs = assessment.needs(&snapshot.dag, snapshot.find(node.id.as_str())?);
                let diff = match is_early {
                    true => Err(Rejection::Declined(format!(
                        "it needs {}",
                        text::some(snapshot.ids(needs))
                    ))),
                    false => landing::read_patch(workspace, &git, &patch.file, temp_root.path())?,
                };
                deliver(workspace, node, diff, &[], &temp_root, agent, settings)?
            }
        });
    }
    Ok(reports)
}

fn deliver(
    workspace: &Workspace,
    node: &Node,
    diff: Result<Diff, Rejection>,
    follow_ups: &[FollowUp],
    temp_root: &TempRoot,
    agent: Option<&str>,
    settings: GateSettings,
) -> Result<OutcomeReport> {
    let worker = Worker { agent: agent, usage: &Usage::default() };
    let landing = match diff {
        Ok(diff) => {
            let work = SubmittedWork::Diff { edits: &diff, checkout: None };
            let submission = Submission {
                node: &node.id,
                definition: &node.definition(),
                work,
                agent,
                temp_root: temp_root.path(),
            };
            land_submission(workspace, &submission, worker, follow_ups, settings)?.result
        }
        Err(rejection) => Err(rejection),
    };
    match &landing {
        Err(Rejection::Failed(failure)) => {
            close_attempt(workspace, &node.id, worker, &AttemptEnd::Failed(failure))?
        }
        Err(Rejection::Redefined) => {
            close_attempt(workspace, &node.id, worker, &AttemptEnd::Held(Hold::Changed, ""))?
        }
        _ => {}
    }
    let report =
        OutcomeReport { executor: agent.map(str::to_owned), ..landing_report(&node.id, &landing) };
    workspace.context.emit(Event::Outcome(report.clone()));
    Ok(report)
}
