//! Reads the tasks of one `NN-MM-PLAN.md`.

use std::ops::Range;

use super::tags::{self, Tag, plain};
use crate::interop::import::commands;
use crate::interop::import::error::ImportError;
use crate::interop::import::front_matter::{FrontMatter, refuse_conflicts};
use crate::interop::import::markdown;
use crate::interop::import::plan::ImportedPlan;
use crate::interop::import::task::PlanTask;
use crate::model::markdown::{code, unfenced};
use crate::model::{Attribute, GateKind, text};

/// The tags that can give a task its title, best first. A checkpoint often has no name.
const TITLES: [&str; 5] = ["name", "title", "what-built", "decision", "action"];

pub struct PlanFile {
    pub id: String,
    /// The indexes of its tasks in the imported plan. Never empty.
    pub tasks: Range<usize>,
    pub depends_on: Vec<String>,
    pub wave: Option<u32>,
}

/// Adds the tasks of the plan in `text`. `id` is from the file's name, and may be blank.
pub fn read(
    plan: &mut ImportedPlan,
    text: &str,
    id: &str,
    path: Option<String>,
) -> Result<PlanFile, ImportError> {
    refuse_conflicts(text)?;
    let front = FrontMatter::of(text);
    // The keys of its tasks start with the id, so it is cleaned as they will be.
    let id = text::one_line(&if id.is_empty() { id_in(&front)? } else { id.to_owned() });
    let (top, all_files) = (tags::outermost(front.body), front.list("files_modified")?);
    let objective = plain(tags::content(&top, "objective").unwrap_or_default());
    let whole_plan =
        path.map(|it| format!("Read {} for the context. Do only this task.", code(it)));

    let list = tags::content(&top, "tasks").unwrap_or(front.body);
    let mut found = tags::outermost(list);
    found.retain(|tag| tag.name == "task" || tag.name == "feature");
    let (first, mut counted) = (plan.tasks.len(), (0, 1));
    for (tag, number) in found.iter().zip(1..) {
        let offset = list.as_ptr().addr() - text.as_ptr().addr() + tag.offset;
        counted = (offset, counted.1 + text[counted.0..offset].matches('\n').count());
        let parts = tag.content.map(tags::outermost);
        let Some(parts) = parts.filter(|parts| parts.iter().all(|part| part.name != "task")) else {
            return Err(ImportError::at(counted.1, format!("this <{0}> has no </{0}>", tag.name)));
        };
        let mut task = task(tag, &parts, &format!("{id}.{number}"), counted.1);
        task.note_shared("The objective of its plan", &objective);
        task.note("The plan", whole_plan.as_deref().unwrap_or_default());
        task.set(Attribute::Track, &id);
        let is_for_a_person =
            tag.attribute("type").is_some_and(|it| it.to_lowercase().starts_with("checkpoint"));
        if is_for_a_person {
            task.set(Attribute::Gate, GateKind::Human);
        }
        let at = plan.push(task)?;

        match tags::content(&parts, "files").map(plain) {
            Some(files) => paths(&files).for_each(|path| plan.claim(at, path)),
            None if is_for_a_person => {}
            None => all_files.iter().for_each(|path| plan.claim(at, path)),
        }
        let verify = tags::outermost(tags::content(&parts, "verify").unwrap_or_default());
        let automated =
            verify.iter().filter(|it| it.name == "automated").filter_map(|it| it.content);
        let automated = Vec::from_iter(automated.map(|it| unquoted(&plain(it))));
        if !automated.is_empty() && !is_for_a_person {
            commands::offer_gate(plan, at, &automated.join("\n"));
        }
    }
    // A stray tag in the prose can pair with one in a task, and so hide that task.
    let is_an_end = |line: &&str| line.trim().eq_ignore_ascii_case("</task>");
    let ends = text.lines().filter(is_an_end).count();
    if ends > found.len() {
        let problem = format!("it has {ends} of </task>, but only {} can be read", found.len());
        return Err(ImportError::new(problem, "put stray tags in backticks, and import it again"));
    }
    let Some(last) = plan.tasks[first..].last_mut() else {
        return Err(ImportError::new(
            "it has no <task> and no <feature>",
            "check that it is a GSD plan",
        ));
    };
    for name in ["verification", "success_criteria"] {
        let criteria = plain(tags::content(&top, name).unwrap_or_default());
        criteria.lines().filter(|line| !line.ends_with(':')).for_each(|line| last.accept(line));
    }
    let (depends_on, wave) = (front.list("depends_on")?, front.word("wave")?.parse().ok());
    Ok(PlanFile { id, tasks: first..plan.tasks.len(), depends_on, wave })
}

/// The id that the front matter gives: `02-01` for `phase: 02-invoices` and `plan: 01`.
fn id_in(front: &FrontMatter) -> Result<String, ImportError> {
    let (phase, plan) = (front.word("phase")?, front.word("plan")?);
    Ok(match phase.split('-').next().unwrap_or_default() {
        _ if plan.is_empty() => "plan".into(),
        phase if phase.is_empty() || plan.contains('-') => plan,
        phase => format!("{phase}-{plan}"),
    })
}

fn task(tag: &Tag, parts: &[Tag], name: &str, line: usize) -> PlanTask {
    let title = tag.attribute("name").or(TITLES.iter().find_map(|it| tags::content(parts, it)));
    let title = plain(title.or(tag.content).unwrap_or_default());
    let title = title.lines().next().unwrap_or_default();
    let is_numbered = |start: &str| start.to_lowercase().starts_with("task ") && start.len() < 12;
    let title =
        title.split_once(':').filter(|(start, _)| is_numbered(start)).map_or(title, |it| it.1);
    let mut task = PlanTask::new(name, line, &markdown::title(title));

    let mut closed = parts.iter().filter_map(|it| Some((&*it.name, plain(it.content?)))).peekable();
    if closed.peek().is_none() {
        task.describe(&plain(tag.content.unwrap_or_default()));
    }
    for (name, content) in closed {
        match name {
            "name" | "files" => {}
            "action" => task.describe(&content),
            "acceptance_criteria" | "done" => task.accept(&content),
            "verify" => {
                task.note("Verify", &content.replace("<automated>", "").replace("</automated>", ""))
            }
            _ => task.note(&name.replace(['-', '_'], " "), &content),
        }
    }
    task
}

/// The paths in `<files>`, which has commas or a line for each, and remarks after them.
fn paths(files: &str) -> impl Iterator<Item = &str> {
    let entries = files.lines().flat_map(|line| line.split(','));
    let words = entries
        .filter_map(|entry| entry.trim_start_matches([' ', '-', '*', '\t']).split(' ').next());
    let is_a_path = |word: &&str| {
        !word.starts_with('(')
            && !word.ends_with(')')
            && !["", "none", "n/a"].contains(&&*word.to_lowercase())
    };
    words.map(|word| word.trim_matches(['`', '"'])).filter(is_a_path)
}

/// A command without the backticks or the fence around it.
fn unquoted(command: &str) -> String {
    let inline = command.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    unfenced(command).or(inline).unwrap_or(command).to_owned()
}
