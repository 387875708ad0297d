//! Seals the graph: runs every gate, then the whole gate, on one unchanged tree.

use std::sync::Arc;

use super::command::{GateRun, GateSettings};
use super::result::{FailureReason, GateResult};
use super::runner::{GateRunner, GateSelection, Persist};
use super::whole;
use crate::checkout::GateTree;
use crate::model::{Id, Seal, State, Status, text};
use crate::policy::criteria;
use crate::proof::{self, Change, Leases, seal};
use crate::workspace::{Draft, Result, Snapshot, Workspace, now};

#[derive(Default)]
pub struct SealResult {
    /// The seal's key, if the graph was sealed.
    pub key: Option<String>,
    pub results: Vec<GateResult>,
    /// The run of the whole gate, if one is set and every node passed.
    pub whole: Option<GateRun>,
    pub done: usize,
    /// The live nodes that are not done.
    pub unfinished: Vec<(Id, State)>,
    /// The `once`, `test-red` and human nodes, whose receipts were trusted without running a gate.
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
            let fix = "every node passes and the whole does not: add a node for what is missing";
            (format!("the whole gate failed: {cause}"), fix)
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

/// Seals the graph. With `check`, writes nothing and trusts no receipt that a gate can confirm.
pub fn seal(workspace: &Workspace, check: bool, settings: GateSettings) -> Result<SealResult> {
    let (snapshot, _lock) =
        if check { workspace.lock_shared_read_only()? } else { workspace.lock_shared()? };
    let snapshot = if check { without_receipts(workspace, &snapshot) } else { snapshot };
    let persist = if check { Persist::Nothing } else { Persist::Everything };
    let files_before = seal::fingerprint(&snapshot.topology, &mut snapshot.tree())?;
    // The user's tree has the last word, unless its environment lacks what the job now needs, or
    // the job's code may only run in a sandbox.
    let checkouts = settings.checkouts.filter(|all| all.are_needed(&snapshot, &[]));
    let checkout = checkouts.map(|all| all.open(&snapshot)).transpose()?.flatten();
    let settings = GateSettings { checkouts, ..settings };
    let runner = GateRunner::new(workspace, GateSelection::Everything, settings);
    let (results, snapshot) =
        runner.with_checkout(checkout.as_ref()).persist(persist).prove(snapshot)?;

    let mut keys = snapshot.keys();
    let all_passed =
        snapshot.assess(&mut keys)?.all_done() && results.iter().all(GateResult::is_good);
    let key = all_passed.then(|| seal::key(&snapshot.topology, &mut keys)).transpose()?;
    let (mut whole, mut changed_in_checkout) = (None, Vec::new());
    if all_passed && let Some(gate) = whole::command(&snapshot, settings) {
        let fingerprint = || {
            let of =
                |it| seal::fingerprint(&snapshot.topology, &mut GateTree::files(it, &snapshot));
            checkout
                .as_ref()
                .map(of)
                .transpose()
                .map(|it| it.map(|it| it.every_part()).unwrap_or_default())
        };
        let before = fingerprint()?;
        whole = whole::run(workspace, &snapshot, gate, checkout.as_ref(), !check)?;
        // A whole gate that rewrites a file has passed on other bytes than the user's.
        changed_in_checkout = proof::differences(&before, &fingerprint()?);
        changed_in_checkout.retain(|change| match change {
            Change::FileAdded(_) => false,
            _ => change
                .file()
                .is_some_and(|name| files_before.files.iter().any(|(it, _)| it == name)),
        });
    }
    let has_whole_passed = whole.as_ref().and_then(FailureReason::of_run).is_none();
    let key = key.filter(|_| has_whole_passed && changed_in_checkout.is_empty());

    let conclude = |now: &Snapshot| -> Result<SealResult> {
        let mut keys = now.keys();
        let assessment = now.assess(&mut keys)?;
        let files = seal::fingerprint(&now.topology, &mut keys.tree)?;
        let is_unchanged = files.digest == files_before.digest;
        let unserved = criteria::unserved(&now.topology);
        let is_sealed = is_unchanged
            && unserved.is_empty()
            && assessment.all_done()
            && key == Some(seal::key(&now.topology, &mut keys)?);
        let key = key.clone().filter(|_| is_sealed);
        let changed = changed_in_checkout.clone();
        let mut result = SealResult { key, unserved, changed, ..SealResult::default() };
        if !is_unchanged {
            result.changed = proof::differences(&files_before.every_part(), &files.every_part());
        }
        for (node, assessed) in now.topology.nodes.iter().zip(assessment.iter()) {
            match assessed.state {
                State::Done => result.done += 1,
                State::Killed => result.killed.push(node.id.clone()),
                state => result.unfinished.push((node.id.clone(), state)),
            }
            if assessed.state == State::Done && (node.is_proven_once() || node.is_human()) {
                result.believed.push(node.id.clone());
            }
        }
        Ok(result)
    };
    let record = |before: &Snapshot, draft: &mut Draft| {
        whole.iter().for_each(|run| whole::enter(run, &snapshot, draft));
        conclude(before).inspect(|result| set_seal(draft, result.key.as_deref()))
    };
    let result = if check { conclude(&snapshot)? } else { workspace.record(record)?.0 };
    Ok(SealResult { results, whole, ..result })
}

fn without_receipts(workspace: &Workspace, snapshot: &Snapshot) -> Snapshot {
    let mut topology = Draft::of(snapshot).topology;
    for node in topology.nodes.iter_mut().filter(|node| !node.is_killed_or_blocked()) {
        node.status = Status::Todo;
        if !node.is_proven_once() && !node.is_human() {
            node.void_receipt();
        }
    }
    workspace.snapshot(Arc::new(topology), Leases::new())
}

/// Stores the seal, or removes it if `key` is `None`. An unchanged seal keeps its date.
fn set_seal(draft: &mut Draft, key: Option<&str>) {
    if key.is_some() {
        draft.topology.set_last_run(None);
    }
    if key.is_none() || draft.topology.seal().map(|seal| seal.key.as_str()) != key {
        let graph = Some(seal::graph_digest(&draft.topology));
        let seal =
            key.map(|key| Seal { key: key.to_owned(), at: Some(now()), stale: false, graph });
        draft.topology.seals = seal.into_iter().collect();
    }
}
