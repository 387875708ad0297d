//! Runs gates that end no attempt: rechecks, and trial runs.

use super::command::GateSettings;
use super::pool::GatePool;
use super::result::{FailureReason, GateResult, GateStatus};
use super::runner::{GateRunner, GateSelection};
use crate::checkout::UserTree;
use crate::event::{Event, GateEvent};
use crate::query::gated;
use crate::workspace::{Result, Snapshot, Workspace};

type Rechecked = (Vec<GateResult>, Snapshot);

/// Runs every recheck that is or becomes due. Returns the results and the updated graph.
pub fn verify_stale(workspace: &Workspace, settings: GateSettings) -> Result<Rechecked> {
    recheck(workspace, GateSelection::Stale, settings)
}

/// Like [`verify_stale`], but skips rechecks of files that the holder of a lease may be changing.
pub fn verify_unleased(workspace: &Workspace, settings: GateSettings) -> Result<Rechecked> {
    recheck(workspace, GateSelection::Unleased, settings)
}

fn recheck(workspace: &Workspace, due: GateSelection, settings: GateSettings) -> Result<Rechecked> {
    let (snapshot, _lock) = workspace.lock_shared()?;
    GateRunner::new(workspace, due, settings).prove(snapshot)
}

/// Runs the gates of `ids`, whatever the nodes' state, and writes nothing.
pub fn try_gates(
    workspace: &Workspace,
    ids: &[String],
    settings: GateSettings,
) -> Result<Vec<GateResult>> {
    let snapshot = workspace.load()?;
    let commands = settings.commands(&snapshot, &gated(&snapshot, ids)?);
    let pool = GatePool::new(workspace, &snapshot, &UserTree, settings.jobs, false)?;
    let mut results = Vec::new();
    for (at, run) in pool.run_all(commands)? {
        let node = snapshot.node(at);
        let status = GateStatus::of(FailureReason::of_gate(node, &run, &mut snapshot.tree())?);
        let result = GateResult { id: node.id.clone(), status, recheck: false, run: Some(run) };
        workspace.context.emit(Event::Gate(GateEvent::Decided(result.report())));
        results.push(result);
    }
    Ok(results)
}
