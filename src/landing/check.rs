//! The gates of a landing. Their results are withheld, and recorded all together or not at all.

use std::collections::HashSet;
use std::sync::Arc;

use super::{AttemptFailure, LandingResult, Submission, find_wanted};
use crate::edit::{self, add_follow_ups};
use crate::gate::{
    GateResult, GateRunner, GateSelection, GateSettings, GateStatus, PendingResult, Persist,
    receipts,
};
use crate::model::{Id, Outcome, Pattern, Record, text};
use crate::proof::pins;
use crate::workspace::{Draft, Result, Snapshot, Workspace};

pub struct Checked {
    id: Id,
    files: Vec<Pattern>,
    /// Of those that were done before.
    done: HashSet<Id>,
    verdicts: Vec<GateResult>,
    entries: Vec<PendingResult>,
}

impl Checked {
    /// Gates the node at `at`, whose files are now `files`, and rechecks what it has made stale of
    /// the nodes that were `done`.
    pub fn run(
        workspace: &Workspace,
        snapshot: &Snapshot,
        at: usize,
        files: Vec<Pattern>,
        done: &HashSet<Id>,
        settings: GateSettings,
    ) -> Result<Self> {
        let id = snapshot.node(at).id.clone();
        let mut draft = Draft::of(snapshot);
        draft.leases.remove(&id);
        draft.topology.nodes[at].files = files.clone();
        // An ancestor's test may be this node's to change, and the ancestor is rechecked first.
        pins::follow(&mut draft.topology.nodes, &[snapshot.node(at)], &mut snapshot.tree())?;
        let supposed = with_approvals(workspace, draft, done)?;

        let goal = GateSelection::Named(HashSet::from([id.clone()]));
        let own = GateRunner::new(workspace, goal, settings).keep(Persist::Logs).run(supposed)?;
        let (mut verdicts, mut entries) = (own.verdicts, own.withheld);
        if verdicts.iter().all(GateResult::is_good) {
            let goal = GateSelection::Among(done.iter().chain([&id]).cloned().collect());
            let others =
                GateRunner::new(workspace, goal, settings).keep(Persist::Logs).run(own.snapshot)?;
            verdicts.extend(others.verdicts);
            entries.extend(others.withheld);
        }
        Ok(Self { id, files, done: done.clone(), verdicts, entries })
    }

    /// The nodes whose gates ran, this one first.
    pub fn gated(&self) -> Vec<Id> {
        let others =
            self.verdicts.iter().filter(|verdict| verdict.run.is_some() && verdict.id != self.id);
        [&self.id].into_iter().chain(others.map(|verdict| &verdict.id)).cloned().collect()
    }

    /// The nodes that were done, and have failed.
    pub fn broken(&self) -> HashSet<Id> {
        let failed =
            self.verdicts.iter().filter(|verdict| matches!(verdict.status, GateStatus::Failed(_)));
        failed
            .map(|verdict| &verdict.id)
            .filter(|id| **id != self.id && self.done.contains(*id))
            .cloned()
            .collect()
    }

    pub fn failure(&self) -> Option<LandingResult> {
        let failed = |outcome, verdict: &GateResult, cause| {
            let tail = verdict.run.as_ref().map(|run| run.tail.clone()).unwrap_or_default();
            Some(LandingResult::Failed(AttemptFailure { outcome, cause, tail }))
        };
        let broken = self.broken();
        let broken: Vec<_> =
            self.verdicts.iter().filter(|verdict| broken.contains(&verdict.id)).collect();
        if let Some(first) = broken.iter().find(|verdict| !verdict.is_good())
            && let GateStatus::Failed(cause) = &first.status
        {
            let ids = text::some(broken.iter().map(|verdict| &verdict.id));
            return failed(
                Outcome::BrokeSibling,
                first,
                format!("it broke what was done: {ids} ({cause})"),
            );
        }
        let own = self.verdicts.iter().rfind(|verdict| verdict.id == self.id)?;
        match &own.status {
            GateStatus::Passed => None,
            GateStatus::Failed(cause) => {
                failed(Outcome::FalseClaim, own, format!("its gate failed: {cause}"))
            }
            GateStatus::Unsettled => {
                failed(Outcome::FalseClaim, own, "the gates keep changing its files".into())
            }
            GateStatus::Blocked(needs) => {
                Some(LandingResult::Declined(format!("it needs {}", text::some(needs))))
            }
            GateStatus::Kept => Some(LandingResult::Declined("it is already done".into())),
            GateStatus::Withdrawn => Some(LandingResult::Redefined),
        }
    }

    /// The key of the node's receipt.
    pub fn key(&self) -> &str {
        self.entries
            .iter()
            .rfind(|entry| entry.verdict.id == self.id)
            .map_or("", |entry| &entry.seen.key)
    }

    /// Writes the receipts and the attempt, or says why the work is no longer wanted.
    pub fn record(
        &self,
        workspace: &Workspace,
        offer: &Submission,
    ) -> Result<Option<LandingResult>> {
        let recorded = workspace.record(|before, draft| {
            let at = match find_wanted(before, offer.node) {
                Ok(at) => at,
                Err(landing) => return Ok(Err(landing)),
            };
            receipts::enter(&self.entries, None, before, draft)?;
            let node = &mut draft.topology.nodes[at];
            node.files.clone_from(&self.files);
            let receipt = node.receipt().cloned();
            node.void_receipt();
            node.records.push(offer.worker.attempt(Outcome::Landed));
            node.records.extend(receipt.map(|mut receipt| {
                receipt.agent = offer.worker.agent.map(str::to_owned);
                Record::Receipt(receipt)
            }));
            add_follow_ups(&mut draft.topology, Some(&self.id), offer.follow_ups).map(Ok)
        });
        Ok(recorded?.0.map(|added| edit::write_follow_up_specs(workspace, &added)).err())
    }
}

/// The draft as it would be if each approval that stood were given again. A person will be asked for
/// that, but the gates below theirs have to run now, while the landing can still be undone.
fn with_approvals(workspace: &Workspace, draft: Draft, done: &HashSet<Id>) -> Result<Snapshot> {
    let mut snapshot = workspace.snapshot(Arc::new(draft.topology), draft.leases);
    let (mut keys, mut approvals) = (snapshot.keys(), Vec::new());
    for (at, node) in snapshot.topology.nodes.iter().enumerate() {
        if node.is_human() && done.contains(&node.id) {
            approvals.push((at, keys.receipt(at)?));
        }
    }
    for (at, receipt) in approvals {
        Arc::make_mut(&mut snapshot.topology).nodes[at].records.push(Record::Receipt(receipt));
    }
    Ok(snapshot)
}
