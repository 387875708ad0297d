//! Ends attempts whose work was done in the workdir: by their gates, or by a person's approval.

use super::decide::AttemptEnd;
use super::finish::record;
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

/// Runs the gates of `ids`, after rechecking whatever is stale above them.
pub fn verify(
    workspace: &Workspace,
    ids: &[String],
    agent: Option<&str>,
    settings: GateSettings,
) -> Result<Vec<GateResult>> {
    let (snapshot, _calm) = workspace.lock_shared()?;
    let nodes = gated(&snapshot, ids)?;
    nodes.iter().try_for_each(|&at| check_provable(&snapshot, snapshot.node(at)))?;
    let goal = GateSelection::Named(nodes.iter().map(|&at| snapshot.node(at).id.clone()).collect());
    let claim = Claim { agent, count: &|result, at, draft| count(result, agent, at, draft) };
    Ok(GateRunner::new(workspace, goal, settings).claimed(claim).prove(snapshot)?.0)
}

/// Passes a human gate. The receipt covers the node's files as any other does.
pub fn approve(workspace: &Workspace, id: &str, by: Option<&str>) -> Result<()> {
    let _calm = workspace.lock_shared()?;
    let approved = workspace.record(|before, draft| {
        let at = before.find(id)?;
        let node = before.node(at);
        if !node.is_human() {
            return Err(Error::refused(
                format!("node \"{id}\" does not have a human gate"),
                format!("only its own gate can pass it: run `topo verify {id}`"),
            ));
        }
        check_provable(before, node)?;
        let mut keys = before.keys();
        let needs = before.assess(&mut keys)?.needs(&before.dag, at);
        if !needs.is_empty() {
            let message = format!(
                "node \"{id}\" still needs {}",
                text::some(needs.iter().map(|&dep| &before.node(dep).id))
            );
            return Err(Error::refused(
                message,
                format!("`topo show {id}` says what those are waiting for"),
            ));
        }
        let broken = pins::broken(node, &mut keys.tree)?;
        if let Some(cause) = FailureReason::of_artifacts(node, &mut keys.tree)?
            .or((!broken.is_empty()).then_some(FailureReason::Protected(broken)))
        {
            return Err(Error::refused(
                format!("node \"{id}\" cannot pass: {cause}"),
                "fix that, and approve it again",
            ));
        }
        let result = GateResult {
            id: node.id.clone(),
            status: GateStatus::Passed,
            recheck: false,
            run: None,
        };
        let claim = Claim { agent: by, count: &|result, at, draft| count(result, by, at, draft) };
        gate::enter(
            &[PendingResult { result, seen: keys.receipt(at)? }],
            Some(claim),
            &UserTree,
            before,
            draft,
        )
    });
    approved.map(drop)
}

fn count(result: &GateResult, agent: Option<&str>, at: usize, draft: &mut Draft) {
    let started = StartedAttempt::new(&draft.topology.nodes[at], agent, &Conflicts::default());
    record(
        draft,
        Some(at),
        &started,
        &AttemptEnd::Verified { passed: result.is_good() },
        &WorkerReport::default(),
    );
}
