//! Reads a Markdown checklist. An item waits for its nested items; a numbered list runs in order.

use std::collections::HashMap;

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::markdown::{self, Checkbox, Outline};
use super::numbered::{self, NumberedItem};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::superpowers;
use super::task::PlanTask;
use crate::model::{Attribute, Status};
use crate::workspace::Result;

pub struct Checklist;

impl PlanFormat for Checklist {
    fn usual_places(&self) -> &'static [&'static str] {
        &["TODO.md", "PLAN.md"]
    }

    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        Ok(input.outline()?.plain_boxes().next().is_some())
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        read(input.outline()?)
    }
}

fn read(outline: &Outline) -> Result<ImportedPlan, ImportError> {
    let mut plan = ImportedPlan::new(ImportFormat::Checklist, outline.name());
    for item in &outline.boxes {
        let at = plan.push(task(item))?;
        item.unknown_mark().iter().for_each(|mark| plan.guess_status(at, mark));
        if item.parent.is_some_and(|parent| plan.tasks[parent].status == Status::Killed) {
            plan.hold(at, "its parent was struck out");
        }
        if let Some(heading) = item.heading {
            plan.tasks[at].set(Attribute::Track, &outline.headings[heading].text);
        }
    }

    // The dependencies implied by each item's position, and those of each list's next item.
    let (mut befores, mut lists) = (Vec::<Vec<usize>>::new(), HashMap::new());
    let has_own_numbers = numbered::is_numbered(outline);
    for (at, item) in outline.boxes.iter().enumerate() {
        let mut before = item.parent.map(|parent| befores[parent].clone()).unwrap_or_default();
        // Numbers that come after the box run on from one heading to the next.
        let has_own_number = has_own_numbers && NumberedItem::read(&item.text).is_some();
        if item.is_numbered || has_own_number {
            let list = (item.heading.filter(|_| !has_own_number), item.parent);
            let last: &mut Vec<_> = lists.entry(list).or_default();
            before.extend(&*last);
            *last = plan.follow(last, &[at])?;
        }
        plan.link_all(at, &before, Basis::Inferred)?;
        befores.push(before);
        if let Some(parent) = item.parent {
            plan.link(parent, at, Basis::Nesting)?;
        }
    }
    if !plan.edges.is_empty() {
        let why = "an item waits for those nested in it, and a numbered list is in order";
        plan.remark(RemarkAction::Inferred, "every edge", why);
    }
    Ok(plan)
}

/// Says that the file was taken for a checklist only because it is in no other format. Refuses a
/// file whose marks could mean either that a task is cancelled or that it is under way.
pub fn explain_choice(plan: &mut ImportedPlan, outline: &Outline) -> Result<(), ImportError> {
    let is_numbered = numbered::is_numbered(outline);
    if let Some(item) = outline.boxes.iter().find(|item| is_numbered && item.is_dashed()) {
        let problem = format!(
            "[{}] means cancelled in a checklist and unfinished in Kiro, and this could be either",
            item.mark
        );
        let fix = "pass --format kiro or --format checklist".into();
        return Err(ImportError { fix, ..ImportError::at(item.line, problem) });
    }
    let why = if is_numbered {
        "every box is a task; for a plan with numbers like these, try --format kiro or openspec"
    } else if superpowers::has_task_headings(outline) {
        "every box is a task; to make each Task heading one, pass --format superpowers"
    } else {
        "it is in no tool's own format, so every box is a task"
    };
    plan.remark(RemarkAction::Inferred, "that it is a plain checklist", why);
    Ok(())
}

fn task(item: &Checkbox) -> PlanTask {
    let title = markdown::title(&item.text);
    let mut task = PlanTask::new(&markdown::name(&title), item.line, &title);
    task.key = item.key();
    item.fill(&mut task, &item.text);
    task
}
