//! Replacing a node with a subgraph that owes the rest of the graph exactly what the node did.

use std::fs::File;
use std::io::Write;

use serde::Serialize;

use super::scores::brief_reason;
use super::transaction::Draft;
use super::verify::{check_live, gated};
use super::{Batch, Error, Result, Snapshot, SpecNotes, Workspace, now, spec};
use crate::model::{
    Attribute, Code, Id, Kind, Node, Observation, Origin, OriginKind, Outcome, Pattern, Record,
    RepairRecord, Risk, State, Status, list, text,
};
use crate::policy;
use crate::policy::budget::{self, Budget};
use crate::proof::gate_digest;

/// With the budget of repairs, this bounds how far one node can grow.
pub const MOST_NEW_NODES: usize = 8;

/// What the last node may not change, since it is what the node's proof means or what bounds it.
const FIXED: [Attribute; 10] = {
    use Attribute::*;
    [Verify, Gate, Preflight, Kind, Once, MaxAttempts, Effort, Risk, Satisfies, Spec]
};
/// What a new node takes from the old one, unless it has its own.
const INHERITED: [Attribute; 8] = {
    use Attribute::*;
    [Track, Priority, Timeout, Executor, Model, CodexModel, Effort, Satisfies]
};

pub struct Replacement {
    /// The new nodes, and any changes to the one that keeps the id.
    pub batch: Batch,
    pub reason: String,
}

#[derive(Serialize)]
pub struct RepairResult {
    pub id: Id,
    pub added: Vec<Id>,
    pub repairs: Budget,
}

impl Replacement {
    /// What `topo add` takes, with an optional `reason` beside the `nodes`.
    pub fn from_value(mut value: serde_json::Value) -> Result<Self> {
        let whole = value.as_object_mut().filter(|whole| !whole.contains_key("id"));
        let reason = whole.and_then(|whole| whole.remove("reason"));
        let reason =
            reason.as_ref().and_then(|reason| reason.as_str()).unwrap_or_default().to_owned();
        Ok(Self { batch: Batch::from_value(value)?, reason })
    }
}

impl Snapshot {
    /// The node, provided that it can be repaired.
    pub fn repairable(&self, id: &str) -> Result<usize> {
        gated(self, &[id.to_owned()])?;
        let at = self.find(id)?;
        check_live(self.node(at))?;
        let repairs = Budget::of_repairs(&self.topology, self.node(at));
        match self.assess(&mut self.keys())?[at].state {
            state @ (State::Done | State::Doing | State::Stale) => Err(Error::refused(
                format!("node \"{id}\" is {state}, and needs no repair"),
                format!("topo show {id}"),
            )),
            _ if repairs.is_spent() => Err(Error::refused(
                format!(
                    "node \"{id}\" has no repairs left: {repairs} are spent in the scope of {}",
                    budget::scope_of(&self.topology, self.node(at))
                ),
                "it needs a person: change the work, kill the node, or raise th:max-repairs",
            )),
            _ => Ok(at),
        }
    }
}

impl Workspace {
    /// Whether [`Self::repair`] would take it. Nothing is written.
    pub fn try_repair(&self, id: &str, replacement: &Replacement) -> Result<()> {
        let before = self.load_quietly()?;
        let mut draft = Draft::of(&before);
        replace(&before, &mut draft, id, replacement, None)?;
        self.settle(draft).map(drop)
    }

    pub fn repair(
        &self,
        id: &str,
        replacement: &Replacement,
        agent: Option<&str>,
    ) -> Result<RepairResult> {
        let ((old, added), after) = self.record(|before, draft| {
            Ok((
                before.node(before.find(id)?).clone(),
                replace(before, draft, id, replacement, agent)?,
            ))
        })?;
        let last = after.node(after.find(id)?);
        let specs = replacement.batch.nodes.iter().try_for_each(|new| match new.id == last.id {
            true => self.refresh_spec(&old, last).and_then(|()| self.add_to_spec(last, &new.notes)),
            false => {
                self.create_spec(after.node(after.find(new.id.as_str())?), &new.notes).map(drop)
            }
        });
        let _ = specs.inspect_err(|error| (self.tell)(&error.message));
        Ok(RepairResult {
            id: last.id.clone(),
            added,
            repairs: Budget::of_repairs(&after.topology, last),
        })
    }

    /// The old spec is what was asked for, so a repair only adds to it.
    fn add_to_spec(&self, node: &Node, SpecNotes { prompt, acceptance }: &SpecNotes) -> Result<()> {
        let path = self.folder().join(spec::default_path(&node.id));
        let is_ours = node.spec == Some(spec::default_path(&node.id))
            && path.symlink_metadata().is_ok_and(|found| found.is_file());
        if !is_ours || (prompt.is_empty() && acceptance.is_empty()) {
            return Ok(());
        }
        let items: String =
            acceptance.iter().map(|item| format!("- [ ] {}\n", text::one_line(item))).collect();
        let section =
            format!("\n## After its repair\n\n{}\n", format!("{prompt}\n\n{items}").trim());
        let appended = File::options()
            .append(true)
            .open(&path)
            .and_then(|mut file| file.write_all(section.as_bytes()));
        appended.map_err(|error| Error::unwritable(&path, &error))
    }
}

fn replace(
    before: &Snapshot,
    draft: &mut Draft,
    id: &str,
    replacement: &Replacement,
    agent: Option<&str>,
) -> Result<Vec<Id>> {
    let at = before.repairable(id)?;
    let (old, batch) = (before.node(at), &replacement.batch);
    let (mut last, mut steps) = (old.clone(), Vec::new());
    for new in &batch.nodes {
        match new.id == old.id {
            true => new.changes.apply(&mut last, &before.topology)?,
            false => steps.push(new.make(&before.topology)?),
        }
    }
    let mut problems = RepairRules { before, at }.check(&last, &steps);
    problems.extend(
        (!batch.criteria.is_empty())
            .then(|| "it has criteria, which are the owner's to write".into()),
    );
    problems.extend((!batch.hyperedges.is_empty()).then(|| "it has hyperedges; use deps".into()));
    if steps.is_empty() && last == *old && batch.nodes.iter().all(|new| new.notes.prompt.is_empty())
    {
        problems.push("it changes nothing".into());
    }
    if !problems.is_empty() {
        return Err(Error::refused(
            format!("the repair of \"{id}\" is refused: {}", text::some_joined(problems, "; ")),
            "a repair keeps the node's dependencies, gate, outputs and protected files, and adds steps before it",
        ));
    }

    // What replaces a vetoed plan is rated in its turn, or any change at all would get round a veto.
    last.risk = old.veto().map_or(old.risk, |_| Some(Risk::High));
    let added: Vec<_> = steps.iter().map(|step| step.id.clone()).collect();
    let is_new = |dep: &String| added.iter().any(|id| id.as_str() == dep);
    let upstream = before.ids(before.dag.deps(at));
    let allowed = Budget::of_attempts(&before.topology, old).allowed;
    for step in &mut steps {
        if !step.deps.iter().any(is_new) {
            step.deps = upstream.iter().map(Id::to_string).collect();
        }
        for attribute in INHERITED
            .into_iter()
            .filter(|&attribute| step.get(attribute).is_none())
            .collect::<Vec<_>>()
        {
            step.set(attribute, &old.get(attribute).unwrap_or_default())?;
        }
        step.protect.extend(
            old.protect
                .iter()
                .filter(|path| !step.protect.contains(path))
                .cloned()
                .collect::<Vec<_>>(),
        );
        step.risk = step.risk.max(last.risk);
        step.max_attempts =
            step.max_attempts.or(old.max_attempts).map(|own| own.min(allowed.unwrap_or(own)));
        let scope = Some(budget::scope_of(&before.topology, old).clone());
        step.records.push(Record::Origin(Origin {
            how: OriginKind::Repair,
            of: Some(old.id.clone()),
            scope,
        }));
    }

    let is_awaited =
        |id: &Id| steps.iter().flat_map(|step| &step.deps).any(|dep| dep == id.as_str());
    let sinks = added.iter().filter(|id| !is_awaited(id)).map(Id::to_string);
    last.deps = list::ids(&list::write(
        &old.deps.iter().cloned().chain(last.deps).chain(sinks).collect::<Vec<_>>(),
    ))?;
    last.blocks.clone_from(&old.blocks);
    // If the steps turn out to do it all, its gate will be green before its turn. It is no hollow gate.
    if old.attempts().any(|attempt| {
        matches!(Outcome::from_word(&attempt.outcome), Some(Outcome::Failed | Outcome::FalseClaim))
    }) && old.failure().is_some()
    {
        last.record_observation(Observation::Red, &gate_digest(old));
    }
    last.forget_failure();
    last.lift_hold();
    last.status = Status::Todo;
    let (reason, agent) = (brief_reason(&replacement.reason), agent.map(String::from));
    last.records.push(Record::Repair(RepairRecord {
        added: added.clone(),
        reason,
        agent,
        at: Some(now()),
    }));

    draft.topology.nodes[at] = last;
    draft.topology.nodes.extend(steps);
    Ok(added)
}

/// What the rest of the graph counts on the node at `at` for.
struct RepairRules<'a> {
    before: &'a Snapshot,
    at: usize,
}

impl RepairRules<'_> {
    /// Every way in which the subgraph would not do.
    fn check(&self, last: &Node, steps: &[Node]) -> Vec<String> {
        let (old, mut problems) = (self.before.node(self.at), Vec::new());
        for attribute in
            FIXED.into_iter().filter(|&attribute| last.get(attribute) != old.get(attribute))
        {
            problems.push(match attribute {
                Attribute::Verify | Attribute::Gate | Attribute::Preflight => {
                    format!("it changes the gate ({attribute})")
                }
                _ => format!("it changes the node's {attribute}"),
            });
        }
        let written: Vec<_> =
            steps.iter().chain([last]).flat_map(|node| node.files.clone()).collect();
        for (noun, was, is) in [
            ("protected path", &old.protect, &last.protect),
            ("artifact", &old.artifacts, &last.artifacts),
            ("input", &old.inputs, &last.inputs),
            ("file", &old.files, &written),
        ] {
            problems.extend(
                was.iter()
                    .filter(|path| !is_within(path, is))
                    .map(|path| format!("it drops the {noun} {path}")),
            );
        }
        if steps.len() > MOST_NEW_NODES {
            problems.push(format!("it adds {} nodes, and may add {MOST_NEW_NODES}", steps.len()));
        }
        for (nth, step) in steps.iter().enumerate() {
            let id = &step.id;
            let is_taken = self.before.dag.find(id.as_str()).is_some()
                || self.before.topology.tombstones.contains_key(id);
            if is_taken || steps[..nth].iter().any(|earlier| earlier.id == *id) {
                problems.push(format!("the id {id} is taken"));
            }
            let lints = policy::lint_node(0, step)
                .into_iter()
                .filter(|warning| warning.code == Code::CannotFail);
            problems.extend(lints.map(|warning| warning.message));
            problems.extend(
                step.get(Attribute::Effort).map(|_| format!("{id} has an effort of its own")),
            );
            problems.extend(
                (step.command().is_none() && step.kind != Kind::Milestone)
                    .then(|| format!("{id} has no gate")),
            );
        }
        steps.iter().chain([last]).for_each(|node| problems.extend(self.check_node(node, steps)));
        problems
    }

    fn check_node(&self, node: &Node, steps: &[Node]) -> Vec<String> {
        let (Self { before, at }, id) = (self, &node.id);
        let (old, mut problems) = (before.node(*at), Vec::new());
        let is_among = |name: &String, nodes: Vec<usize>| {
            before.dag.find(name).is_some_and(|at| nodes.contains(&at))
        };
        for dep in node.deps.iter().filter(|dep| steps.iter().all(|step| step.id.as_str() != *dep))
        {
            if dep == old.id.as_str() {
                problems.push(format!("{id} depends on {dep}, which has to come last"));
            } else if !is_among(dep, before.dag.deps(*at)) {
                problems.push(format!(
                    "it changes the interface: {id} depends on {dep}, and {} does not",
                    old.id
                ));
            }
        }
        let outside = node
            .blocks
            .iter()
            .filter(|name| *id != old.id || !is_among(name, before.dag.dependents(*at)));
        problems
            .extend(outside.map(|name| format!("it changes the interface: {id} blocks {name}")));
        problems.extend(
            (node.is_killed_or_blocked() || node.status == Status::Done)
                .then(|| format!("it makes {id} {}", node.status)),
        );

        // To name a protected path in `files` is to be allowed to change it.
        let guarded: Vec<_> = before
            .topology
            .nodes
            .iter()
            .filter(|other| other.id != old.id)
            .flat_map(|other| &other.protect)
            .collect();
        for path in &node.files {
            // A file that the gate names, and that the node could not write, is as good as protected.
            let in_gate = !path.is_glob()
                && old.command().is_some_and(|gate| {
                    gate.split([' ', '\'', '"'])
                        .any(|word| word.trim_start_matches("./") == path.path())
                });
            if in_gate
                && !is_within(path, &old.files)
                && !old.files.is_empty()
                && !is_within(path, &old.artifacts)
                && before.workdir().is_ok_and(|workdir| workdir.join(path.path()).is_file())
            {
                problems.push(format!("{id} would write {path}, which the gate relies on"));
            }
            let is_anothers =
                !is_within(path, &old.files) && guarded.iter().any(|guard| guard.overlaps(path));
            if is_anothers || (is_within(path, &old.protect) && !old.files.contains(path)) {
                problems.push(format!("{id} would write {path}, which is protected"));
            }
        }
        problems
    }
}

/// Whether one of `outer` holds everything that `path` can.
fn is_within(path: &Pattern, outer: &[Pattern]) -> bool {
    outer.iter().any(|outer| {
        outer.path() == path.path()
            || ((!path.is_glob() || !outer.is_glob()) && outer.covers(path.base()))
    })
}
