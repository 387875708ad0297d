//! Assigns each of a plan's tasks its id in the topology.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::plan::{ImportedPlan, PlanTask};
use super::summary::{ImportRemark, RemarkAction};
use super::{ImportFormat, fields};
use crate::model::{Id, InvalidValue, Topology};
use crate::workspace::Result;

const MAX_CHARS: usize = 60;

/// The name that identifies this plan in import records. If the plan's own name is new but most of
/// its tasks match an earlier plan, its heading or branch was renamed, so the earlier name is used.
pub fn source(plan: &ImportedPlan, topology: &Topology) -> String {
    let own = format!("{} {}", plan.format, plan.name).trim_end().to_owned();
    let mut alike = BTreeMap::new();
    for (node, record) in
        topology.nodes.iter().flat_map(|node| node.imports().map(move |it| (node, it)))
    {
        // Task Master tags are often copies of each other, so they never count as renamed.
        if record.source == own || plan.format == ImportFormat::TaskMaster {
            return own;
        }
        let task = plan.find(record.key.as_deref().unwrap_or(node.id.as_str()));
        let has_title = |at: usize| fields::gave_title(record, &plan.tasks[at].title);
        if record.source.starts_with(plan.format.as_str()) && task.is_some_and(has_title) {
            *alike.entry(&record.source).or_insert(0) += 1;
        }
    }
    let renamed = alike.into_iter().find(|(_, count)| count * 2 > plan.tasks.len());
    renamed.map_or(own, |(source, _)| source.clone())
}

/// A task keeps the id from an earlier import. Otherwise it uses its id in the file, if that is
/// valid and free. A node with that id that was not imported is treated as the same task.
pub fn assign(
    plan: &ImportedPlan,
    source: &str,
    topology: &Topology,
    remarks: &mut Vec<ImportRemark>,
) -> Result<Vec<Id>, InvalidValue> {
    let (mut known, mut foreign) = (HashMap::new(), HashSet::new());
    let mut taken: HashSet<_> = topology.criteria.iter().map(|it| it.id.clone()).collect();
    for node in &topology.nodes {
        if let Some(record) = node.imports().find(|record| record.source == source) {
            known.insert(record.key.as_deref().unwrap_or(node.id.as_str()), &node.id);
        } else if plan.format != ImportFormat::Topo && node.imports().next().is_some() {
            foreign.insert(node.id.as_str());
        } else {
            continue;
        }
        taken.insert(node.id.clone());
    }

    let mut own =
        |task: &PlanTask| task.name.parse().ok().filter(|id: &Id| taken.insert(id.clone()));
    let ids: Vec<_> = (plan.tasks.iter())
        .map(|task| known.get(&*task.key).map(|&id| id.clone()).or_else(|| own(task)))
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
