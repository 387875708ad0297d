//! An author's edits: adding, changing and removing nodes, and changing settings.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::transaction::{Draft, UpdateKind, UpdateResult};
use super::{Batch, Error, NewNode, Result, Snapshot, Workspace, spec};
use crate::model::{
    Attribute, FORMAT_VERSION, Id, InvalidValue, Kind, Node, Record, Score, ScoreVerdict, Setting,
    State, Status, Topology, text,
};
use crate::policy::{self, budget};
use crate::proof::pins;

/// New values for some of a node's fields, as typed.
#[derive(Debug, Default)]
pub struct NodeChanges {
    pub title: Option<String>,
    pub objective: Option<String>,
    pub attributes: Vec<(Attribute, String)>,
}

#[derive(Debug, Default, Serialize)]
pub struct EditResult {
    pub changed: bool,
    /// Whether the file is free of errors. An edit may mend some and leave others.
    pub valid: bool,
    /// Live nodes that depend on one that was killed or removed.
    pub stranded: Vec<Id>,
    pub warnings: Vec<String>,
}

impl NodeChanges {
    pub fn is_empty(&self) -> bool {
        self.title.is_none() && self.objective.is_none() && self.attributes.is_empty()
    }

    pub fn apply(&self, node: &mut Node, topology: &Topology) -> Result<()> {
        let texts =
            self.attributes.iter().map(|(_, text)| text).chain(&self.title).chain(&self.objective);
        texts
            .into_iter()
            .try_for_each(|text| storable(text))
            .map_err(|invalid| Error::bad_value(format!("node \"{}\"", node.id), invalid))?;
        node.title = self.title.clone().unwrap_or(std::mem::take(&mut node.title));
        node.objective = self.objective.clone().unwrap_or(std::mem::take(&mut node.objective));
        for (attribute, text) in &self.attributes {
            node.set(*attribute, text).map_err(|invalid| {
                Error::bad_value(format!("node \"{}\", {attribute}", node.id), invalid)
            })?;
        }
        if self.sets_status() { check_status(node, topology) } else { Ok(()) }
    }

    pub(super) fn sets_status(&self) -> bool {
        self.attributes.iter().any(|(attribute, _)| *attribute == Attribute::Status)
    }
}

fn storable(text: &str) -> Result<(), InvalidValue> {
    if text.contains('\0') {
        Err(InvalidValue::new("HTML cannot hold a NUL character", "remove it"))
    } else {
        Ok(())
    }
}

/// An author may write only the statuses that are not computed.
fn check_status(node: &Node, topology: &Topology) -> Result<()> {
    let id = &node.id;
    let fix = match node.status {
        Status::Todo | Status::Blocked | Status::Killed => return Ok(()),
        Status::Done if node.is_human() => format!("it has a human gate: run `topo approve {id}`"),
        Status::Done if node.kind == Kind::Milestone => {
            "a milestone is done when its dependencies are".into()
        }
        Status::Done if topology.settings.proof_is_required() => {
            format!("proof is required here: run `topo verify {id}`")
        }
        Status::Done => return Ok(()),
        Status::Doing => format!("lease it with `topo next --agent NAME --nodes {id}`"),
        _ => "set killed, blocked or todo".into(),
    };
    Err(Error::refused(
        format!("the status {} is computed, and cannot be set on \"{id}\"", node.status),
        fix,
    ))
}

impl Batch {
    /// Whether the result is a valid graph is for the caller to check.
    pub fn append_to(&self, topology: &mut Topology) -> Result<()> {
        for (id, changes) in &self.criteria {
            changes.append_to(topology, Some(id))?;
        }
        let criteria = topology.criteria.iter().map(|criterion| &criterion.id);
        let mut ids: HashSet<_> =
            topology.nodes.iter().map(|node| &node.id).chain(criteria).cloned().collect();
        for new in &self.nodes {
            if !ids.insert(new.id.clone()) {
                return Err(Error::refused(
                    format!("duplicate node id: {}", new.id),
                    format!("choose another, or change it with `topo set {}`", new.id),
                ));
            }
            let node = new.make(topology)?;
            topology.nodes.push(node);
        }
        let mut ids: HashSet<_> =
            topology.hyperedges.iter().map(|hyperedge| &hyperedge.id).collect();
        if let Some(twin) = self.hyperedges.iter().find(|hyperedge| !ids.insert(&hyperedge.id)) {
            return Err(Error::refused(
                format!("duplicate hyperedge id: {}", twin.id),
                "choose another, or remove the first",
            ));
        }
        topology.hyperedges.extend_from_slice(&self.hyperedges);
        Ok(())
    }
}

impl NewNode {
    pub(super) fn make(&self, topology: &Topology) -> Result<Node> {
        let mut node = Node::new(self.id.clone());
        node.spec = Some(spec::default_path(&node.id));
        let veto =
            topology.tombstones.get(&node.id).and_then(|tombstone| tombstone.veto.as_deref());
        node.records.extend(
            veto.map(|grounds| Record::Score(Score::unrated(ScoreVerdict::Redirect, grounds))),
        );
        self.changes.apply(&mut node, topology).map(|()| node)
    }
}

impl Workspace {
    pub fn add(&self, batch: &Batch) -> Result<EditResult> {
        let saved = self.update(UpdateKind::Edit, |before, draft| {
            batch.append_to(&mut draft.topology)?;
            Ok(draft.topology.nodes[before.topology.nodes.len()..].to_vec())
        })?;

        let mut edited = EditResult::new(&saved, &saved.value);
        for (node, new) in saved.value.iter().zip(&batch.nodes) {
            // A spec named by the author is theirs to write, wherever it is.
            let is_ours = node.spec == Some(spec::default_path(&node.id));
            let has_notes = !new.notes.is_empty();
            if is_ours && !self.create_spec(node, &new.notes).map_err(graph_was_saved)? {
                edited.warnings.push(format!(
                    "{} was already there, and was left as it is",
                    spec::default_path(&node.id)
                ));
            } else if has_notes && !is_ours {
                edited.warnings.push(format!(
                    "\"{}\" names its own spec, so no prompt or acceptance was written",
                    node.id
                ));
            }
        }
        Ok(edited)
    }

    /// With `repin`, the node's protected files are accepted as they now are.
    pub fn set(&self, id: &str, changes: &NodeChanges, repin: bool) -> Result<EditResult> {
        let saved = self.update(UpdateKind::Edit, |before, draft| {
            let at = before.find(id)?;
            let (old, node) = (before.node(at), &mut draft.topology.nodes[at]);
            changes.apply(node, &before.topology)?;
            outdate_score(old, node);
            if old.awaits_gate() && node.has_gate() && !changes.sets_status() {
                node.release();
            }
            if changes.sets_status() {
                draft.leases.remove(id);
                let reopens = node.status == Status::Todo && !old.is_killed_or_blocked();
                if reopens || (node.status == Status::Done && !is_done(before, at)?) {
                    node.void_receipt();
                }
                if node.status == Status::Todo {
                    node.lift_hold();
                }
            }
            if repin {
                pins::unpin(node);
                pins::pin(node, &mut before.tree())?;
            }
            Ok((at, old.clone(), node.clone()))
        })?;

        let (at, old, new) = &saved.value;
        let mut edited = EditResult::new(&saved, [new]);
        if let Some(after) =
            saved.after.as_ref().filter(|_| changes.sets_status() && new.status == Status::Killed)
        {
            edited.stranded = live_below(after, &[*at]);
        }
        self.refresh_spec(old, new).map_err(graph_was_saved)?;
        Ok(edited)
    }

    /// Removes nodes and hyperedges. A node that others wait for is refused, unless `force`.
    pub fn remove(&self, ids: &[String], force: bool) -> Result<EditResult> {
        let saved = self.update(UpdateKind::Edit, |before, draft| {
            let named: HashSet<_> =
                before.topology.hyperedges.iter().map(|edge| &edge.id).collect();
            let is_hyperedge = |id: &String| before.dag.find(id).is_none() && named.contains(id);
            let (hyperedges, nodes): (Vec<_>, Vec<_>) = ids.iter().cloned().partition(is_hyperedge);
            let doomed = before.find_all(&nodes)?;
            let stranded = live_below(before, &doomed);
            if !stranded.is_empty() && !force {
                let (nodes, stranded) = (text::some(&nodes), text::some(&stranded));
                let fix = "remove those too, change their deps, \
                    or pass --force to let them go on without it";
                return Err(Error::refused(
                    format!("removing {nodes} would strand {stranded}"),
                    fix,
                ));
            }
            take_out(before, &doomed, draft);
            draft.topology.hyperedges.retain(|hyperedge| !hyperedges.contains(&hyperedge.id));
            Ok(stranded)
        })?;
        let edited = EditResult::new(&saved, []);
        Ok(EditResult { stranded: saved.value, ..edited })
    }

    /// Blank text unsets.
    pub fn configure(&self, setting: Setting, text: &str) -> Result<EditResult> {
        let subject = format!("th:{setting}");
        if setting == Setting::Version && text.trim() != FORMAT_VERSION.to_string() {
            return Err(Error::refused(
                format!("{subject} is the file's format, and this topo writes {FORMAT_VERSION}"),
                "leave it as it is",
            ));
        }
        if !text.trim().is_empty() {
            storable(text)
                .and_then(|()| setting.check(text))
                .map_err(|invalid| Error::bad_value(&subject, invalid))?;
        }
        let saved = self.update(UpdateKind::Edit, |_, draft| {
            draft.topology.settings.set(setting, text);
            match self
                .workdir(&draft.topology)
                .filter(|workdir| setting == Setting::Workdir && !workdir.is_dir())
            {
                Some(path) => Err(Error::refused(
                    format!("{} is not a folder", path.display()),
                    "th:workdir starts at the topology's folder",
                )),
                None => Ok(()),
            }
        })?;
        let mut edited = EditResult::new(&saved, []);
        edited
            .warnings
            .extend(policy::lint_setting(setting, text).map(|warning| warning.to_string()));
        Ok(edited)
    }
}

impl EditResult {
    pub(super) fn new<'a, T>(
        saved: &UpdateResult<T>,
        touched: impl IntoIterator<Item = &'a Node>,
    ) -> Self {
        let touched: Vec<_> = touched.into_iter().collect();
        let unknown = saved.after.iter().flat_map(|after| {
            policy::lint_satisfies(&after.topology, touched.iter().copied().enumerate())
        });
        let warnings = touched.iter().flat_map(|node| policy::lint_node(0, node)).chain(unknown);
        Self {
            changed: saved.changed,
            valid: saved.after.is_some(),
            stranded: Vec::new(),
            warnings: warnings.map(|warning| warning.to_string()).collect(),
        }
    }
}

/// A score was of the node as it was then defined.
pub(super) fn outdate_score(old: &Node, node: &mut Node) {
    if !node.is_defined_as(old)
        && node.score().is_some()
        && node.veto().is_none()
        && node.receipt().is_none()
    {
        node.records
            .push(Record::Score(Score::unrated(ScoreVerdict::Outdated, "the node was redefined")));
    }
}

pub(super) fn graph_was_saved(error: Error) -> Error {
    Error {
        fix: "the graph was saved; only this spec was not, so write it by hand".into(),
        ..error
    }
}

fn is_done(snapshot: &Snapshot, at: usize) -> Result<bool> {
    // A file that is being mended may have a cycle, and then has no keys.
    Ok(snapshot.node(at).receipt().is_some()
        && snapshot.dag.cycle().is_none()
        && snapshot.assess(&mut snapshot.keys())?[at].state == State::Done)
}

/// The live nodes that depend on `nodes`, however indirectly.
fn live_below(snapshot: &Snapshot, nodes: &[usize]) -> Vec<Id> {
    let mut below = snapshot.dag.downstream(nodes.iter().copied());
    nodes.iter().for_each(|&at| below[at] = false);
    let live = snapshot
        .topology
        .nodes
        .iter()
        .zip(below)
        .filter(|(node, below)| *below && node.status != Status::Killed);
    live.map(|(node, _)| node.id.clone()).collect()
}

/// Removes nodes, and leaves their tombstones.
pub(super) fn take_out(before: &Snapshot, doomed: &[usize], draft: &mut Draft) {
    bridge(before, doomed, draft);
    let nodes = || doomed.iter().map(|&at| before.node(at));
    let tombstones =
        nodes().map(|node| (node.id.clone(), budget::tombstone(&before.topology, node)));
    draft.topology.tombstones.extend(tombstones);
    cut_out(draft, &nodes().map(|node| node.id.as_str()).collect());
}

/// Makes whatever waited for the `doomed` nodes wait for what those waited for.
fn bridge(before: &Snapshot, doomed: &[usize], draft: &mut Draft) {
    let doomed: HashSet<_> = doomed.iter().copied().collect();
    let dependents: BTreeSet<_> = doomed.iter().flat_map(|&at| before.dag.dependents(at)).collect();
    for dependent in dependents.into_iter().filter(|at| !doomed.contains(at)) {
        let direct = before.dag.deps(dependent);
        let mut through: Vec<_> =
            direct.iter().copied().filter(|dep| doomed.contains(dep)).collect();
        let mut seen: HashSet<_> = direct.into_iter().collect();
        while let Some(gone) = through.pop() {
            for dep in before.dag.deps(gone).into_iter().filter(|&dep| seen.insert(dep)) {
                match doomed.contains(&dep) {
                    true => through.push(dep),
                    false => {
                        draft.topology.nodes[dependent].deps.push(before.node(dep).id.to_string())
                    }
                }
            }
        }
    }
}

/// Takes out the nodes, and every mention of them.
fn cut_out(draft: &mut Draft, ids: &HashSet<&str>) {
    let topology = &mut draft.topology;
    topology.nodes.retain(|node| !ids.contains(node.id.as_str()));
    let of_nodes = topology.nodes.iter_mut().flat_map(|node| [&mut node.deps, &mut node.blocks]);
    let of_hyperedges = topology
        .hyperedges
        .iter_mut()
        .flat_map(|hyperedge| hyperedge.lists_mut().map(|(_, list)| list));
    of_nodes.chain(of_hyperedges).for_each(|list| list.retain(|id| !ids.contains(id.as_str())));
}
