//! Merges an imported plan into a topology.

use std::collections::{HashMap, HashSet};

use super::names::PlanSource;
use super::plan::{Basis, Edge, ImportedPlan};
use super::summary::{ImportSummary, ImportedEdge, ImportedGate, RemarkAction};
use super::task::PlanTask;
use super::{ImportFormat, fields, names};
use crate::edit::{self, spec};
use crate::graph::{self, Dag};
use crate::model::{
    Attribute, Id, ImportRecord, Kind, Node, Record, Setting, Status, Topology, text,
};
use crate::workspace::{Error, Result, Workspace};

const EDITED: &str = "changed here, and the file says otherwise";
const REMOVED: &str = "removed from the graph";

pub struct MergeResult {
    pub summary: ImportSummary,
    pub specs: Vec<PendingSpec>,
    /// The new nodes that were imported as done, with receipts.
    pub proven: Vec<usize>,
}

/// A node's spec as generated from the imported file, not yet written.
pub struct PendingSpec {
    id: Id,
    text: String,
    /// The digest of the spec's notes at the last import.
    was: Option<String>,
}

impl PendingSpec {
    /// Writes the spec unless edited. Always creates a missing one, in case of an interrupted run.
    pub fn write(self, workspace: &Workspace, summary: &mut ImportSummary) -> Result<()> {
        let is_as_imported = |notes: &str| self.was == Some(fields::digest_notes(notes));
        let notes_changed = !is_as_imported(spec::notes_in(&self.text));
        let replaceable = |notes: &str| notes_changed && is_as_imported(notes);
        if !edit::put_notes(workspace, &self.id, &self.text, replaceable)? && notes_changed {
            summary.remark(RemarkAction::Kept, format!("the spec of {}", self.id), EDITED);
        }
        Ok(())
    }
}

pub fn merge(plan: &ImportedPlan, topology: &mut Topology) -> Result<MergeResult> {
    let mut summary = ImportSummary::new(plan.format, plan.remarks.clone());
    let is_gateless = plan.format != ImportFormat::Topo || !plan.settings.proof_is_required();
    if is_gateless && topology.nodes.is_empty() && topology.settings.proof_is_required() {
        topology.settings.set(Setting::Proof, "optional");
        let why =
            "the graph was empty, and these tasks have no gates; `topo adopt` requires it again";
        summary.remark(RemarkAction::Inferred, "th:proof optional", why);
    }
    let whole = plan.settings.get(Setting::Verify).filter(|_| plan.format != ImportFormat::Topo);
    if whole.is_some() && whole != topology.settings.get(Setting::Verify) {
        let why = "only a new topology takes it; `topo config verify` sets it";
        summary.remark(
            RemarkAction::Skipped,
            format!("the whole gate {}", whole.unwrap_or_default()),
            why,
        );
    } else {
        summary.verify = whole.map(String::from);
    }
    let before = topology.clone();
    let mut merger = PlanMerger::new(plan, &before, summary)?;
    for (at, deps) in merger.deps().into_iter().enumerate() {
        if merger.is_in[at] {
            merger.take(at, deps, topology)?;
        }
    }
    merger.merge_hyperedges_and_criteria(topology);
    merger.cut_new_cycles(topology);

    merger.note_removed(topology)?;

    let merged = merger.merged;
    match graph::check(topology, &Dag::new(topology)).first() {
        Some(error) => Err(Error::refused(
            format!(
                "nothing was imported, as it would break the graph: {}",
                text::clip(&error.message, 200)
            ),
            &error.fix,
        )),
        None => Ok(merged),
    }
}

struct PlanMerger<'a> {
    plan: &'a ImportedPlan,
    before: &'a Topology,
    /// The graph of `before`.
    dag: Dag,
    source: PlanSource,
    /// `ids` and `is_in` are parallel to the plan's tasks.
    ids: Vec<Id>,
    is_in: Vec<bool>,
    /// The nodes that the file marks as done, or that have receipts.
    done: HashSet<Id>,
    merged: MergeResult,
}

impl<'a> PlanMerger<'a> {
    fn new(
        plan: &'a ImportedPlan,
        before: &'a Topology,
        mut summary: ImportSummary,
    ) -> Result<Self> {
        let (source, dag) = (PlanSource::of(plan, before), Dag::new(before));
        let ids = names::assign(plan, &source, before, &mut summary.remarks)?;
        let mut is_in = Vec::new();
        for (task, id) in plan.tasks.iter().zip(&ids) {
            let is_unprovable = task.status == Status::Done
                && task.attributes.iter().all(|(attribute, _)| *attribute != Attribute::Verify)
                && before.settings.proof_is_required()
                && plan.format != ImportFormat::Topo;
            let left_out = (task.left_out)
                .or(before.tombstones.contains_key(id).then_some(REMOVED))
                .or(is_unprovable.then_some("finished, with no gate, where proof is required"))
                .filter(|_| dag.find(id.as_str()).is_none());
            left_out.inspect(|why| summary.remark(RemarkAction::Skipped, id.to_string(), why));
            is_in.push(left_out.is_none());
        }
        let done = plan.tasks.iter().zip(&ids).filter(|(task, _)| task.status == Status::Done);
        let proven =
            before.nodes.iter().filter(|node| node.receipt().is_some()).map(|node| &node.id);
        let done = done.map(|(_, id)| id).chain(proven).cloned().collect();
        let merged = MergeResult { summary, specs: Vec::new(), proven: Vec::new() };
        Ok(Self { plan, before, dag, source, ids, is_in, done, merged })
    }

    /// Each task's dependencies, and the ones among them that were inferred.
    fn deps(&mut self) -> Vec<(Vec<String>, Vec<String>)> {
        let mut deps = vec![(Vec::new(), Vec::new()); self.ids.len()];
        for &Edge { task, dep, basis } in &self.plan.edges {
            if self.is_in[dep] {
                let (from, to) = (self.ids[dep].clone(), self.ids[task].clone());
                let inferred = basis == Basis::Inferred;
                deps[task].0.push(from.to_string());
                deps[task].1.extend(inferred.then(|| from.to_string()));
                self.merged.summary.edges.extend(self.is_in[task].then_some(ImportedEdge {
                    from,
                    to,
                    inferred,
                }));
            } else if self.is_in[task] && !self.plan.tasks[dep].is_over() {
                let what = format!("{} → {}", self.ids[task], self.ids[dep]);
                self.merged.summary.remark(RemarkAction::Cut, what, REMOVED);
            }
        }
        deps
    }

    /// Builds the node that the file describes.
    fn wanted(&self, task: &PlanTask, id: &Id, deps: Vec<String>) -> Result<Node> {
        let mut node = Node::new(id.clone());
        (node.title, node.objective) = (task.title.clone(), task.objective.clone());
        (node.status, node.deps, node.files) = (task.status, deps, task.files.clone());
        if task.is_group {
            // A milestone's state is computed from its parts.
            node.kind = Kind::Milestone;
            node.status = Some(task.status).filter(|it| *it != Status::Done).unwrap_or_default();
        }
        for (attribute, value) in &task.attributes {
            node.set(*attribute, value)?;
        }
        if self.plan.format != ImportFormat::Topo || !task.notes.is_empty() {
            node.spec.get_or_insert(spec::default_path(id));
        }
        // `blocks` is the one list of ids that is not among the plan's edges.
        node.blocks.retain(|name| self.plan.find(name).is_none_or(|at| self.is_in[at]));
        Ok(node)
    }

    fn take(
        &mut self,
        at: usize,
        (deps, inferred): (Vec<String>, Vec<String>),
        topology: &mut Topology,
    ) -> Result<()> {
        let (task, id) = (&self.plan.tasks[at], self.ids[at].clone());
        let theirs = self.wanted(task, &id, deps)?;
        let text = spec_for(&theirs, task)?;
        let notes = text.as_deref().map(spec::notes_in);
        let record = fields::record(&theirs, notes, &self.source.name, &task.key);
        let record = ImportRecord { inferred, ..record };
        let (before, old) = (self.before, self.dag.find(id.as_str()));
        let last = old.and_then(|old| self.source.record(&before.nodes[old]));
        let stated_gate = theirs.verify.clone().filter(|_| self.plan.format != ImportFormat::Topo);
        let was = last.and_then(|last| last.fields.get(fields::NOTES)).cloned();
        let has_new_notes = was.as_ref() != record.fields.get(fields::NOTES);
        let proof_is_required = topology.settings.proof_is_required();

        let node: &Node = if let Some(old) = old {
            let node = &mut topology.nodes[old];
            self.update(node, &theirs, &last.cloned().unwrap_or_default(), &record)?;
            node.await_gate_if(proof_is_required);
            let is_changed = *node != before.nodes[old] || (was.is_some() && has_new_notes);
            // Importing an export of this same topology must leave it unchanged.
            if is_changed || last.is_some() || self.plan.format != ImportFormat::Topo {
                node.records.retain(|it| !matches!(it, Record::Imported(it) if self.source.as_checklist.as_ref() == Some(&it.source)));
                fields::put_record(node, record);
            }
            self.merged.summary.updated.extend(is_changed.then(|| id.clone()));
            self.merged.summary.unchanged += usize::from(!is_changed);
            node
        } else {
            let (mut node, MergeResult { summary, proven, .. }) = (theirs, &mut self.merged);
            node.records.clone_from(&task.records);
            if node.await_gate_if(proof_is_required) {
                summary.remark(
                    RemarkAction::Held,
                    id.to_string(),
                    "proof is required, and it has no gate",
                );
            }
            if node.status == Status::Done && node.receipt().is_some() {
                proven.push(topology.nodes.len());
            }
            fields::put_record(&mut node, record);
            summary.added.push(id.clone());
            topology.nodes.push(node);
            &topology.nodes[topology.nodes.len() - 1]
        };
        let gate = stated_gate.filter(|gate| node.verify.as_ref() == Some(gate));
        self.merged
            .summary
            .gates
            .extend(gate.map(|verify| ImportedGate { id: id.clone(), verify }));
        let spec = text.and(spec_for(node, task)?).map(|text| PendingSpec { id, text, was });
        self.merged.specs.extend(spec);
        Ok(())
    }

    fn update(
        &mut self,
        node: &mut Node,
        theirs: &Node,
        last: &ImportRecord,
        now: &ImportRecord,
    ) -> Result<()> {
        let (id, title, summary) = (node.id.clone(), node.title.clone(), &mut self.merged.summary);
        if node.awaits_gate() {
            node.release();
        }
        for field in fields::update(node, theirs, last, now)? {
            summary.remark(RemarkAction::Kept, format!("the {field} of {id}"), EDITED);
        }
        if node.title != title && node.verify.is_some() && theirs.verify.is_none() {
            let why = "its title has changed in the file, so check that it is the same task";
            summary.remark(RemarkAction::Kept, format!("the gate of {id}"), why);
        }

        // A proven node keeps its files and its edges to finished work. Such edges block nothing,
        // and the imported files are only a guess, so a change would only make the receipt stale.
        let is_proven = node.receipt().is_some() && self.plan.format != ImportFormat::Topo;
        let last_deps = Vec::from_iter(
            self.dag.find_all(&last.deps).map(|at| self.before.nodes[at].id.to_string()),
        );
        let is_settled = |dep: &String| is_proven && self.done.contains(dep.as_str());
        fields::merge_list(&mut node.deps, &last_deps, &now.deps, is_settled);
        fields::merge_list(&mut node.files, &last.files, &now.files, |_| is_proven);
        if is_proven && last.files != now.files {
            summary.remark(
                RemarkAction::Kept,
                format!("the files of {id}"),
                "it was proven with these",
            );
        }
        Ok(())
    }

    /// Reports the nodes whose tasks have left the file. They stay in the graph, with their proof.
    fn note_removed(&mut self, topology: &mut Topology) -> Result<()> {
        let ids = HashSet::<&Id>::from_iter(&self.ids);
        let mut removed = self.source.nodes(self.plan, self.before);
        removed.retain(|(_, node, _)| !ids.contains(&node.id));
        let gone: HashSet<_> = removed.iter().map(|(at, ..)| *at).collect();
        let staying = topology.nodes.iter().enumerate().filter(|(at, _)| !gone.contains(at));
        let needed: HashSet<_> =
            staying.flat_map(|(_, node)| self.dag.find_all(&node.deps)).collect();
        for (at, node, record) in removed {
            self.merged.summary.removed.push(node.id.clone());
            self.merged.summary.remark(
                RemarkAction::Kept,
                node.id.to_string(),
                "no longer in the file",
            );
            // A tracker drops old issues from its file. A plan drops the work that is not wanted.
            if self.plan.format.numbers_by_position() {
                let status = if needed.contains(&at) { Status::Blocked } else { Status::Killed };
                fields::mark_removed(&mut topology.nodes[at], record.clone(), status)?;
            }
        }
        Ok(())
    }

    /// Adds hyperedges and criteria, which only a `topo` export has. Existing ids are unchanged.
    fn merge_hyperedges_and_criteria(&mut self, topology: &mut Topology) {
        let (Self { plan, before, is_in, .. }, summary) = (&*self, &mut Vec::new());
        let hyperedges: HashMap<_, _> = before.hyperedges.iter().map(|it| (&it.id, it)).collect();
        for hyperedge in &plan.hyperedges {
            let mut hyperedge = hyperedge.clone();
            for (_, ids) in hyperedge.lists_mut() {
                ids.retain(|name| plan.find(name).is_none_or(|at| is_in[at]));
            }
            match hyperedges.get(&hyperedge.id) {
                Some(&ours) if *ours == hyperedge || before.hyperedges.contains(&hyperedge) => {}
                Some(_) => summary.push(format!("the hyperedge {}", hyperedge.id)),
                None => topology.hyperedges.push(hyperedge),
            }
        }
        let criteria: HashMap<_, _> = before.criteria.iter().map(|it| (&it.id, it)).collect();
        for criterion in &plan.criteria {
            match criteria.get(&criterion.id) {
                Some(&ours) if ours == criterion => {}
                Some(_) => summary.push(format!("the criterion {}", criterion.id)),
                None => topology.criteria.push(criterion.clone()),
            }
        }
        for what in summary.drain(..) {
            self.merged.summary.remark(RemarkAction::Kept, what, EDITED);
        }
    }

    /// Removes new edges that form a cycle together with the topology's existing edges.
    fn cut_new_cycles(&mut self, topology: &mut Topology) {
        if self.before.nodes.is_empty() {
            return;
        }
        let mut settled = topology.clone();
        let mut new = Vec::new();
        for (at, node) in settled.nodes.iter_mut().enumerate() {
            let old = self.before.nodes.get(at).map_or(&[][..], |node| &node.deps);
            let old: HashSet<_> = old.iter().collect();
            new.extend(node.deps.extract_if(.., |dep| !old.contains(dep)).map(|dep| (at, dep)));
        }
        let dag = Dag::new(&settled);
        let firm = (0..dag.vertices()).flat_map(|at| dag.before(at).map(move |dep| (at, dep)));
        let loose: Vec<_> =
            new.iter().map(|(at, dep)| (*at, dag.find(dep).unwrap_or(*at))).collect();
        let closing = graph::closing_edges(dag.vertices(), &Vec::from_iter(firm), &loose);
        for ((at, dep), _) in new.into_iter().zip(closing).filter(|(_, closes)| *closes) {
            let node = &mut topology.nodes[at];
            node.deps.retain(|kept| *kept != dep);
            let why = "it would close a cycle with an edge that was added here";
            self.merged.summary.remark(RemarkAction::Cut, format!("{} → {dep}", node.id), why);
        }
    }
}

/// The spec text to write. `None` if the spec is not at the default path, and so is the author's.
fn spec_for(node: &Node, task: &PlanTask) -> Result<Option<String>> {
    match &task.spec {
        _ if node.spec != Some(spec::default_path(&node.id)) => Ok(None),
        Some(text) => Ok(Some(text.clone())),
        None => spec::render(node, &task.notes).map(Some),
    }
}
