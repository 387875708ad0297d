//! Reads Ralph's `prd.json`. The original Ralph runs stories in priority order. Its variants name
//! dependencies, and add keys of their own.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::commands;
use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::json::{Json, JsonEntries, Prose, Word, WordList};
use super::plan::ImportedPlan;
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::{Attribute, Setting, Status, text, words};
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
    #[serde(default)]
    overview: Prose,
    #[serde(default)]
    quality_gates: Prose,
    #[serde(borrow, alias = "stories")]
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
    dependencies: WordList,
    status: Word,
    blocked: Prose,
    skipped: Prose,
    files: Prose,
    test_files: Prose,
    verification_commands: Prose,
}

/// The keys that have a meaning here. A story's other keys go in its spec.
const PRD_KEYS: &str =
    "project name branchName description overview qualityGates userStories stories version $schema";
const STORY_KEYS: &str = "id title description acceptanceCriteria priority passes notes \
    completionNotes dependsOn dependencies status blocked skipped files testFiles";

pub struct Ralph;

impl PlanFormat for Ralph {
    fn usual_places(&self) -> &'static [&'static str] {
        &["prd.json", "scripts/ralph/prd.json", "tasks/prd.json", ".agents/tasks/*.json"]
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        read(&input.text)
    }
}

fn read(text: &str) -> Result<ImportedPlan, ImportError> {
    let json = Json::new(text);
    let prd: Prd = json.parse(text)?;
    let mut plan = ImportedPlan::new(ImportFormat::Ralph, &prd.branch_name.0);
    let project = if prd.project.0.is_empty() { &prd.name.0 } else { &prd.project.0 };
    plan.settings.set(Setting::Project, &text::one_line(project));
    let arc = if prd.description.0.is_empty() { &prd.overview.0 } else { &prd.description.0 };
    plan.settings.set(Setting::Arc, &text::clip(&text::one_line(arc), 200));
    match commands::gate(&prd.quality_gates.0) {
        _ if prd.quality_gates.0.is_empty() => {}
        Ok(gate) => plan.settings.set(Setting::Verify, &text::one_line(&gate)),
        Err(why) => plan.remark(RemarkAction::Skipped, "qualityGates as the whole gate", why),
    }
    for (key, _) in other_keys(&json.parse(text)?, PRD_KEYS) {
        plan.remark(RemarkAction::Skipped, format!("the key {key}"), "it has no meaning here");
    }

    let (mut ranks, mut named) = (Vec::new(), Vec::new());
    for raw in prd.user_stories {
        let (story, line) = json.task::<Story>(raw.get())?;
        let at = add(&mut plan, &story, line)?;
        for (key, value) in other_keys(&json.parse(raw.get())?, STORY_KEYS) {
            plan.tasks[at].note(&text::one_line(key), &json.parse::<Prose>(value)?.0);
        }
        let rank = story.priority.0.parse::<f64>().ok().filter(|rank| rank.is_finite());
        match rank {
            Some(rank) => plan.tasks[at].set(Attribute::Priority, rank.clamp(0.0, 4.0) as u8),
            None => plan.prioritise(at, &story.priority.0),
        }
        ranks.push((rank.unwrap_or(f64::MAX), at));
        // Variants write an empty `dependencies` on every story, and still go by priority.
        named.push(match (story.depends_on, story.dependencies.0) {
            (None, more) if more.is_empty() => None,
            (names, more) => Some([names.unwrap_or_default().0, more].concat()),
        });
    }

    if named.iter().any(Option::is_some) {
        for &(_, at) in ranks.iter().filter(|(rank, _)| (5.0..f64::MAX).contains(rank)) {
            let what = format!("priority 4 for {}", plan.tasks[at].name);
            plan.remark(RemarkAction::Inferred, what, "there is none later");
        }
        for (at, names) in named.into_iter().enumerate() {
            for name in names.unwrap_or_default() {
                plan.link_to(at, &name)?;
            }
        }
    } else if ranks.len() > 1 {
        // Ralph runs one story at a time, so stories of equal priority keep the file's order.
        ranks.sort_by(|a, b| a.0.total_cmp(&b.0));
        plan.chain(Vec::new(), ranks.iter().map(|&(_, at)| at))?;
        plan.remark(
            RemarkAction::Inferred,
            "every edge",
            "the stories are done in order of priority",
        );
    }
    Ok(plan)
}

fn add(plan: &mut ImportedPlan, story: &Story, line: usize) -> Result<usize, ImportError> {
    let mut task = PlanTask::new(story.id.id(line)?, line, &story.title.0);
    task.describe(&story.description.0);
    task.note("Notes", &story.notes.0);
    task.note("Completion notes", &story.completion_notes.0);
    task.accept(&story.acceptance_criteria.0);
    if story.passes.is_yes(line, "passes")? {
        task.status = Status::Done;
    }
    let at = plan.push(task)?;
    plan.guess_status(at, &story.status.0);
    // The value is `true`, or the reason.
    for (key, value) in [("blocked", &story.blocked.0), ("skipped", &story.skipped.0)] {
        match words::flag(value) {
            Ok(false) => {}
            Ok(true) => plan.hold(at, &format!("imported as {key}")),
            Err(_) => plan.hold(at, &format!("imported as {key}: {}", text::clip(value, 200))),
        }
    }
    for path in story.files.0.lines().chain(story.test_files.0.lines()) {
        plan.claim(at, path.split(" (").next().unwrap_or_default().trim());
    }
    if !story.verification_commands.0.is_empty() {
        commands::offer_gate(plan, at, &story.verification_commands.0);
    }
    Ok(at)
}

/// The keys of an object that are not among `known`, with their values as JSON.
fn other_keys<'a>(
    entries: &'a JsonEntries,
    known: &str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let other = entries.0.iter().filter(|(key, _)| known.split_whitespace().all(|it| it != key));
    other.map(|(key, value)| (key.as_str(), value.get()))
}
