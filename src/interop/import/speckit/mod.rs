//! Reads spec-kit's `tasks.md`, whose edges are nearly all implied.
//!
//! Phases run in order, except that user stories run in parallel. Within a phase, tasks run in
//! order, except that consecutive tasks marked `[P]` run in parallel.

mod bare_names;
mod line;
mod prose;
mod task_ids;

use std::collections::{BTreeMap, HashMap};

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::markdown::{self, Outline};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::{Attribute, text};
use crate::workspace::Result;
use line::TaskLine;
use prose::Mention;

const TRACK_CHARS: usize = 40;

#[derive(Default)]
struct SpeckitPhase<'a> {
    heading: &'a str,
    story: Option<u32>,
    /// The phase's steps, in order. The tasks of one step may run in parallel.
    steps: Vec<Vec<usize>>,
}

#[derive(Default)]
struct TaskIndex {
    /// The tasks, by the number in their ids. A range of ids is stored under its first number.
    numbered: BTreeMap<u32, Vec<usize>>,
    /// The last number of each range, by its first.
    ranges: BTreeMap<u32, u32>,
}

fn is_phase(heading: &str) -> bool {
    heading.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase().starts_with("phase")
}

pub struct SpecKit;

impl PlanFormat for SpecKit {
    fn usual_places(&self) -> &'static [&'static str] {
        &["specs/*/tasks.md", "tasks.md"]
    }

    /// One id is not enough: a checklist item may start "T1000".
    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        let outline = input.outline()?;
        let named = outline.plain_boxes().filter(|it| TaskLine::read(&it.text).is_some()).count();
        let has_phases = outline.headings.iter().any(|heading| is_phase(&heading.text));
        Ok(named * 2 > outline.plain_boxes().count() || (named > 1 && has_phases))
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        read(input)
    }
}

fn read(input: &PlanInput) -> Result<ImportedPlan, ImportError> {
    let outline = input.outline()?;
    let mut plan = ImportedPlan::new(ImportFormat::SpecKit, outline.name());
    let (phases, index, texts) = gather(&mut plan, outline)?;
    bare_names::resolve(&mut plan, &texts, input.project());

    for (task, text) in texts.into_iter().enumerate() {
        for mention in prose::waits_for(text) {
            index.link(&mut plan, task, &mention)?;
        }
    }
    let story_of_phase = phases.iter().filter_map(|it| prose::phase_in(it.heading).zip(it.story));
    let (story_of_phase, mut after_story) = (story_of_phase.collect(), Vec::new());
    for (later, earlier) in prose::stated_order(outline, &story_of_phase) {
        match (&later, &earlier) {
            (Mention::Story(later), Mention::Story(earlier)) => {
                after_story.push((*later, *earlier))
            }
            _ => {
                for task in index.find(&plan, &later) {
                    index.link(&mut plan, task, &earlier)?;
                }
            }
        }
    }
    order(&mut plan, &phases, &after_story)?;

    if plan.edges.iter().any(|edge| edge.basis == Basis::Inferred) {
        let why = "phases and tasks go in order, but for user stories and runs of [P]";
        plan.remark(RemarkAction::Inferred, "the edges that the file does not state", why);
    }
    let with_files = plan.tasks.iter().filter(|task| !task.files.is_empty()).count();
    if with_files > 0 {
        let what = format!("the files of {}", text::plural(with_files, "task"));
        plan.remark(RemarkAction::Inferred, what, "the paths that their text names");
    }
    Ok(plan)
}

/// Adds the tasks, and returns the text of each.
fn gather<'a>(
    plan: &mut ImportedPlan,
    outline: &'a Outline,
) -> Result<(Vec<SpeckitPhase<'a>>, TaskIndex, Vec<&'a str>), ImportError> {
    let starts = outline.headings.iter().enumerate().scan(None, |start, (at, heading)| {
        *start = (heading.level <= 2 || is_phase(&heading.text)).then_some(at).or(*start);
        Some(*start)
    });
    let starts: Vec<_> = starts.collect();
    let (mut phases, mut index, mut texts) =
        (Vec::<SpeckitPhase>::new(), TaskIndex::default(), Vec::new());
    let (mut task_of, mut last) = (HashMap::new(), None);

    for (nth, item) in outline.boxes.iter().enumerate() {
        let Some(mut line) = TaskLine::read(&item.text) else {
            match item.parent.and_then(|parent| task_of.get(&parent).copied()) {
                Some(task) => {
                    task_of.insert(nth, task);
                    PlanTask::accept(&mut plan.tasks[task], &item.text);
                }
                // Skip the template's legend: "- [P] tasks = different files".
                None if item.unknown_mark().is_some() => {}
                None => plan.skip_box(item, "a box with no id; --format checklist takes every box"),
            }
            continue;
        };
        let start = item.heading.and_then(|heading| starts[heading]);
        if last.is_none_or(|(last, _)| last != start) {
            let heading = start.map_or("", |start| &outline.headings[start].text);
            let story = prose::story_in(heading).or(line.story.filter(|_| is_story(heading)));
            phases.push(SpeckitPhase { heading, story, steps: Vec::new() });
        }
        let Some(phase) = phases.last_mut() else { continue };

        let mut task = PlanTask::new(line.id, item.line, &markdown::title(line.text));
        item.fill(&mut task, line.text);
        task.note("Phase", phase.heading);
        match line.story.or(phase.story) {
            Some(story) => task.set(Attribute::Track, format!("US{story}")),
            None => task.set(Attribute::Track, text::clip(phase.name(), TRACK_CHARS)),
        }
        if let Some(priority) = line.priority.or(prose::priority_in(phase.heading)) {
            task.set(Attribute::Priority, priority);
        }
        let at = plan.push(task)?;
        task_of.insert(nth, at);
        match item.unknown_mark() {
            Some("P") => line.is_parallel = true,
            Some(mark) => plan.guess_status(at, mark),
            None => {}
        }
        texts.push(line.text);
        index.numbered.entry(*line.numbers.start()).or_default().push(at);
        index.ranges.insert(*line.numbers.start(), *line.numbers.end());

        // A subheading, such as the one between tests and code, ends a parallel step.
        let run = line.is_parallel.then_some(item.heading);
        match phase.steps.last_mut().filter(|_| run.is_some() && last == Some((start, run))) {
            Some(step) => step.push(at),
            None => phase.steps.push(vec![at]),
        }
        last = Some((start, run));
    }
    Ok((phases, index, texts))
}

/// Whether a phase may be a user story although its heading has no story number.
fn is_story(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    !["setup", "foundation", "polish"].iter().any(|shared| heading.contains(shared))
}

impl SpeckitPhase<'_> {
    /// The phase's short name: "Setup" for "Phase 1: Setup (Shared Infrastructure)".
    fn name(&self) -> &str {
        let name = self.heading.split_once(':').map_or(self.heading, |(_, name)| name);
        name.split(['(', '⚠']).next().unwrap_or_default().trim()
    }
}

/// Adds the implied edges. `after_story` holds pairs of a story and a story that it waits for.
fn order(
    plan: &mut ImportedPlan,
    phases: &[SpeckitPhase],
    after_story: &[(u32, u32)],
) -> Result<(), ImportError> {
    // A story waits for `trunk`. The next phase that is not a story waits for `branches`.
    let (mut trunk, mut branches) = (Vec::new(), Vec::new());
    let mut stories: HashMap<u32, Vec<usize>> = HashMap::new();
    for phase in phases {
        if phase.story.is_none() && !branches.is_empty() {
            trunk = std::mem::take(&mut branches);
        }
        let earlier_part = phase.story.and_then(|story| stories.get(&story));
        let before = [&trunk[..], earlier_part.map_or(&[], Vec::as_slice)].concat();
        let end = phase.steps.iter().try_fold(before, |before, step| plan.follow(&before, step))?;
        match phase.story {
            Some(story) => {
                branches.extend(&end);
                stories.insert(story, end);
            }
            None => trunk = end,
        }
    }
    for &(later, earlier) in after_story.iter().filter(|(later, earlier)| later != earlier) {
        let Some(end) = stories.get(&earlier) else { continue };
        let steps = phases.iter().filter(|it| it.story == Some(later)).flat_map(|it| &it.steps);
        // Link the story's steps up to the first unfinished one, which blocks the rest.
        for step in steps {
            step.iter().try_for_each(|&task| plan.link_all(task, end, Basis::Inferred))?;
            if step.iter().any(|&task| !plan.tasks[task].is_over())
                || end.iter().all(|&dep| plan.tasks[dep].is_over())
            {
                break;
            }
        }
        let what = format!("US{later} → US{earlier}");
        plan.remark(RemarkAction::Inferred, what, "from the section on dependencies");
    }
    Ok(())
}

impl TaskIndex {
    fn find(&self, plan: &ImportedPlan, mention: &Mention) -> Vec<usize> {
        let Mention::Tasks(id, numbers) = mention else { return Vec::new() };
        if let Some(task) = plan.find(id) {
            return vec![task];
        }
        let around = self.ranges.range(..=*numbers.start()).next_back();
        let first = around.filter(|(_, last)| *last >= numbers.start()).map(|(first, _)| *first);
        let found = self.numbered.range(first.unwrap_or(*numbers.start())..=*numbers.end());
        found.flat_map(|(_, tasks)| tasks).copied().collect()
    }

    fn link(
        &self,
        plan: &mut ImportedPlan,
        task: usize,
        mention: &Mention,
    ) -> Result<(), ImportError> {
        let mut deps = self.find(plan, mention);
        if let (Mention::Tasks(id, _), []) = (mention, &deps[..]) {
            plan.report_missing_dep(task, id);
        }
        // If T009 depends on "T001-T009", the range means the other tasks.
        deps.retain(|&dep| dep != task);
        plan.link_all(task, &deps, Basis::Stated)
    }
}
