//! Proving nodes: by their gates, or by a person's word where the gate is a person.

use super::command::GateSettings;
use super::pool::GatePool;
use super::receipts::{self, PendingResult};
use super::result::{FailureReason, GateResult, GateStatus};
use super::runner::{GateRunner, GateSelection};
use crate::checkout::UserTree;
use crate::event::{Event, GateEvent};
use crate::model::text;
use crate::proof::pins;
use crate::query::{check_provable, gated};
use crate::workspace::{Error, Result, Snapshot, Workspace};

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
    Ok(GateRunner::new(workspace, goal, settings).agent(agent).prove(snapshot)?.0)
}

/// Does every recheck that is or becomes due, and returns the graph as that leaves it.
pub fn verify_stale(
    workspace: &Workspace,
    settings: GateSettings,
) -> Result<(Vec<GateResult>, Snapshot)> {
    let (snapshot, _calm) = workspace.lock_shared()?;
    GateRunner::new(workspace, GateSelection::Stale, settings).prove(snapshot)
}

/// The same, less any recheck of files that a lease-holder may be in the middle of changing.
pub fn verify_unleased(
    workspace: &Workspace,
    settings: GateSettings,
) -> Result<(Vec<GateResult>, Snapshot)> {
    let (snapshot, _calm) = workspace.lock_shared()?;
    GateRunner::new(workspace, GateSelection::Unleased, settings).prove(snapshot)
}

/// Only runs the gates of `ids`, whatever their state, and writes nothing.
pub fn try_gates(
    workspace: &Workspace,
    ids: &[String],
    settings: GateSettings,
) -> Result<Vec<GateResult>> {
    let snapshot = workspace.load()?;
    let commands = settings.commands(&snapshot, gated(&snapshot, ids)?);
    let mut verdicts = Vec::new();
    for (at, run) in
        GatePool::new(workspace, &snapshot, &UserTree, settings.jobs, false)?.run_all(commands)?
    {
        let node = snapshot.node(at);
        let status = GateStatus::of(FailureReason::of_gate(node, &run, &mut snapshot.tree())?);
        let verdict = GateResult { id: node.id.clone(), status, recheck: false, run: Some(run) };
        workspace.context.emit(Event::Gate(GateEvent::Decided(verdict.report())));
        verdicts.push(verdict);
    }
    Ok(verdicts)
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
                "put that right, and approve it again",
            ));
        }
        let verdict = GateResult {
            id: node.id.clone(),
            status: GateStatus::Passed,
            recheck: false,
            run: None,
        };
        receipts::enter(
            &[PendingResult { verdict, seen: keys.receipt(at)? }],
            by,
            &UserTree,
            before,
            draft,
        )
    });
    approved.map(drop)
}
