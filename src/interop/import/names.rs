//! Assigns each of a plan's tasks its id in the topology.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::matching::{self, NewTask, OldTask};
use super::plan::ImportedPlan;
use super::summary::{ImportRemark, RemarkAction};
use super::task::PlanTask;
use super::{ImportFormat, fields};
use crate::edit::imported::digest;
use crate::model::{Id, ImportRecord, InvalidValue, Node, Tombstone, Topology};
use crate::workspace::Result;

const MAX_CHARS: usize = 60;

/// The names that identify a plan in import records.
pub struct PlanSource {
    pub name: String,
    /// The name of the checklist that this plan was once imported as.
    pub as_checklist: Option<String>,
}

impl PlanSource {
    /// If the plan's own name is new but most of its tasks match an earlier plan, its heading or
    /// branch was renamed, so the earlier name is used.
    pub fn of(plan: &ImportedPlan, topology: &Topology) -> Self {
        let name = format!("{} {}", plan.format, plan.name).trim_end().to_owned();
        let records =
            || topology.nodes.iter().flat_map(|node| node.imports().map(move |it| (node, it)));
        // Task Master tags are often copies of each other, so they never count as renamed.
        if plan.format == ImportFormat::TaskMaster || records().any(|(_, it)| it.source == name) {
            return Self { name, as_checklist: None };
        }
        let most_alike = |format: ImportFormat, is_alike: &dyn Fn(&Node, &ImportRecord) -> bool| {
            let mut counts = BTreeMap::new();
            for (node, record) in records().filter(|(_, it)| it.source.starts_with(format.as_str()))
            {
                *counts.entry(&record.source).or_insert(0) += usize::from(is_alike(node, record));
            }
            let alike = counts.into_iter().find(|(_, count)| count * 2 > plan.tasks.len());
            alike.map(|(source, _)| source.clone())
        };
        let titles: HashSet<_> = plan.tasks.iter().map(|task| digest(&task.title)).collect();
        let renamed = most_alike(plan.format, &|node, record| match plan.find(key(node, record)) {
            _ if plan.is_named_by_path => false,
            _ if plan.format.numbers_by_position() => titles.contains(record.title_digest()),
            task => task.is_some_and(|at| digest(&plan.tasks[at].title) == record.title_digest()),
        });
        let items: HashSet<_> =
            plan.tasks.iter().filter_map(|it| it.checklist_key.as_deref()).collect();
        let as_checklist =
            most_alike(ImportFormat::Checklist, &|node, it| items.contains(key(node, it)));
        Self { name: renamed.unwrap_or(name), as_checklist }
    }

    /// The node's record of the last import of this plan.
    pub fn record<'a>(&self, node: &'a Node) -> Option<&'a ImportRecord> {
        node.imports()
            .find(|it| it.source == self.name || self.as_checklist.as_ref() == Some(&it.source))
    }

    /// The nodes that came from the part of the plan that was read, with their records.
    pub fn nodes<'a>(
        &self,
        plan: &ImportedPlan,
        topology: &'a Topology,
    ) -> Vec<(usize, &'a Node, &'a ImportRecord)> {
        let nodes = topology.nodes.iter().enumerate();
        let imported = nodes.filter_map(|(at, node)| Some((at, node, self.record(node)?)));
        let is_in_part = |key: String| plan.part.as_ref().is_none_or(|part| key.starts_with(part));
        imported
            .filter(|(_, node, record)| is_in_part(format!("{}\n", key(node, record))))
            .collect()
    }
}

fn key<'a>(node: &'a Node, record: &'a ImportRecord) -> &'a str {
    record.key.as_deref().unwrap_or(node.id.as_str())
}

/// The id that each task got in an earlier import, even if its node has since been removed.
fn earlier_ids<'a>(
    plan: &ImportedPlan,
    source: &PlanSource,
    topology: &'a Topology,
) -> Vec<Option<&'a Id>> {
    let nodes = source.nodes(plan, topology);
    if !plan.format.numbers_by_position() || source.as_checklist.is_some() {
        let mut ids: HashMap<_, _> =
            nodes.iter().map(|(_, node, it)| (key(node, it), &node.id)).collect();
        let tasks = plan.tasks.iter();
        return tasks
            .map(|task| ids.remove(&**task.checklist_key.as_ref().unwrap_or(&task.key)))
            .collect();
    }
    let old = Vec::from_iter(nodes.iter().map(|&(_, node, record)| OldTask {
        number: key(node, record),
        digest: record.title_digest(),
        title: &node.title,
        own_state: fields::own_state(node, record),
        was_removed: fields::was_removed(record),
    }));
    let mut removed: HashMap<_, Vec<_>> = HashMap::new();
    for (id, tombstone) in &topology.tombstones {
        tombstone.task.iter().for_each(|task| removed.entry(task).or_default().push(id));
    }
    let new = Vec::from_iter(plan.tasks.iter().map(|task| {
        let digest = if task.title.is_empty() { String::new() } else { digest(&task.title) };
        let may_have_no_node = task.is_over()
            || task.left_out.is_some()
            || removed.contains_key(&Tombstone::task_of(&digest, &source.name));
        NewTask { number: &task.key, digest, title: &task.title, may_have_no_node }
    }));
    let ids = matching::pair(&old, &new).into_iter().zip(&new).map(|(old, new)| match old {
        Some(old) => Some(&nodes[old].1.id),
        None => removed.get_mut(&Tombstone::task_of(&new.digest, &source.name))?.pop(),
    });
    ids.collect()
}

/// A task keeps the id from an earlier import. Otherwise it uses its id in the file, if that is
/// valid and free. A node with that id that was not imported is treated as the same task.
pub fn assign(
    plan: &ImportedPlan,
    source: &PlanSource,
    topology: &Topology,
    remarks: &mut Vec<ImportRemark>,
) -> Result<Vec<Id>, InvalidValue> {
    let mut foreign = HashSet::new();
    let mut taken: HashSet<_> = topology.criteria.iter().map(|it| it.id.clone()).collect();
    for node in &topology.nodes {
        if source.record(node).is_none() {
            if plan.format == ImportFormat::Topo || node.imports().next().is_none() {
                continue;
            }
            foreign.insert(node.id.as_str());
        }
        taken.insert(node.id.clone());
    }
    // A removed task is known by its title, so its number is not that of whichever task has it now.
    let removed = topology.tombstones.iter().filter(|(_, tombstone)| tombstone.task.is_some());
    taken.extend(removed.filter(|_| plan.format.numbers_by_position()).map(|(id, _)| id.clone()));

    let mut own =
        |task: &PlanTask| task.name.parse().ok().filter(|id: &Id| taken.insert(id.clone()));
    let ids: Vec<_> = (plan.tasks.iter().zip(earlier_ids(plan, source, topology)))
        .map(|(task, earlier)| earlier.cloned().or_else(|| own(task)))
        .collect();

    taken.extend(topology.nodes.iter().map(|node| node.id.clone()));
    let mut counts = HashMap::new();
    let mut name = |task: &PlanTask| {
        let prefix = if plan.name.is_empty() { plan.format.as_str() } else { &plan.name };
        let stem = match foreign.contains(&*task.name) {
            true => format!("{}-{}", slug(&prefix.to_lowercase(), 20), task.name),
            false => task.name.clone(),
        };
        let stem = slug(&stem, MAX_CHARS);
        let count = counts.entry(stem.clone()).or_insert(0);
        loop {
            *count += 1;
            let id: Id =
                if *count == 1 { stem.clone() } else { format!("{stem}-{count}") }.parse()?;
            if taken.insert(id.clone()) {
                return Ok(id);
            }
        }
    };
    let ids = ids.into_iter().zip(&plan.tasks).map(|(id, task)| id.map_or_else(|| name(task), Ok));
    let ids = ids.collect::<Result<Vec<_>, InvalidValue>>()?;

    // A checklist has no ids of its own, so it has no renames to report.
    for (task, id) in plan.tasks.iter().zip(&ids).filter(|_| plan.format != ImportFormat::Checklist)
    {
        let what = || format!("{} as {id} (line {})", task.name, task.line);
        remarks.extend(match task.name.parse::<Id>() {
            _ if task.name == id.as_str() || task.left_out.is_some() => None,
            _ if task.key.contains('\n') => Some(ImportRemark::fault(
                RemarkAction::Renamed,
                what(),
                "an earlier task has that id",
            )),
            Err(_) => Some(ImportRemark::fault(RemarkAction::Renamed, what(), "not a valid id")),
            Ok(_) if plan.format.numbers_by_position() && !foreign.contains(&*task.name) => {
                Some(ImportRemark::new(
                    RemarkAction::Renamed,
                    what(),
                    "a node keeps its id when the file is renumbered",
                ))
            }
            Ok(_) => Some(ImportRemark::new(
                RemarkAction::Renamed,
                what(),
                "another plan's node has that id",
            )),
        });
    }
    Ok(ids)
}

/// Converts `text` to a similar valid id.
fn slug(text: &str, most: usize) -> String {
    let text = deunicode::deunicode_with_tofu(text, "");
    let pieces = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
    let mut slug = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("-");
    slug = slug.trim_start_matches(['.', '_', '-']).chars().take(most).collect();
    match slug.trim_end_matches(['.', '-']) {
        slug if slug.parse::<Id>().is_ok() => slug.to_owned(),
        slug => format!("task-{slug}").trim_end_matches('-').to_owned(),
    }
}
