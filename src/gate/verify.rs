//! Runs gates that end no attempt: rechecks, and trial runs.

use super::command::GateSettings;
use super::pool::GatePool;
use super::result::{FailureReason, GateResult, GateStatus};
use super::runner::{GateRunner, GateSelection};
use crate::checkout::UserTree;
use crate::event::{Event, GateEvent};
use crate::query::gated;
use crate::workspace::{Result, Snapshot, Workspace};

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
    let mut results = Vec::new();
    for (at, run) in
        GatePool::new(workspace, &snapshot, &UserTree, settings.jobs, false)?.run_all(commands)?
    {
        let node = snapshot.node(at);
        let status = GateStatus::of(FailureReason::of_gate(node, &run, &mut snapshot.tree())?);
        let result = GateResult { id: node.id.clone(), status, recheck: false, run: Some(run) };
        workspace.context.emit(Event::Gate(GateEvent::Decided(result.report())));
        results.push(result);
    }
    Ok(results)
}
