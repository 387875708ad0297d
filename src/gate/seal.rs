//! Sealing: every gate, and then the whole gate, on one unchanging tree.

use std::sync::Arc;

use super::command::{GateCommand, GateRun, GateSettings};
use super::pool::GatePool;
use super::result::{FailureReason, GateResult};
use super::runner::{GateRunner, GateSelection, Persist};
use crate::checkout::UserTree;
use crate::model::{Id, Seal, Setting, State, Status, text};
use crate::policy::criteria;
use crate::proof::{self, Change, Leases, seal};
use crate::workspace::{Draft, Result, Snapshot, Workspace, now};

#[derive(Default)]
pub struct SealResult {
    /// The seal's key, if everything held.
    pub key: Option<String>,
    pub results: Vec<GateResult>,
    /// The run of `th:verify`, if there is one and it was reached.
    pub whole: Option<GateRun>,
    pub done: usize,
    /// The live nodes that are not done.
    pub unfinished: Vec<(Id, State)>,
    /// The `once` and human nodes, whose receipts were taken on trust.
    pub believed: Vec<Id>,
    pub killed: Vec<Id>,
    /// The criteria that no live node serves.
    pub unserved: Vec<Id>,
    /// The files that changed while the gates ran.
    pub changed: Vec<Change>,
}

impl SealResult {
    /// Why there is no seal, and what to do about it.
    pub fn obstacle(&self) -> Option<(String, &'static str)> {
        let whole = self.whole.as_ref().and_then(FailureReason::of_run);
        Some(if self.key.is_some() {
            return None;
        } else if let Some(cause) = whole {
            (
                format!("the whole gate failed: {cause}"),
                "every node passes and the whole does not: add a node for what is missing",
            )
        } else if !self.changed.is_empty() && self.results.iter().all(|result| result.is_good()) {
            let fix = "run `topo seal` again; if gates write those files, \
            have .gitignore skip them, or name them in `topo config allow-writes`";
            ("files changed while the gates ran".into(), fix)
        } else if !self.unfinished.is_empty() {
            let nodes = text::some(self.unfinished.iter().map(|(id, _)| id));
            (format!("not done: {nodes}"), "`topo status` says what is left")
        } else if !self.unserved.is_empty() {
            let fix = "add a node that satisfies it, or `topo criterion adjust ID --reason WHY`";
            (format!("no live node serves the criterion {}", text::some(&self.unserved)), fix)
        } else if self.done == 0 {
            ("no node is live".into(), "add one with `topo add`")
        } else {
            ("the graph changed while the gates ran".into(), "run `topo seal` again")
        })
    }
}

/// With `check`, nothing is written, and no receipt is believed that a gate could confirm.
pub fn seal(workspace: &Workspace, check: bool, settings: GateSettings) -> Result<SealResult> {
    let (snapshot, _calm) =
        if check { workspace.lock_shared_read_only()? } else { workspace.lock_shared()? };
    let snapshot = if check { without_claims(workspace, &snapshot) } else { snapshot };
    let keep = if check { Persist::Nothing } else { Persist::Everything };
    let files_before = seal::fingerprint(&snapshot.topology, &mut snapshot.tree())?;
    let (results, snapshot) = GateRunner::new(workspace, GateSelection::Everything, settings)
        .keep(keep)
        .prove(snapshot)?;

    let mut keys = snapshot.keys();
    let all_passed =
        snapshot.assess(&mut keys)?.all_done() && results.iter().all(GateResult::is_good);
    let key = all_passed.then(|| seal::key(&snapshot.topology, &mut keys)).transpose()?;
    let whole = if all_passed { run_whole(workspace, &snapshot, check, settings)? } else { None };
    let key = key.filter(|_| whole.as_ref().and_then(FailureReason::of_run).is_none());

    let conclude = |now: &Snapshot| -> Result<SealResult> {
        let mut keys = now.keys();
        let assessment = now.assess(&mut keys)?;
        let files = seal::fingerprint(&now.topology, &mut keys.tree)?;
        let is_still = files.digest == files_before.digest;
        let unserved = criteria::unserved(&now.topology);
        let holds = is_still
            && unserved.is_empty()
            && assessment.all_done()
            && key == Some(seal::key(&now.topology, &mut keys)?);
        let changed = if is_still {
            Vec::new()
        } else {
            proof::differences(&files_before.every_part(), &files.every_part())
        };
        let mut seal_result = SealResult {
            key: key.clone().filter(|_| holds),
            changed,
            unserved,
            ..SealResult::default()
        };
        for (node, assessed) in now.topology.nodes.iter().zip(assessment.iter()) {
            match assessed.state {
                State::Done => seal_result.done += 1,
                State::Killed => seal_result.killed.push(node.id.clone()),
                state => seal_result.unfinished.push((node.id.clone(), state)),
            }
            seal_result.believed.extend(
                (assessed.state == State::Done && (node.once || node.is_human()))
                    .then(|| node.id.clone()),
            );
        }
        Ok(seal_result)
    };
    let seal_result = match check {
        true => conclude(&snapshot)?,
        false => {
            workspace
                .record(|before, draft| {
                    conclude(before)
                        .inspect(|seal_result| set_seal(draft, seal_result.key.as_deref()))
                })?
                .0
        }
    };
    Ok(SealResult { results, whole, ..seal_result })
}

fn run_whole(
    workspace: &Workspace,
    snapshot: &Snapshot,
    check: bool,
    settings: GateSettings,
) -> Result<Option<GateRun>> {
    let graph_settings = &snapshot.topology.settings;
    let Some(script) = graph_settings.get(Setting::Verify) else { return Ok(None) };
    let limit = settings.timeout.unwrap_or(graph_settings.timeout());
    // No id starts with an underscore, so this log is no node's.
    let whole = (0, "_whole", GateCommand { script: script.to_owned(), limit });
    let pool = GatePool::new(workspace, snapshot, &UserTree, None, !check)?;
    Ok(pool.run_all(vec![whole])?.pop().map(|(_, run)| run))
}

fn without_claims(workspace: &Workspace, snapshot: &Snapshot) -> Snapshot {
    let mut topology = Draft::of(snapshot).topology;
    for node in topology.nodes.iter_mut().filter(|node| !node.is_killed_or_blocked()) {
        node.status = Status::Todo;
        if !node.once && !node.is_human() {
            node.void_receipt();
        }
    }
    workspace.snapshot(Arc::new(topology), Leases::new())
}

/// A seal that still holds keeps its date. One that this run could not confirm is removed.
fn set_seal(draft: &mut Draft, key: Option<&str>) {
    if key.is_none() || draft.topology.seal().map(|seal| seal.key.as_str()) != key {
        draft.topology.seals = key
            .map(|key| Seal { key: key.to_owned(), at: Some(now()), stale: false })
            .into_iter()
            .collect();
    }
}
