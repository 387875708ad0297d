//! Laying a plan over a topology.

use std::collections::{HashMap, HashSet};

use super::plan::{Plan, Task};
use super::summary::{Action, Summary};
use super::{Format, fields, names};
use crate::graph::{self, Dag};
use crate::model::{Id, Node, Record, Setting, Status, Topology, text};
use crate::workspace::{Error, Result, Workspace, spec};

const EDITED: &str = "changed here, and the file says otherwise";

pub struct Merged {
    pub summary: Summary,
    pub specs: Vec<Spec>,
    /// The new nodes that came as done, with receipts.
    pub proven: Vec<usize>,
}

/// A spec to write, or whose notes have changed.
pub struct Spec {
    id: Id,
    text: String,
    /// The digest of the notes that the last import wrote.
    was: Option<String>,
}

impl Spec {
    pub fn write(self, workspace: &Workspace, summary: &mut Summary) -> Result<()> {
        let is_unedited = |notes: &str| self.was == Some(fields::digest(notes));
        if !workspace.put_notes(&self.id, &self.text, is_unedited)? {
            summary.remark(Action::Kept, format!("the spec of {}", self.id), EDITED);
        }
        Ok(())
    }
}

pub fn merge(plan: &Plan, topology: &mut Topology) -> Result<Merged> {
    let (added, updated, remarks) = (Vec::new(), Vec::new(), plan.remarks.clone());
    let mut summary = Summary { format: plan.format, added, updated, unchanged: 0, remarks };
    let is_gateless = plan.format != Format::Topo || !plan.settings.proof_is_required();
    if is_gateless && topology.nodes.is_empty() && topology.settings.proof_is_required() {
        topology.settings.set(Setting::Proof, "optional");
        let why =
            "the graph was empty, and these tasks have no gates; `topo adopt` requires it again";
        summary.remark(Action::Inferred, "th:proof optional", why);
    }
    let before = topology.clone();
    let mut merger = Merger::new(plan, &before, summary)?;
    for (at, deps) in merger.deps().into_iter().enumerate() {
        if merger.is_in[at] {
            merger.take(at, deps, topology)?;
        }
    }
    merger.take_the_rest(topology);
    merger.cut_new_cycles(topology);

    let Merger { mut merged, ids, .. } = merger;
    let (source, ids) = (plan.source(), HashSet::<&Id>::from_iter(&ids));
    for node in before.nodes.iter().filter(|node| !ids.contains(&node.id)) {
        if node.imported().is_some_and(|record| record.source == source) {
            merged.summary.remark(Action::Kept, node.id.to_string(), "no longer in the file");
        }
    }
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

struct Merger<'a> {
    plan: &'a Plan,
    before: &'a Topology,
    /// Of `before`.
    dag: Dag,
    /// These two are in step with the plan's tasks.
    ids: Vec<Id>,
    is_in: Vec<bool>,
    /// The ids of the tasks that the file calls done.
    done: HashSet<Id>,
    merged: Merged,
}

impl<'a> Merger<'a> {
    fn new(plan: &'a Plan, before: &'a Topology, mut summary: Summary) -> Result<Self> {
        let (ids, dag) = (names::assign(plan, before, &mut summary.remarks)?, Dag::new(before));
        let mut is_in = Vec::new();
        for (task, id) in plan.tasks.iter().zip(&ids) {
            let is_unprovable = task.status == Status::Done
                && before.settings.proof_is_required()
                && plan.format != Format::Topo;
            let left_out = (task.left_out)
                .or(before.tombstones.contains_key(id).then_some("removed from the graph"))
                .or(is_unprovable.then_some("finished, with no gate, where proof is required"))
                .filter(|_| dag.find(id.as_str()).is_none());
            left_out.inspect(|why| summary.remark(Action::Skipped, id.to_string(), why));
            is_in.push(left_out.is_none());
        }
        let done = plan.tasks.iter().zip(&ids).filter(|(task, _)| task.status == Status::Done);
        let done = done.map(|(_, id)| id.clone()).collect();
        let merged = Merged { summary, specs: Vec::new(), proven: Vec::new() };
        Ok(Self { plan, before, dag, ids, is_in, done, merged })
    }

    fn deps(&self) -> Vec<Vec<String>> {
        let mut deps = vec![Vec::new(); self.ids.len()];
        for edge in self.plan.edges.iter().filter(|edge| self.is_in[edge.dep]) {
            deps[edge.task].push(self.ids[edge.dep].to_string());
        }
        deps
    }

    /// The node that the file asks for, and its spec.
    fn wanted(&self, task: &Task, id: &Id, deps: Vec<String>) -> Result<(Node, Option<String>)> {
        let mut node = Node::new(id.clone());
        (node.title, node.objective) = (task.title.clone(), task.objective.clone());
        (node.status, node.deps, node.files) = (task.status, deps, task.files.clone());
        for (attribute, value) in &task.attributes {
            node.set(*attribute, value)?;
        }
        if self.plan.format != Format::Topo || !task.notes.is_empty() {
            node.spec.get_or_insert(spec::default_path(id));
        }
        // `blocks` is the one list of ids that is not among the plan's edges.
        node.blocks.retain(|name| self.plan.find(name).is_none_or(|at| self.is_in[at]));
        let text = match &task.spec {
            _ if node.spec != Some(spec::default_path(id)) => None,
            Some(text) => Some(text.clone()),
            None => Some(spec::render(&node, &task.notes)?),
        };
        Ok((node, text))
    }

    fn take(&mut self, at: usize, deps: Vec<String>, topology: &mut Topology) -> Result<()> {
        let (task, id) = (&self.plan.tasks[at], self.ids[at].clone());
        let (theirs, text) = self.wanted(task, &id, deps)?;
        let notes = text.as_deref().map(spec::notes_in);
        let record = fields::record(&theirs, notes, &self.plan.source(), &task.key);
        let old = self.dag.find(id.as_str());
        let last = old.and_then(|old| self.before.nodes[old].imported());
        let was = last.and_then(|last| last.fields.get(fields::NOTES)).cloned();
        let has_new_notes = was.as_ref() != record.fields.get(fields::NOTES);
        let Merged { summary, specs, proven } = &mut self.merged;
        let proof_is_required = topology.settings.proof_is_required();

        let node = match old {
            Some(old) => {
                let node = &mut topology.nodes[old];
                // An export of this very topology says nothing of the plan that a node came from.
                let is_ours = last.is_none_or(|last| last.source == record.source);
                let foreign = last.filter(|_| !is_ours).cloned();
                node.records.retain(|it| is_ours || !matches!(it, Record::Imported(_)));
                if node.awaits_gate() {
                    node.release();
                }
                let kept = fields::update(node, &theirs, &record, |dep| self.done.contains(dep))?;
                for field in kept {
                    summary.remark(Action::Kept, format!("the {field} of {id}"), EDITED);
                }
                node.await_gate_if(proof_is_required);
                let before = &self.before.nodes[old];
                node.records.clone_from(&before.records);
                let is_changed = node != before || (was.is_some() && has_new_notes);
                if foreign.is_none()
                    && (is_changed || last.is_some() || self.plan.format != Format::Topo)
                {
                    fields::put_record(node, record);
                }
                if is_changed {
                    summary.updated.push(id.clone())
                } else {
                    summary.unchanged += 1
                }
                node
            }
            None => {
                let mut node = theirs;
                node.records.clone_from(&task.records);
                if node.await_gate_if(proof_is_required) {
                    summary.remark(
                        Action::Held,
                        id.to_string(),
                        "proof is required, and it has no gate",
                    );
                }
                if node.status == Status::Done && node.receipt().is_some() {
                    proven.push(topology.nodes.len());
                }
                fields::put_record(&mut node, record);
                summary.added.push(id.clone());
                topology.nodes.push_mut(node)
            }
        };
        let is_due = has_new_notes && node.spec == Some(spec::default_path(&id));
        specs.extend(text.filter(|_| is_due).map(|text| Spec { id, text, was }));
        Ok(())
    }

    /// Only an export has hyperedges and criteria. One whose id is here already is left alone.
    fn take_the_rest(&mut self, topology: &mut Topology) {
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
            self.merged.summary.remark(Action::Kept, what, EDITED);
        }
    }

    /// The plan has no cycle, and nor had the topology, but an edge from each can make one.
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
            self.merged.summary.remark(Action::Cut, format!("{} → {dep}", node.id), why);
        }
    }
}
