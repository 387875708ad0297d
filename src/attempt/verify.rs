//! Ends attempts whose work was done in the workdir: by their gates, or by a person's approval.

use super::decide::AttemptEnd;
use super::finish::Ending;
use super::started::{StartedAttempt, WorkerReport};
use crate::checkout::UserTree;
use crate::gate::{
    self, Claim, FailureReason, GateResult, GateRunner, GateSelection, GateSettings, GateStatus,
    PendingResult,
};
use crate::model::text;
use crate::proof::pins;
use crate::query::{check_provable, gated};
use crate::workspace::{Conflicts, Draft, Error, Result, Workspace};

/// Runs the gates of `ids`, after rechecking their stale dependencies.
pub fn verify(
    workspace: &Workspace,
    ids: &[String],
    agent: Option<&str>,
    settings: GateSettings,
) -> Result<Vec<GateResult>> {
    let (snapshot, _lock) = workspace.lock_shared()?;
    let nodes = gated(&snapshot, ids)?;
    nodes.iter().try_for_each(|&at| check_provable(&snapshot, snapshot.node(at)))?;
    let named =
        GateSelection::Named(nodes.iter().map(|&at| snapshot.node(at).id.clone()).collect());
    let claim = Claim { agent, count: &|result, at, draft| count(result, agent, at, draft) };
    Ok(GateRunner::new(workspace, named, settings).claimed(claim).prove(snapshot)?.0)
}

/// Passes a human gate. Like any receipt, the approval covers the node's files.
pub fn approve(workspace: &Workspace, id: &str, by: Option<&str>) -> Result<()> {
    let _lock = workspace.lock_shared()?;
    let approved = workspace.record(|before, draft| {
        let at = before.find(id)?;
        let node = before.node(at);
        if !node.is_human() {
            let fix = format!("only its own gate can pass it: run `topo verify {id}`");
            return Err(Error::refused(format!("node \"{id}\" does not have a human gate"), fix));
        }
        check_provable(before, node)?;
        let mut keys = before.keys();
        let needs = before.assess(&mut keys)?.needs(&before.dag, at);
        if !needs.is_empty() {
            let why = format!("node \"{id}\" still needs {}", text::some(before.ids(needs)));
            let fix = format!("`topo show {id}` says what those are waiting for");
            return Err(Error::refused(why, fix));
        }
        let broken = pins::broken(node, &mut keys.tree)?;
        let broken = (!broken.is_empty()).then_some(FailureReason::Protected(broken));
        if let Some(cause) = FailureReason::of_artifacts(node, &mut keys.tree)?.or(broken) {
            let why = format!("node \"{id}\" cannot pass: {cause}");
            return Err(Error::refused(why, "fix that, and approve it again"));
        }
        let result = GateResult::new(&node.id, GateStatus::Passed, false);
        let claim = Claim { agent: by, count: &|result, at, draft| count(result, by, at, draft) };
        let pending = PendingResult { result, seen: keys.receipt(at)? };
        gate::enter(&[pending], Some(claim), &UserTree, before, draft)
    });
    approved.map(drop)
}

fn count(result: &GateResult, agent: Option<&str>, at: usize, draft: &mut Draft) {
    let started = &StartedAttempt::new(&draft.topology.nodes[at], agent, &Conflicts::default());
    let end = &AttemptEnd::Verified { passed: result.is_good() };
    Ending { started, end, worker: &WorkerReport::default() }.record(draft, Some(at));
}
