//! Converts a topology where "done" is set by hand into one where it must be proven.

use crate::edit::remove_nodes;
use crate::gate::{self, GateResult, GateSettings};
use crate::model::{Id, Setting, text};
use crate::query::NodesWithoutGate;
use crate::workspace::{Error, Result, Snapshot, UpdateKind, Workspace, workdir_setting};

pub struct AdoptResult {
    pub dropped: Vec<Id>,
    pub results: Vec<GateResult>,
    pub snapshot: Snapshot,
}

/// Makes proof required, embeds the viewer, and runs the gates of the nodes marked done.
/// With `drop_finished`, nodes that are marked done and have no gate are removed.
pub fn adopt(
    workspace: &Workspace,
    drop_finished: bool,
    settings: GateSettings,
) -> Result<AdoptResult> {
    let saved = workspace.update(UpdateKind::Render, |before, draft| {
        let workdir = before.scope.workdir()?;
        let stored = &mut draft.topology.settings;
        if workspace.has_workdir_flag() || stored.get(Setting::Workdir).is_none() {
            stored.set(Setting::Workdir, &workdir_setting(workspace.folder(), workdir));
        }
        stored.set(Setting::Version, &before.topology.oldest_version().to_string());
        stored.set(Setting::Proof, "required");

        let NodesWithoutGate { mut open, finished, .. } = NodesWithoutGate::of(&before.topology);
        open.retain(|&at| !before.node(at).is_killed_or_blocked());
        require_gates(before, &open, if drop_finished { &[] } else { &finished })?;
        remove_nodes(before, &finished, draft);
        // An empty tombstone records nothing, and would stop an import from reopening the node.
        for id in before.ids(finished.iter().copied()) {
            if draft.topology.tombstones.get(&id).is_some_and(|it| !it.keeps_a_budget()) {
                draft.topology.tombstones.remove(&id);
            }
        }
        Ok(before.ids(finished))
    })?;
    let (results, snapshot) = gate::verify_stale(workspace, settings)?;
    Ok(AdoptResult { dropped: saved.value, results, snapshot })
}

fn require_gates(snapshot: &Snapshot, open: &[usize], finished: &[usize]) -> Result<()> {
    let (mut missing, mut fixes) = (Vec::new(), Vec::new());
    for (nodes, adjective, fix) in [
        (open, "open", "`topo plan --gates` proposes gates for the open ones"),
        (finished, "finished", "`topo adopt --drop-finished` removes the finished ones"),
    ] {
        if !nodes.is_empty() {
            let ids = text::some(nodes.iter().map(|&at| &snapshot.node(at).id));
            missing.push(format!("{ids} ({} {adjective})", nodes.len()));
            fixes.push(fix);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let (missing, fixes) = (missing.join(", and "), fixes.join("; "));
    Err(Error::refused(
        format!(
            "nothing was changed: proof cannot be required while these have no gate: {missing}"
        ),
        format!(
            "{fixes}; or for each, `topo set ID` with --verify 'COMMAND', --gate human, \
             --kind milestone or --status blocked"
        ),
    ))
}
