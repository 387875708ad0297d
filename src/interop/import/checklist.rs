//! Reads a Markdown checklist. An item waits for its nested items; a numbered list runs in order.

use std::collections::HashMap;

use super::ImportFormat;
use super::markdown::{self, Checkbox};
use super::plan::{Basis, ImportError, ImportedPlan, PlanTask};
use super::summary::RemarkAction;
use crate::model::{Attribute, Status};
use crate::workspace::Result;

const ID_WORDS: usize = 5;

pub fn read(text: &str) -> Result<ImportedPlan, ImportError> {
    let outline = markdown::outline(text)?;
    let mut plan = ImportedPlan::new(ImportFormat::Checklist, outline.name());
    for item in &outline.boxes {
        let at = plan.push(task(item))?;
        item.unknown_mark.iter().for_each(|mark| plan.guess_status(at, mark));
        if item.parent.is_some_and(|parent| plan.tasks[parent].status == Status::Killed) {
            plan.hold(at, "its parent was struck out");
        }
        if let Some(heading) = item.heading {
            plan.tasks[at].set(Attribute::Track, &outline.headings[heading].text);
        }
    }

    // The dependencies implied by each item's position, and those of each list's next item.
    let (mut befores, mut lists) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (at, item) in outline.boxes.iter().enumerate() {
        let mut before = item.parent.map(|parent| befores[parent].clone()).unwrap_or_default();
        if item.is_numbered {
            let last: &mut Vec<_> = lists.entry((item.heading, item.parent)).or_default();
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

/// The task's id is the item's first words. Its key is the whole text, to survive a move or a tick.
fn task(item: &Checkbox) -> PlanTask {
    let title = markdown::title(&item.text);
    let ascii = deunicode::deunicode_with_tofu(&title, "");
    let words = ascii.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.take(ID_WORDS).collect::<Vec<_>>().join("-").to_lowercase();
    let mut task = PlanTask::new(&name, item.line, &title);
    task.key = item.text.replace("~~", "").split_whitespace().collect::<Vec<_>>().join(" ");
    item.fill(&mut task, &item.text);
    task
}
