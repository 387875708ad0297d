//! Reads Ralph's `prd.json`. The original Ralph runs stories in priority order; ralph-tui's stories
//! name their dependencies.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::ImportFormat;
use super::json::{Json, Prose, Word, WordList};
use super::plan::{ImportError, ImportedPlan, PlanTask};
use super::summary::RemarkAction;
use crate::model::{Attribute, Setting, Status, text};
use crate::workspace::Result;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with \"userStories\"")]
struct Prd<'a> {
    #[serde(default)]
    project: Prose,
    #[serde(default)]
    name: Prose,
    #[serde(default)]
    branch_name: Prose,
    #[serde(default)]
    description: Prose,
    #[serde(borrow)]
    user_stories: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a story")]
struct Story {
    id: Word,
    title: Prose,
    description: Prose,
    acceptance_criteria: Prose,
    priority: Word,
    passes: Word,
    notes: Prose,
    completion_notes: Prose,
    depends_on: Option<WordList>,
}

pub fn read(text: &str) -> Result<ImportedPlan, ImportError> {
    let json = Json::new(text);
    let prd: Prd = json.parse(text)?;
    let mut plan = ImportedPlan::new(ImportFormat::Ralph, &prd.branch_name.0);
    let project = if prd.project.0.is_empty() { &prd.name.0 } else { &prd.project.0 };
    plan.settings.set(Setting::Project, &text::one_line(project));
    plan.settings.set(Setting::Arc, &text::clip(&text::one_line(&prd.description.0), 200));

    let (mut ranks, mut named) = (Vec::new(), Vec::new());
    for story in prd.user_stories {
        let (story, line) = json.task::<Story>(story.get())?;
        let mut task = PlanTask::new(story.id.id(line)?, line, &story.title.0);
        task.describe(&story.description.0);
        task.note("Notes", &story.notes.0);
        task.note("Completion notes", &story.completion_notes.0);
        task.accept(&story.acceptance_criteria.0);
        if story.passes.is_yes(line, "passes")? {
            task.status = Status::Done;
        }
        let at = plan.push(task)?;
        let rank = story.priority.0.parse::<f64>().ok().filter(|rank| rank.is_finite());
        match rank {
            Some(rank) => plan.tasks[at].set(Attribute::Priority, rank.clamp(0.0, 4.0) as u8),
            None => plan.prioritise(at, &story.priority.0),
        }
        ranks.push((rank.unwrap_or(f64::MAX), at));
        named.push(story.depends_on);
    }

    if named.iter().any(Option::is_some) {
        for &(_, at) in ranks.iter().filter(|(rank, _)| (5.0..f64::MAX).contains(rank)) {
            let what = format!("priority 4 for {}", plan.tasks[at].name);
            plan.remark(RemarkAction::Inferred, what, "there is none later");
        }
        for (at, names) in named.into_iter().enumerate() {
            for name in names.unwrap_or_default().0 {
                plan.link_to(at, &name)?;
            }
        }
    } else if ranks.len() > 1 {
        // Ralph runs one story at a time, so stories of equal priority keep the file's order.
        ranks.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranks.iter().try_fold(Vec::new(), |before, &(_, at)| plan.follow(&before, &[at]))?;
        plan.remark(
            RemarkAction::Inferred,
            "every edge",
            "the stories are done in order of priority",
        );
    }
    Ok(plan)
}
