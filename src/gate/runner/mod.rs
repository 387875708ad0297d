//! Runs gates in dependency order, and records their results as receipts and failures.
//!
//! Gates run in rounds. A round computes every key, runs what it can in parallel, and computes the
//! keys again. A result counts only if its key is unchanged. A node whose key was changed, by its
//! own gate or another, is rerun alone, so that a second change can be blamed on its own gate. Most
//! jobs take one round.
//!
//! In a run, gates may have checkouts. The user's tree then still decides what is due. The gates
//! that can run in a checkout do, and whatever is still due in the user's tree runs there.
//! With a sandbox nothing runs there, and it gets another checkout.

mod dependencies;
mod plan;
mod round;
mod second_tries;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::checks::free_of_leases;
use super::command::GateSettings;
use super::receipts::{self, Claim, PendingResult};
use super::result::{FailureReason, GateResult, GateStatus};
use super::second_try::SecondTry;
use crate::checkout::{GateCheckout, GateTree, UserTree};
use crate::event::{Event, GateEvent};
use crate::model::{Id, Kind, Node, State};
use crate::policy::trust;
use crate::proof::{Assessment, pins};
use crate::workspace::{Draft, Result, Snapshot, Workspace};
use plan::RoundPlan;

/// Caps the passes of one node in one call, since other gates may keep making it stale.
const MAX_PASSES: u8 = 3;
/// Caps the sandboxed checkouts of one call, since a gate's files may differ in every one.
const MAX_SANDBOXED_CHECKOUTS: u8 = 3;

/// Which gates to run.
pub enum GateSelection {
    /// The gates of these nodes, after the rechecks that they depend on.
    Named(HashSet<Id>),
    /// Every recheck that is or becomes due.
    Stale,
    /// Every due recheck, except of files that the holder of a lease may be changing.
    Unleased,
    /// Exactly these gates. None is started once one has failed.
    Landing(LandingGates),
    /// Every gate, except those of `once` and `test-red` nodes.
    Everything,
}

#[derive(Default)]
pub struct LandingGates {
    /// The nodes whose work is being landed.
    pub own: HashSet<Id>,
    /// Rechecks that run even if their nodes are done.
    pub again: HashSet<Id>,
    /// Rechecks that run if they are due.
    pub if_stale: HashSet<Id>,
}

/// What is written to disk. Results that are not written go into an in-memory copy of the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Persist {
    Everything,
    Logs,
    Nothing,
}

pub struct GateResults {
    /// Each node's last result.
    pub results: Vec<GateResult>,
    /// The graph with the results recorded.
    pub snapshot: Snapshot,
    /// The results that were not written to disk, in order, so that the caller can record them.
    pub pending: Vec<PendingResult>,
}

#[derive(Clone, Copy, Default)]
struct NodeHistory {
    passes: u8,
    failed: bool,
    /// Whether the node's key changed during its last run.
    key_changed: bool,
    /// Whether the gate has failed in a checkout that lacked what its dependencies' gates leave.
    lacked_outputs: bool,
    has_had_second_try: bool,
}

/// What is left to do after [`GateRunner::advance`].
enum Progress {
    More,
    /// Some of the gates that are due belong in a checkout.
    NeedsCheckout,
    Finished,
}

/// The tree that a round is planned in.
#[derive(Clone, Copy)]
enum Place<'t> {
    /// The runner's own tree, where every node gets its final result.
    Own,
    /// A checkout of that tree.
    Checkout(&'t GateCheckout<'t>),
}

pub struct GateRunner<'a> {
    workspace: &'a Workspace,
    selection: GateSelection,
    settings: GateSettings<'a>,
    tree: &'a dyn GateTree,
    /// A checkout of the user's tree that the caller has opened already.
    checkout: Option<&'a GateCheckout<'a>>,
    /// Whether the gates that are due have not been offered a checkout since one last ran here.
    may_use_checkout: bool,
    checkouts_used: u8,
    /// The failed gates to try again, after their dependencies' gates.
    lacking_outputs: Vec<Id>,
    /// The failed gates whose second tries are due.
    second_tries: HashMap<Id, SecondTry>,
    claim: Option<Claim<'a>>,
    persist: Persist,
    pending: Vec<PendingResult>,
    histories: HashMap<Id, NodeHistory>,
    results: Vec<GateResult>,
    /// The graph with all results so far, or `None` if this round has recorded nothing.
    latest: Option<Snapshot>,
}

impl<'a> GateRunner<'a> {
    pub fn new(
        workspace: &'a Workspace,
        selection: GateSelection,
        settings: GateSettings<'a>,
    ) -> Self {
        Self {
            workspace,
            selection,
            settings,
            tree: &UserTree,
            checkout: None,
            may_use_checkout: true,
            checkouts_used: 0,
            lacking_outputs: Vec::new(),
            second_tries: HashMap::new(),
            claim: None,
            persist: Persist::Everything,
            pending: Vec::new(),
            histories: HashMap::new(),
            results: Vec::new(),
            latest: None,
        }
    }

    pub fn claimed(self, claim: Claim<'a>) -> Self {
        Self { claim: Some(claim), ..self }
    }

    /// Runs the gates in `tree`, and in no checkout of it unless only a checkout is sandboxed.
    pub fn in_tree(self, tree: &'a dyn GateTree) -> Self {
        let checkouts =
            self.settings.checkouts.filter(|all| all.are_sandboxed() && tree.is_users());
        Self { tree, settings: GateSettings { checkouts, ..self.settings }, ..self }
    }

    pub fn with_checkout(self, checkout: Option<&'a GateCheckout<'a>>) -> Self {
        Self { checkout, ..self }
    }

    pub fn persist(self, persist: Persist) -> Self {
        Self { persist, ..self }
    }

    /// Runs the gates. Returns each node's last result, and the graph with the results recorded.
    pub fn prove(self, snapshot: Snapshot) -> Result<(Vec<GateResult>, Snapshot)> {
        self.run(snapshot).map(|ran| (ran.results, ran.snapshot))
    }

    pub fn run(mut self, snapshot: Snapshot) -> Result<GateResults> {
        let snapshot = self.run_in(Place::Own, snapshot)?;
        let mut seen = HashSet::new();
        let mut results = self.results;
        results.reverse();
        results.retain(|result| seen.insert(result.id.clone()));
        results.reverse();
        Ok(GateResults { results, snapshot, pending: self.pending })
    }

    fn run_in(&mut self, place: Place, mut snapshot: Snapshot) -> Result<Snapshot> {
        loop {
            let progress = self.advance(&snapshot, place)?;
            self.workspace.context.check_interrupt()?;
            snapshot = match progress {
                Progress::More => self.latest.take().unwrap_or(snapshot),
                Progress::NeedsCheckout => self.run_in_checkout(snapshot)?,
                Progress::Finished => return Ok(snapshot),
            };
        }
    }

    fn run_in_checkout(&mut self, snapshot: Snapshot) -> Result<Snapshot> {
        self.may_use_checkout = false;
        self.checkouts_used = self.checkouts_used.saturating_add(1);
        let checkouts = self.settings.checkouts.filter(|_| self.checkout.is_none());
        let opened = checkouts.map(|all| all.open(&snapshot)).transpose()?.flatten();
        match self.checkout.or(opened.as_ref()) {
            Some(checkout) => self.run_in(Place::Checkout(checkout), snapshot),
            None => Ok(snapshot),
        }
    }

    /// Runs one round of gates. When none remain in its own tree, reports the other nodes.
    fn advance(&mut self, snapshot: &Snapshot, place: Place) -> Result<Progress> {
        let tree = match place {
            Place::Own => self.tree,
            Place::Checkout(checkout) => checkout,
        };
        if self.stops_at_failure() && self.histories.values().any(|history| history.failed) {
            return Ok(Progress::Finished);
        }
        self.run_dependencies(snapshot, tree)?;
        let mut keys = tree.keys(snapshot);
        let assessment = snapshot.assess(&mut keys)?;
        let wanted = self.wanted(snapshot, &assessment);
        let history = |at: usize| self.history(&snapshot.node(at).id);
        let may_run = |at: usize| wanted[at] && history(at).passes < MAX_PASSES;

        // A node with broken pins is failed last, because another node's pass may update them.
        let mut broken = Vec::new();
        for (at, node) in snapshot.topology.nodes.iter().enumerate() {
            broken.push(if may_run(at) { pins::broken(node, &mut keys.tree)? } else { Vec::new() });
        }
        let plan_of = |runs: &dyn Fn(usize) -> bool| {
            RoundPlan::new(&snapshot.dag, &assessment, &wanted, runs)
        };
        let runs = |at| may_run(at) && broken[at].is_empty() && tree.can_run(snapshot.node(at));
        let mut plan = plan_of(&runs);
        let needs_tree = |at: usize| snapshot.node(at).gate_needs_tree();
        let checkouts = self.settings.checkouts.filter(|_| matches!(place, Place::Own));
        let mut runs_tree_gates = false;
        if checkouts.is_some_and(|all| all.are_sandboxed()) {
            if !plan.first().is_empty() && self.checkouts_used < MAX_SANDBOXED_CHECKOUTS {
                return Ok(Progress::NeedsCheckout);
            }
            plan = plan_of(&|_| false);
        } else if checkouts.is_some_and(|all| all.are_used(snapshot, &[])) {
            if self.may_use_checkout && !plan.first().iter().all(|&at| needs_tree(at)) {
                return Ok(Progress::NeedsCheckout);
            }
            runs_tree_gates = plan.first().iter().any(|&at| needs_tree(at));
        }
        if runs_tree_gates {
            plan = plan_of(&|at| runs(at) && needs_tree(at));
        }
        let mut reruns = plan.first().to_vec();
        reruns.retain(|&at| {
            history(at).key_changed || self.second_tries.contains_key(&snapshot.node(at).id)
        });
        if let Some(&first) = reruns.first() {
            let has_key_changed = history(first).key_changed;
            let command = self.settings.command(snapshot, first);
            reruns.retain(|&at| self.settings.command(snapshot, at) == command);
            let reruns: HashSet<_> = reruns.into_iter().collect();
            self.round(
                snapshot,
                tree,
                &mut keys,
                plan_of(&|at| reruns.contains(&at)),
                has_key_changed,
            )?;
        } else if !plan.first().is_empty() {
            self.round(snapshot, tree, &mut keys, plan, false)?;
        } else if let Place::Checkout(_) = place {
            return Ok(Progress::Finished);
        } else {
            let mut failures = Vec::new();
            for (at, changes) in broken.into_iter().enumerate() {
                if !changes.is_empty() && assessment[at].unblocked {
                    let status = GateStatus::Failed(FailureReason::Protected(changes));
                    let result = self.result(&snapshot.node(at).id, status);
                    failures.push(PendingResult { result, seen: keys.receipt(at)? });
                }
            }
            if failures.is_empty() {
                self.report_remaining(snapshot, &assessment, &wanted);
                return Ok(Progress::Finished);
            }
            self.enter(snapshot, tree, failures)?;
        }
        self.may_use_checkout |= runs_tree_gates;
        Ok(Progress::More)
    }

    /// Marks the selected nodes whose gates still have to run.
    fn wanted(&self, snapshot: &Snapshot, assessment: &Assessment) -> Vec<bool> {
        let nodes = &snapshot.topology.nodes;
        let selected = match &self.selection {
            GateSelection::Named(ids) => {
                let named = ids.iter().filter_map(|id| snapshot.dag.find(id.as_str()));
                let upstream = snapshot.dag.upstream(named);
                let is_needed = |at: usize| upstream[at] && !assessment[at].satisfied;
                (0..nodes.len()).map(|at| ids.contains(&nodes[at].id) || is_needed(at)).collect()
            }
            GateSelection::Unleased => free_of_leases(snapshot),
            GateSelection::Landing(LandingGates { own, again, if_stale }) => {
                let is_in = |id| [own, again, if_stale].iter().any(|ids| ids.contains(id));
                nodes.iter().map(|node| is_in(&node.id)).collect()
            }
            GateSelection::Stale | GateSelection::Everything => vec![true; nodes.len()],
        };
        let is_wanted = |at: usize| {
            let (node, assessed) = (&nodes[at], &assessment[at]);
            if !selected[at] {
                return false;
            }
            let history = self.history(&node.id);
            let is_forced = match &self.selection {
                GateSelection::Everything => !node.is_proven_once(),
                GateSelection::Landing(gates) if gates.again.contains(&node.id) => true,
                _ => {
                    self.is_named(&node.id) && !(node.is_proven_once() && assessed.receipt_matches)
                }
            };
            let is_held = trust::blocking_hold(node, &snapshot.topology.settings).is_some();
            let is_live = !node.is_killed_or_blocked() && node.command().is_some() && !is_held;
            let is_recheck = assessed.needs_recheck
                && !(node.once && matches!(self.selection, GateSelection::Everything));
            is_live && !history.failed && (is_recheck || (is_forced && history.passes == 0))
        };
        (0..nodes.len()).map(is_wanted).collect()
    }

    /// Reports a result for each wanted or named node that has neither passed nor failed.
    fn report_remaining(&mut self, snapshot: &Snapshot, assessment: &Assessment, wanted: &[bool]) {
        let unsettled = (0..wanted.len()).filter(|&at| wanted[at] && assessment[at].unblocked);
        let mut rest: BTreeMap<_, _> =
            unsettled.map(|at| (snapshot.node(at).id.clone(), GateStatus::Unsettled)).collect();
        for id in self.named().into_iter().flatten().filter(|id| !self.history(id).failed) {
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

    fn enter(
        &mut self,
        snapshot: &Snapshot,
        tree: &dyn GateTree,
        entries: Vec<PendingResult>,
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let passed = entries.iter().filter(|entry| entry.result.is_good());
        let passed = passed.filter_map(|entry| snapshot.dag.find(entry.result.id.as_str()));
        tree.passed(snapshot, &Vec::from_iter(passed.map(|at| snapshot.node(at))))?;
        let enter = |before: &Snapshot, draft: &mut Draft| {
            receipts::enter(&entries, self.claim, self.tree, before, draft)
        };
        let (entered, latest) = if self.persist != Persist::Everything {
            let before = self.latest.as_ref().unwrap_or(snapshot);
            let mut draft = Draft::of(before);
            let entered = enter(before, &mut draft)?;
            self.pending.extend_from_slice(&entries);
            (entered, before.with_records(draft.topology, draft.leases))
        } else {
            self.workspace.record(enter)?
        };
        self.latest = Some(latest);

        let entered = entries.into_iter().zip(entered).filter(|(_, entered)| *entered);
        for (PendingResult { result, .. }, _) in entered {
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
        GateResult::new(id, status, !self.is_named(id) || self.history(id).passes > 0)
    }

    fn is_named(&self, id: &Id) -> bool {
        self.named().is_some_and(|ids| ids.contains(id))
    }

    fn named(&self) -> Option<&HashSet<Id>> {
        match &self.selection {
            GateSelection::Named(ids) | GateSelection::Landing(LandingGates { own: ids, .. }) => {
                Some(ids)
            }
            _ => None,
        }
    }

    fn stops_at_failure(&self) -> bool {
        matches!(self.selection, GateSelection::Landing(_))
    }

    /// Whether the gate is only being tried before its work, and so is expected to fail.
    fn is_before_work(&self, node: &Node) -> bool {
        self.persist == Persist::Nothing && node.kind == Kind::Task && self.is_named(&node.id)
    }

    fn history(&self, id: &Id) -> NodeHistory {
        self.histories.get(id).copied().unwrap_or_default()
    }
}
