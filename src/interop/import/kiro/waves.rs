//! Reads the JSON that ends newer Kiro files: waves that run in turn, each a list of tasks.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{KiroTask, leaves, link_stated};
use crate::interop::import::error::ImportError;
use crate::interop::import::json::{Json, Word, WordList};
use crate::interop::import::markdown::{CodeBlock, Outline};
use crate::interop::import::plan::{Basis, ImportedPlan};
use crate::interop::import::summary::{ImportRemark, RemarkAction};
use crate::interop::import::task::PlanTask;

/// Two waves that would need more edges than this are joined through a milestone.
const MAX_DIRECT_EDGES: usize = 400;

#[derive(Deserialize)]
#[serde(expecting = "an object with \"waves\"")]
struct DependencyGraph<'a> {
    #[serde(borrow)]
    waves: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "a wave")]
struct Wave {
    #[serde(default, alias = "wave")]
    id: Word,
    tasks: WordList,
    /// A list for the whole wave, or a map from a task to its own list.
    #[serde(default, alias = "dependsOn")]
    depends_on: Option<Box<RawValue>>,
}

pub fn block(outline: &Outline) -> Option<&CodeBlock> {
    let is_about_order = |at: usize| outline.headings[at].text.to_lowercase().contains("depend");
    let mut blocks = outline.blocks.iter().filter(|it| it.heading.is_some_and(is_about_order));
    blocks.rfind(|it| it.text.trim_start().starts_with('{') && it.text.contains("\"waves\""))
}

/// Adds the edges that the waves give. Returns false if the file has no waves.
pub fn link(
    plan: &mut ImportedPlan,
    outline: &Outline,
    tasks: &[KiroTask],
) -> Result<bool, ImportError> {
    let Some(block) = block(outline) else { return Ok(false) };
    let waves = read(&block.text).map_err(|error| ImportError {
        line: error.line.map(|line| line + block.line),
        problem: format!("its waves cannot be read: {}", error.problem),
        ..error
    })?;
    let wave_of = assign(plan, tasks, &waves);
    if wave_of.iter().all(Option::is_none) {
        return Ok(false);
    }
    let mut members = vec![Vec::new(); waves.len()];
    for (at, wave) in wave_of.iter().enumerate() {
        wave.iter().for_each(|&wave| members[wave].push(at));
    }

    let mut before = Vec::new();
    for (nth, (wave, members)) in waves.iter().zip(&members).enumerate() {
        if before.len() * members.len() > MAX_DIRECT_EDGES {
            let title = format!("The waves before wave {}", nth + 1);
            before = join(
                plan,
                PlanTask::new(&format!("wave-{}", nth + 1), block.line, &title),
                &before,
            )?;
        }
        let (optional, required): (Vec<_>, Vec<_>) =
            members.iter().partition(|&&at| plan.tasks[at].is_optional);
        plan.follow_as(&before, &optional, Basis::Stated)?;
        before = plan.follow_as(&before, &required, Basis::Stated)?;
        link_depends_on(plan, wave, members, &wave_of)?;
    }

    // A task in no wave, which is usually a checkpoint, waits for the required tasks above it.
    let mut above = Vec::new();
    for (at, wave) in wave_of.iter().enumerate() {
        match (wave, &plan.tasks[at]) {
            (_, task) if task.is_group => {}
            (Some(_), task) => above.extend((!task.is_optional).then_some(at)),
            (None, task) if task.is_optional => plan.link_all(at, &above, Basis::Inferred)?,
            (None, _) => above = plan.follow(&above, &[at])?,
        }
    }
    Ok(true)
}

fn read(text: &str) -> Result<Vec<Wave>, ImportError> {
    let json = Json::new(text);
    let waves = json.parse::<DependencyGraph>(text)?.waves;
    let mut waves =
        waves.iter().map(|it| json.parse(it.get())).collect::<Result<Vec<Wave>, _>>()?;
    let number = |wave: &Wave| wave.id.0.parse::<u32>().ok();
    if waves.iter().all(|wave| number(wave).is_some()) {
        waves.sort_by_key(number);
    }
    Ok(waves)
}

/// The wave of each task. A sub-task that is not listed itself is in the wave of its parent.
fn assign(plan: &mut ImportedPlan, tasks: &[KiroTask], waves: &[Wave]) -> Vec<Option<usize>> {
    let mut listed = vec![None; tasks.len()];
    for (nth, wave) in waves.iter().enumerate() {
        for number in &wave.tasks.0 {
            match plan.find(number.trim_end_matches(['.', '*'])) {
                Some(at) => listed[at] = listed[at].or(Some(nth)),
                None => plan.remarks.push(ImportRemark::fault(
                    RemarkAction::Skipped,
                    format!("{number}, in a wave"),
                    "the file has no such task",
                )),
            }
        }
    }
    // Sub-tasks come after their parents, so this gives each task its nearest listed ancestor.
    let mut wave_of = vec![None; tasks.len()];
    for (at, wave) in listed.into_iter().enumerate().filter(|(_, wave)| wave.is_some()) {
        leaves(plan, tasks, at).into_iter().for_each(|leaf| wave_of[leaf] = wave);
    }
    wave_of
}

fn join(
    plan: &mut ImportedPlan,
    milestone: PlanTask,
    parts: &[usize],
) -> Result<Vec<usize>, ImportError> {
    let at = plan.push(milestone)?;
    plan.make_group(at, parts);
    plan.link_all(at, parts, Basis::Stated)?;
    Ok(vec![at])
}

fn link_depends_on(
    plan: &mut ImportedPlan,
    wave: &Wave,
    members: &[usize],
    wave_of: &[Option<usize>],
) -> Result<(), ImportError> {
    let Some(depends_on) = wave.depends_on.as_deref().map(RawValue::get) else { return Ok(()) };
    if let Ok(by_task) = serde_json::from_str::<BTreeMap<String, WordList>>(depends_on) {
        for (task, deps) in by_task {
            let Some(task) = plan.find(&task) else { continue };
            for name in deps.0 {
                match plan.find(&name) {
                    Some(dep) => link_stated(plan, task, dep)?,
                    None => plan.report_missing_dep(task, &name),
                }
            }
        }
    } else if let Ok(list) = serde_json::from_str::<Vec<Value>>(depends_on) {
        // Numbers name waves, and a task that is in a wave is waited for already.
        let deps = list.iter().filter_map(|name| plan.find(name.as_str()?));
        let is_new = |&dep: &usize| wave_of.get(dep) == Some(&None) && !plan.tasks[dep].is_group;
        for dep in Vec::from_iter(deps.filter(is_new)) {
            members.iter().try_for_each(|&task| link_stated(plan, task, dep))?;
        }
    }
    Ok(())
}
