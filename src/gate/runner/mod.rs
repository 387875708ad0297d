//! Runs gates in dependency order, and turns what they do into receipts and failures.
//!
//! The work goes in rounds. A round takes every key, runs what it can in parallel, and takes the
//! keys again; a result stands only if its key held still. A node whose key moved, through its own
//! gate or another's, gets one more run with nothing beside it, so that a second move can fairly
//! be blamed on it. Most jobs take one round.

mod plan;
mod round;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::checks::free_of_leases;
use super::command::GateSettings;
use super::receipts::{self, Claim, PendingResult};
use super::result::{FailureReason, GateResult, GateStatus};
use crate::checkout::{GateTree, UserTree};
use crate::event::{Event, GateEvent};
use crate::model::{Id, State};
use crate::policy::trust;
use crate::proof::{Assessment, Change, Keys, pins};
use crate::workspace::{Draft, Result, Snapshot, Workspace};
use plan::RoundPlan;

/// How often one node is proven in one go, when other gates keep making it stale again.
const MAX_PASSES: u8 = 3;

/// Which gates to run.
pub enum GateSelection {
    /// These nodes', after the rechecks that they wait for.
    Named(HashSet<Id>),
    /// Every recheck that is or becomes due.
    Stale,
    /// The same, less any whose files a lease-holder may be in the middle of changing.
    Unleased,
    /// Those of these nodes' that are due.
    Among(HashSet<Id>),
    /// These nodes', though they are done, and as rechecks.
    Again(HashSet<Id>),
    /// Every gate but those of `once` nodes.
    Everything,
}

/// What reaches the disk. Results that do not are entered in a copy of the graph, in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Persist {
    Everything,
    Logs,
    Nothing,
}

pub struct GateResults {
    /// Each node's last verdict.
    pub results: Vec<GateResult>,
    /// The graph as they leave it.
    pub snapshot: Snapshot,
    /// What was not written to the file, in order, for a caller that may yet want it to be.
    pub pending: Vec<PendingResult>,
}

#[derive(Clone, Copy, Default)]
struct NodeHistory {
    passes: u8,
    failed: bool,
    /// Its key moved during its last run.
    key_changed: bool,
}

pub struct GateRunner<'a> {
    workspace: &'a Workspace,
    goal: GateSelection,
    settings: GateSettings,
    tree: &'a dyn GateTree,
    claim: Option<Claim<'a>>,
    keep: Persist,
    pending: Vec<PendingResult>,
    histories: HashMap<Id, NodeHistory>,
    results: Vec<GateResult>,
    /// The graph with everything entered so far, once there is anything.
    latest: Option<Snapshot>,
}

impl<'a> GateRunner<'a> {
    pub fn new(workspace: &'a Workspace, goal: GateSelection, settings: GateSettings) -> Self {
        Self {
            workspace,
            goal,
            settings,
            tree: &UserTree,
            claim: None,
            keep: Persist::Everything,
            pending: Vec::new(),
            histories: HashMap::new(),
            results: Vec::new(),
            latest: None,
        }
    }

    pub fn claimed(self, claim: Claim<'a>) -> Self {
        Self { claim: Some(claim), ..self }
    }

    pub fn in_tree(self, tree: &'a dyn GateTree) -> Self {
        Self { tree, ..self }
    }

    pub fn keep(self, keep: Persist) -> Self {
        Self { keep, ..self }
    }

    /// Returns each node's last verdict, and the graph as they leave it.
    pub fn prove(self, snapshot: Snapshot) -> Result<(Vec<GateResult>, Snapshot)> {
        self.run(snapshot).map(|proved| (proved.results, proved.snapshot))
    }

    pub fn run(mut self, mut snapshot: Snapshot) -> Result<GateResults> {
        while self.advance(&snapshot)? {
            self.workspace.context.check_interrupt()?;
            snapshot = self.latest.take().unwrap_or(snapshot);
        }
        self.workspace.context.check_interrupt()?;
        let mut seen = HashSet::new();
        let mut results: Vec<_> = self
            .results
            .into_iter()
            .rev()
            .filter(|result| seen.insert(result.id.clone()))
            .collect();
        results.reverse();
        Ok(GateResults { results, snapshot, pending: self.pending })
    }

    /// Does one round, or closes the account and returns false.
    fn advance(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let tree = self.tree;
        let mut keys = tree.keys(snapshot);
        let assessment = snapshot.assess(&mut keys)?;
        let wanted = self.wanted(snapshot, &assessment);
        let may_run =
            |at: usize| wanted[at] && self.history(&snapshot.node(at).id).passes < MAX_PASSES;

        // A node whose pins are broken waits until last: another's pass may yet move them.
        let mut broken = Vec::new();
        for (at, node) in snapshot.topology.nodes.iter().enumerate() {
            broken.push(if may_run(at) { pins::broken(node, &mut keys.tree)? } else { Vec::new() });
        }
        let plan = RoundPlan::new(&snapshot.dag, &assessment, &wanted, |at| {
            may_run(at) && broken[at].is_empty()
        });
        if let Some(&again) =
            plan.first().iter().find(|&&at| self.history(&snapshot.node(at).id).key_changed)
        {
            let command = self.settings.command(snapshot, again);
            let twins: HashSet<_> = plan
                .first()
                .iter()
                .copied()
                .filter(|&at| {
                    self.history(&snapshot.node(at).id).key_changed
                        && self.settings.command(snapshot, at) == command
                })
                .collect();
            self.round(
                snapshot,
                &mut keys,
                RoundPlan::new(&snapshot.dag, &assessment, &wanted, |at| twins.contains(&at)),
                true,
            )?;
        } else if !plan.first().is_empty() {
            self.round(snapshot, &mut keys, plan, false)?;
        } else if !self.refuse(snapshot, &mut keys, &assessment, broken)? {
            self.report_remaining(snapshot, &assessment, &wanted);
            return Ok(false);
        }
        Ok(true)
    }

    /// Marks the nodes whose gates the goal still needs.
    fn wanted(&self, snapshot: &Snapshot, assessment: &Assessment) -> Vec<bool> {
        let nodes = &snapshot.topology.nodes;
        let in_reach = match &self.goal {
            GateSelection::Named(ids) => {
                let upstream = snapshot
                    .dag
                    .upstream(ids.iter().filter_map(|id| snapshot.dag.find(id.as_str())));
                (0..nodes.len())
                    .map(|at| {
                        ids.contains(&nodes[at].id) || (upstream[at] && !assessment[at].satisfied)
                    })
                    .collect()
            }
            GateSelection::Unleased => free_of_leases(snapshot, None),
            GateSelection::Among(ids) | GateSelection::Again(ids) => {
                nodes.iter().map(|node| ids.contains(&node.id)).collect()
            }
            GateSelection::Stale | GateSelection::Everything => vec![true; nodes.len()],
        };
        let is_wanted = |at: usize| {
            let (node, assessed, history) =
                (&nodes[at], &assessment[at], self.history(&nodes[at].id));
            let afresh = match self.goal {
                GateSelection::Everything => !node.once,
                GateSelection::Again(_) => in_reach[at],
                _ => self.is_named(&node.id) && !(node.once && assessed.receipt_matches),
            };
            let is_barred = trust::blocking_hold(node, &snapshot.topology.settings).is_some();
            let is_live = !node.is_killed_or_blocked() && node.command().is_some() && !is_barred;
            let is_recheck = assessed.needs_recheck
                && in_reach[at]
                && !(node.once && matches!(self.goal, GateSelection::Everything));
            is_live && !history.failed && (is_recheck || (afresh && history.passes == 0))
        };
        (0..nodes.len()).map(is_wanted).collect()
    }

    /// Fails the nodes whose turn has come and whose pins are broken. Says if there were any.
    fn refuse(
        &mut self,
        snapshot: &Snapshot,
        keys: &mut Keys,
        assessment: &Assessment,
        broken: Vec<Vec<Change>>,
    ) -> Result<bool> {
        let mut entries = Vec::new();
        for (at, changes) in broken
            .into_iter()
            .enumerate()
            .filter(|(at, changes)| !changes.is_empty() && assessment[*at].unblocked)
        {
            entries.push(PendingResult {
                result: self.result(
                    &snapshot.node(at).id,
                    GateStatus::Failed(FailureReason::Protected(changes)),
                ),
                seen: keys.receipt(at)?,
            });
        }
        let any = !entries.is_empty();
        self.enter(snapshot, entries).map(|()| any)
    }

    /// Gives a verdict to each node that was wanted or named, and is not simply done or failed.
    fn report_remaining(&mut self, snapshot: &Snapshot, assessment: &Assessment, wanted: &[bool]) {
        let unsettled = (0..wanted.len()).filter(|&at| wanted[at] && assessment[at].unblocked);
        let mut rest: BTreeMap<_, _> =
            unsettled.map(|at| (snapshot.node(at).id.clone(), GateStatus::Unsettled)).collect();
        let named = match &self.goal {
            GateSelection::Named(ids) => Some(ids),
            _ => None,
        };
        for id in named.into_iter().flatten().filter(|id| !self.history(id).failed) {
            let status = match snapshot.dag.find(id.as_str()) {
                Some(at) if !assessment[at].unblocked => {
                    GateStatus::Blocked(snapshot.ids(assessment.needs(&snapshot.dag, at)))
                }
                Some(at) if assessment[at].state != State::Done => GateStatus::Withdrawn,
                Some(_) if self.history(id).passes == 0 => GateStatus::Kept,
                Some(_) => continue,
                None => GateStatus::Withdrawn,
            };
            rest.entry(id.clone()).or_insert(status);
        }
        rest.into_iter().for_each(|(id, status)| self.announce(self.result(&id, status)));
    }

    fn enter(&mut self, snapshot: &Snapshot, entries: Vec<PendingResult>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let enter = |before: &Snapshot, draft: &mut Draft| {
            receipts::enter(&entries, self.claim, self.tree, before, draft)
        };
        let (entered, latest) = if self.keep != Persist::Everything {
            let before = self.latest.as_ref().unwrap_or(snapshot);
            let mut draft = Draft::of(before);
            let entered = enter(before, &mut draft)?;
            self.pending.extend_from_slice(&entries);
            (entered, self.workspace.snapshot(Arc::new(draft.topology), draft.leases))
        } else {
            self.workspace.record(enter)?
        };
        self.latest = Some(latest);

        for (PendingResult { result, .. }, _) in
            entries.into_iter().zip(entered).filter(|(_, entered)| *entered)
        {
            let history = self.histories.entry(result.id.clone()).or_default();
            history.passes += u8::from(result.is_good());
            (history.failed, history.key_changed) = (!result.is_good(), false);
            self.announce(result);
        }
        Ok(())
    }

    fn announce(&mut self, result: GateResult) {
        self.workspace.context.emit(Event::Gate(GateEvent::Decided(result.report())));
        self.results.push(result);
    }

    fn result(&self, id: &Id, status: GateStatus) -> GateResult {
        GateResult {
            id: id.clone(),
            status,
            recheck: !self.is_named(id) || self.history(id).passes > 0,
            run: None,
        }
    }

    fn is_named(&self, id: &Id) -> bool {
        matches!(&self.goal, GateSelection::Named(ids) if ids.contains(id))
    }

    fn history(&self, id: &Id) -> NodeHistory {
        self.histories.get(id).copied().unwrap_or_default()
    }
}
