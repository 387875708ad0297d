//! Reads the `tasks.md` of a Kiro spec, which cc-sdd also writes.
//!
//! A task with required sub-tasks is a milestone, and the others are the work. They run in the
//! order of the file, unless the file ends in a list of waves.

mod waves;

use std::collections::{HashMap, HashSet};

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::markdown::{Checkbox, Outline};
use super::marks::bullet;
use super::numbered::{self, NumberedItem};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::{Attribute, Status, text};

/// Real files have three levels at most. The limit keeps recursion shallow.
const MAX_DEPTH: usize = 12;

pub struct Kiro;

/// A task, at the same index as in the plan.
struct KiroTask<'a> {
    item: &'a Checkbox,
    line: NumberedItem<'a>,
    parent: Option<usize>,
    children: Vec<usize>,
    depth: usize,
}

impl PlanFormat for Kiro {
    fn usual_places(&self) -> &'static [&'static str] {
        &[".kiro/specs/*/tasks.md"]
    }

    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        let outline = input.outline()?;
        let numbered = || outline.boxes.iter().filter_map(|item| NumberedItem::read(&item.text));
        if numbered().next().is_none() || input.is_under("openspec") {
            return Ok(false);
        }
        let cites_requirements = outline.boxes.iter().any(|item| {
            [&item.text, &item.body].iter().any(|it| it.to_lowercase().contains("_requirements:"))
        });
        let has_kiros_marks = outline.name().to_lowercase().starts_with("implementation plan")
            || numbered().any(|line| line.has_star || line.is_parallel)
            || waves::block(outline).is_some();
        Ok(input.is_under(".kiro")
            || cites_requirements
            || (has_kiros_marks && numbered::is_numbered(outline)))
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        let outline = input.outline()?;
        let mut plan = numbered::new_plan(ImportFormat::Kiro, input, outline);
        let tasks = gather(&mut plan, outline)?;
        make_groups(&mut plan, &tasks)?;
        describe(&mut plan, &tasks, &numbered::documents(input, ["requirements.md", "design.md"]));

        let (what, why) = if waves::link(&mut plan, outline, &tasks)? {
            ("the edges of the tasks that are in no wave", "each waits for the tasks above it")
        } else {
            let top = Vec::from_iter((0..tasks.len()).filter(|&at| tasks[at].parent.is_none()));
            link_in_order(&mut plan, &tasks, &top, Vec::new())?;
            ("the edges that the file does not state", "tasks go in order, but for those with (P)")
        };
        if plan.edges.iter().any(|edge| edge.basis == Basis::Inferred) {
            plan.remark(RemarkAction::Inferred, what, why);
        }
        for (at, task) in tasks.iter().enumerate() {
            for number in depends_on(task.item) {
                match plan.find(number) {
                    Some(dep) => {
                        for leaf in leaves(&plan, &tasks, at) {
                            link_stated(&mut plan, leaf, dep)?;
                        }
                    }
                    None => plan.report_missing_dep(at, number),
                }
            }
        }
        Ok(plan)
    }
}

fn gather<'a>(
    plan: &mut ImportedPlan,
    outline: &'a Outline,
) -> Result<Vec<KiroTask<'a>>, ImportError> {
    let numbered = outline.boxes.iter().filter(|item| NumberedItem::read(&item.text).is_some());
    let headings_with_tasks: HashSet<_> = numbered.map(|item| item.heading).collect();
    let (mut tasks, mut by_number, mut by_box) =
        (Vec::<KiroTask>::new(), HashMap::new(), HashMap::new());

    for (nth, item) in outline.boxes.iter().enumerate() {
        let enclosing = item.parent.and_then(|parent| by_box.get(&parent).copied());
        let line = match (NumberedItem::read(&item.text), enclosing) {
            (Some(line), _) => line,
            (None, Some(task)) => {
                by_box.insert(nth, task);
                PlanTask::accept(&mut plan.tasks[task], &item.text);
                continue;
            }
            (None, None) if headings_with_tasks.contains(&item.heading) => {
                NumberedItem::unnumbered(&item.text)
            }
            (None, None) => {
                plan.skip_box(item, "a box with no number; --format checklist takes every box");
                continue;
            }
        };
        // Sub-tasks are often not indented, so the number decides before the indent does.
        let parent = match line.parent_number() {
            Some(number) => by_number.get(number).copied(),
            None => enclosing,
        };
        let depth = parent.map_or(0, |parent: usize| tasks[parent].depth + 1);
        if depth > MAX_DEPTH {
            return Err(ImportError::at(item.line, format!("nested over {MAX_DEPTH} levels deep")));
        }
        let at = plan.push(line.task(item))?;
        if parent.is_some_and(|parent| plan.tasks[parent].status == Status::Killed) {
            plan.tasks[at].kill_or_block(Status::Killed, "its parent was struck out");
        }
        if line.has_star || parent.is_some_and(|parent| plan.tasks[parent].is_optional) {
            plan.tasks[at].is_optional = true;
        }
        item.unknown_mark().iter().for_each(|mark| plan.guess_status(at, mark));
        by_box.insert(nth, at);
        by_number.insert(line.number, at);
        parent.iter().for_each(|&parent| tasks[parent].children.push(at));
        tasks.push(KiroTask { item, line, parent, children: Vec::new(), depth });
    }
    Ok(tasks)
}

/// Makes a milestone of each task that has required sub-tasks. If all of them are optional, as
/// when they only add tests, the task itself is the work.
fn make_groups(plan: &mut ImportedPlan, tasks: &[KiroTask]) -> Result<(), ImportError> {
    for (at, task) in tasks.iter().enumerate().rev() {
        let mut parts = task.children.clone();
        parts.retain(|&child| plan.tasks[child].is_optional == plan.tasks[at].is_optional);
        if parts.is_empty() {
            if plan.tasks[at].is_optional {
                plan.hold(at, "optional, so Kiro skips it; --open-only leaves such tasks out");
            }
            continue;
        }
        plan.link_all(at, &parts, Basis::Nesting)?;
        plan.make_group(at, &parts);
    }
    Ok(())
}

/// Gives each task its track, its parent's text and the paths of the spec's documents.
fn describe(plan: &mut ImportedPlan, tasks: &[KiroTask], documents: &str) {
    let mut has_details_taken = HashSet::new();
    for (at, task) in tasks.iter().enumerate() {
        let top = std::iter::successors(Some(at), |&at| tasks[at].parent).last().unwrap_or(at);
        if !tasks[top].children.is_empty() {
            let track = plan.tasks[top].title.clone();
            plan.tasks[at].set(Attribute::Track, text::clip(&track, 40));
        }
        if let Some(parent) = task.parent {
            let KiroTask { item, line, .. } = &tasks[parent];
            // No worker gets a milestone, so whatever it asks for goes to its first sub-task.
            let takes_details = plan.tasks[parent].is_group
                && !plan.tasks[at].is_optional
                && !item.body.trim().is_empty()
                && has_details_taken.insert(parent);
            let heading = match takes_details {
                true => {
                    "Part of this task, whose details are also yours unless a later part has them"
                }
                false => "Part of",
            };
            plan.tasks[at].note_shared(heading, line.text);
            plan.tasks[at].note_shared("", &item.body);
        }
        plan.tasks[at].note("The spec", documents);
    }
}

/// Links `siblings` and their sub-tasks in order. Returns what the task after them waits for.
fn link_in_order(
    plan: &mut ImportedPlan,
    tasks: &[KiroTask],
    siblings: &[usize],
    mut before: Vec<usize>,
) -> Result<Vec<usize>, ImportError> {
    // `step` is the end of the tasks that wait for `before`, and `peer` is the last of those tasks.
    let (mut step, mut peer) = (Vec::new(), None::<usize>);
    for &at in siblings {
        let KiroTask { line, parent, children, .. } = &tasks[at];
        let is_skipped =
            plan.tasks[at].is_optional && parent.is_none_or(|it| !plan.tasks[it].is_optional);
        let joins_the_step = line.is_parallel
            && peer.is_some_and(|peer| tasks[peer].line.parent_number() == line.parent_number());
        if !joins_the_step && !step.is_empty() {
            step.sort_unstable();
            step.dedup();
            before = std::mem::take(&mut step);
        }
        let end = if plan.tasks[at].is_group {
            link_in_order(plan, tasks, children, before.clone())?
        } else {
            let end = plan.follow(&before, &[at])?;
            link_in_order(plan, tasks, children, end.clone())?;
            end
        };
        if !is_skipped {
            step.extend(end);
            peer = Some(at);
        }
    }
    step.sort_unstable();
    step.dedup();
    Ok(if step.is_empty() { before } else { step })
}

/// The tasks that do the work of `at`: itself, or its sub-tasks if it is a milestone.
fn leaves(plan: &ImportedPlan, tasks: &[KiroTask], at: usize) -> Vec<usize> {
    match plan.tasks[at].is_group {
        true => tasks[at].children.iter().flat_map(|&child| leaves(plan, tasks, child)).collect(),
        false => vec![at],
    }
}

fn link_stated(plan: &mut ImportedPlan, task: usize, dep: usize) -> Result<(), ImportError> {
    if plan.tasks[dep].is_optional && !plan.tasks[task].is_optional && !plan.tasks[dep].is_over() {
        plan.cut(task, dep, "no required task waits for an optional one");
        return Ok(());
    }
    plan.link(task, dep, Basis::Stated)
}

/// The numbers in cc-sdd's `_Depends: 1.2, 2.3_`.
fn depends_on(item: &Checkbox) -> Vec<&str> {
    let details = item.body.lines().map(|line| bullet(line.trim()).1);
    let fields = details.chain(item.text.split(" _").skip(1));
    let lists = fields.filter_map(|field| {
        let (name, list) = field.trim_start_matches(['_', '*']).split_once(':')?;
        ["depends", "depends on"].contains(&&*name.to_lowercase()).then_some(list)
    });
    // A remark in parentheses may have numbers that are not tasks.
    let parts = lists.flat_map(|list| list.split('(')).filter_map(|part| part.rsplit(')').next());
    let words = parts.flat_map(|part| part.split([',', ' ', '_', '*', ';']));
    let words = words.map(|word| word.trim_end_matches('.'));
    words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit())).collect()
}
