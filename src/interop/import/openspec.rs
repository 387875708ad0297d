//! Reads an OpenSpec change's `tasks.md`, whose author is told to list the tasks in order.

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::numbered::{self, NumberedItem};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use crate::model::Attribute;

pub struct OpenSpec;

impl PlanFormat for OpenSpec {
    fn usual_places(&self) -> &'static [&'static str] {
        &["openspec/changes/*/tasks.md"]
    }

    /// Away from its folder, a change is known by boxes like `1.1` under headings like `1. Group`.
    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        let outline = input.outline()?;
        let in_a_group = outline.plain_boxes().filter(|item| {
            let heading =
                item.heading.and_then(|at| NumberedItem::read(&outline.headings[at].text));
            let number = NumberedItem::read(&item.text).and_then(|it| it.number.split_once('.'));
            heading.zip(number).is_some_and(|(heading, (group, _))| heading.number == group)
        });
        let boxes = outline.plain_boxes().count();
        Ok(in_a_group.count() * 2 > boxes || (boxes > 0 && input.is_under("openspec")))
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        let outline = input.outline()?;
        let mut plan = numbered::new_plan(ImportFormat::OpenSpec, input, outline);
        let documents = numbered::documents(input, ["proposal.md", "design.md"]);

        // The tasks that later ones may be nested in, outermost first, each with its number.
        let mut enclosing: Vec<(usize, &str)> = Vec::new();
        let mut order = Vec::new();
        for item in &outline.boxes {
            let line = NumberedItem::read(&item.text);
            let line = line.unwrap_or_else(|| NumberedItem::unnumbered(&item.text));
            let at = plan.push(line.task(item))?;
            if item.is_dashed() || item.unknown_mark().is_some() {
                plan.hold(
                    at,
                    &format!("its mark was [{}], which OpenSpec does not have", item.mark),
                );
            }
            let is_parent = |&(outer, number): &(usize, &str)| {
                item.parent == Some(outer) || line.parent_number() == Some(number)
            };
            while let Some((ended, _)) = enclosing.pop_if(|outer| !is_parent(outer)) {
                order.push(ended);
            }
            if let Some(&(parent, _)) = enclosing.last() {
                plan.link(parent, at, Basis::Nesting)?;
                let title = plan.tasks[parent].title.clone();
                plan.tasks[at].note("Part of", &title);
            }
            enclosing.push((at, line.number));

            if let Some(heading) = item.heading.map(|heading| &*outline.headings[heading].text) {
                let group = NumberedItem::read(heading).map_or(heading, |group| group.text);
                plan.tasks[at].set(Attribute::Track, group);
            }
            plan.tasks[at].note("The change", &documents);
        }
        order.extend(enclosing.iter().rev().map(|&(at, _)| at));
        plan.chain(Vec::new(), order)?;
        if plan.tasks.len() > 1 {
            let why = "OpenSpec's tasks are listed in order, and one waits for those nested in it";
            plan.remark(RemarkAction::Inferred, "every edge", why);
        }
        Ok(plan)
    }
}
