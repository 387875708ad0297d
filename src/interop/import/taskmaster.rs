//! Reads Task Master's `tasks.json`.
//!
//! In Task Master, a task is ready if it is pending, in progress or in review, and its dependencies
//! are all done or cancelled. A task that depends on a missing task is never ready.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::json::{Json, JsonEntries, Prose, Word, WordList};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::{Attribute, Status, text};
use crate::workspace::Result;

const DEFAULT_TAG: &str = "master";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a task")]
struct TaskMasterTask<'a> {
    id: Word,
    title: Prose,
    description: Prose,
    details: Prose,
    test_strategy: Prose,
    acceptance_criteria: Prose,
    priority: Word,
    status: Word,
    dependencies: WordList,
    #[serde(borrow)]
    subtasks: Option<Vec<&'a RawValue>>,
}

/// Each tag, with the JSON text of its tasks. A file without tags has only the default tag.
pub fn lists<'a>(whole: &JsonEntries<'a>) -> Vec<(String, &'a str)> {
    let tasks =
        |tag: &'a RawValue| serde_json::from_str::<JsonEntries>(tag.get()).ok()?.get("tasks");
    let tagged = whole.0.iter().filter_map(|(name, tag)| Some((name.clone(), tasks(tag)?)));
    let mut lists: Vec<_> = tagged.collect();
    let has = |tag| lists.iter().any(|(name, _)| name == tag);
    if let Some(flat) = whole.get("tasks").filter(|_| !has("tasks") && !has(DEFAULT_TAG)) {
        lists.insert(0, (DEFAULT_TAG.into(), flat));
    }
    lists
}

pub struct TaskMaster;

impl PlanFormat for TaskMaster {
    fn usual_places(&self) -> &'static [&'static str] {
        &[".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json"]
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        read(&input.text, input.tag.as_deref())
    }
}

fn read(text: &str, tag: Option<&str>) -> Result<ImportedPlan, ImportError> {
    let json = Json::new(text);
    let (mut plan, entries) = choose(&json, &lists(&json.parse(text)?), tag)?;

    // Each task's parent, and the dependencies that it names.
    let mut named = Vec::new();
    for entry in entries {
        let (entry, line) = json.task::<TaskMasterTask>(entry.get())?;
        let parent = add(&mut plan, entry.id.id(line)?, line, &entry, None)?;
        named.push((None, entry.dependencies.0.clone()));
        for part in entry.subtasks.iter().flatten() {
            let (part, line) = json.task::<TaskMasterTask>(part.get())?;
            let (outer, own) = (format!("{}.", entry.id.0), part.id.id(line)?);
            let name = format!("{outer}{}", own.strip_prefix(&outer).unwrap_or(own));
            add(&mut plan, &name, line, &part, Some((parent, &entry)))?;
            named.push((Some(parent), part.dependencies.0));
        }
    }

    let mut inherited = Vec::new();
    for (task, (parent, names)) in named.into_iter().enumerate() {
        let deps = link(&mut plan, task, parent, &names)?;
        let Some(parent) = parent else {
            inherited = deps;
            continue;
        };
        plan.link_all(task, &inherited, Basis::Inherited)?;
        plan.link(parent, task, Basis::Nesting)?;
        match plan.tasks[parent].status {
            Status::Done => plan.hold(task, "its parent is done, and it is not"),
            Status::Killed => plan.hold(task, "its parent was cancelled"),
            Status::Blocked => plan.hold(task, "its parent is held"),
            _ => {}
        }
    }
    if plan.edges.iter().any(|edge| edge.basis == Basis::Nesting) {
        let why = "a subtask waits for what its task waits for, and the task for its subtasks";
        plan.remark(RemarkAction::Inferred, "the subtasks' edges", why);
    }
    Ok(plan)
}

fn choose<'a>(
    json: &Json<'a>,
    lists: &[(String, &'a str)],
    tag: Option<&str>,
) -> Result<(ImportedPlan, Vec<&'a RawValue>), ImportError> {
    let only = Some(lists).filter(|lists| lists.len() == 1).map(|lists| &*lists[0].0);
    let tag = tag.or(only).unwrap_or(DEFAULT_TAG);
    let others: Vec<_> = lists.iter().map(|(name, _)| name).filter(|name| *name != tag).collect();
    let refuse = |problem: String| match others.is_empty() {
        true => ImportError::new(problem, "check the path, or name the format with --format"),
        false => {
            ImportError::new(problem, format!("choose with --tag: {}", text::join(&others, ", ")))
        }
    };
    let Some((_, list)) = lists.iter().find(|(name, _)| name == tag) else {
        return Err(refuse(format!("it has no tag \"{tag}\"")));
    };
    let entries: Vec<_> = json.parse(list)?;
    if entries.is_empty() {
        return Err(refuse(format!("the tag \"{tag}\" holds no tasks")));
    }
    let mut plan = ImportedPlan::new(ImportFormat::TaskMaster, tag);
    for other in others {
        plan.remark(RemarkAction::Skipped, other, "another tag; --tag imports it");
    }
    Ok((plan, entries))
}

fn add(
    plan: &mut ImportedPlan,
    name: &str,
    line: usize,
    entry: &TaskMasterTask,
    parent: Option<(usize, &TaskMasterTask)>,
) -> Result<usize, ImportError> {
    let mut task = PlanTask::new(name, line, &entry.title.0);
    task.describe(&entry.description.0);
    task.note("Details", &entry.details.0);
    task.note("Test strategy", &entry.test_strategy.0);
    task.accept(&entry.acceptance_criteria.0);
    if let Some((_, parent)) = parent {
        task.note(&format!("Part of task {}", text::one_line(&parent.id.0)), &parent.title.0);
    }
    if plan.name != DEFAULT_TAG {
        task.set(Attribute::Track, &plan.name);
    }
    let at = plan.push(task)?;
    let priority = parent.filter(|_| entry.priority.0.is_empty()).map_or(entry, |it| it.1);
    plan.prioritise(at, &priority.priority.0);
    plan.guess_status(at, &entry.status.0);
    Ok(at)
}

/// Adds and returns a task's dependencies. In a subtask, an id with no dot prefers a sibling.
fn link(
    plan: &mut ImportedPlan,
    task: usize,
    parent: Option<usize>,
    names: &[String],
) -> Result<Vec<usize>, ImportError> {
    let mut deps = Vec::new();
    for name in names {
        let local = parent.filter(|_| !name.contains('.'));
        let sibling = local.map(|parent| format!("{}.{name}", plan.tasks[parent].name));
        let sibling = sibling.filter(|sibling| plan.find(sibling).is_some());
        let dep = match &sibling {
            // If the parent's id is duplicated, use the sibling under this same parent.
            Some(sibling) => beside(plan, parent.unwrap_or(task), sibling),
            None => plan.find(name),
        };
        let Some(dep) = dep else {
            plan.report_missing_dep(task, name);
            plan.hold(task, &format!("it waited for {name}, which the file does not have"));
            continue;
        };
        if local.is_some() && sibling.is_none() {
            let what = format!("{} → {name}", plan.tasks[task].name);
            plan.remark(
                RemarkAction::Inferred,
                what,
                "it has no such sibling, so this is the task",
            );
        }
        plan.link(task, dep, Basis::Stated)?;
        deps.push(dep);
    }
    Ok(deps)
}

fn beside(plan: &ImportedPlan, parent: usize, name: &str) -> Option<usize> {
    let first = plan.find(name)?;
    let prefix = format!("{}.", plan.tasks[parent].name);
    let mut siblings = (parent + 1..plan.tasks.len())
        .take_while(|&at| first < parent && plan.tasks[at].name.starts_with(&prefix));
    siblings.find(|&at| plan.tasks[at].name == name).or(Some(first))
}
