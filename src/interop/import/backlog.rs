//! Reads a Backlog.md project: a file for each task, with its status and dependencies in its front
//! matter. A task's boxes are its acceptance criteria, and do not decide its state.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::error::ImportError;
use super::format::ImportFormat;
use super::front_matter::{FrontMatter, comparable, refuse_conflicts, sort_key};
use super::input::{PlanInput, file_name};
use super::marks::{bullet, checkbox};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::{Attribute, Setting, Status, text};

pub struct Backlog;

struct Config {
    project: String,
    /// The last of the board's statuses, which is the only one that counts as finished.
    finished: String,
    prefix: String,
}

struct BacklogTask {
    task: PlanTask,
    status: String,
    priority: String,
    dependencies: Vec<String>,
    files: Vec<String>,
}

impl PlanFormat for Backlog {
    fn usual_places(&self) -> &'static [&'static str] {
        &["backlog", ".backlog"]
    }

    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        let is_a_task = |text: &str| {
            ["id", "title", "status"].map(|it| FrontMatter::of(text).has(it)) == [true; 3]
        };
        let Some(top) = top(input).filter(|_| input.is_folder) else {
            return Ok(is_a_task(&input.text));
        };
        let files = task_files(input, top)?;
        Ok(files.iter().any(|path| input.read(path).is_ok_and(|text| is_a_task(&text))))
    }

    fn takes_a_folder(&self) -> bool {
        true
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        let config = Config::read(input)?;
        let mut plan = ImportedPlan::new(ImportFormat::Backlog, &config.project);
        plan.settings.set(Setting::Project, &text::one_line(&config.project));

        let (mut tasks, mut others) = (Vec::new(), HashMap::new());
        if !input.is_folder {
            tasks.push(read_task(&input.text, input.path(), &config)?);
        }
        for path in top(input).map(|top| task_files(input, top)).transpose()?.unwrap_or_default() {
            let text = input.read(&path)?;
            if !FrontMatter::of(&text).has("id") && !file_name(&path).contains(" - ") {
                plan.remark(
                    RemarkAction::Skipped,
                    input.shown(&path),
                    "it has no id, so it is no task",
                );
                continue;
            }
            let read = read_task(&text, Some(&path), &config).map_err(|it| it.in_file(&path))?;
            match input.is_folder {
                true => tasks.push(read),
                false => _ = others.insert(read.task.key.clone(), read.task.is_over()),
            }
        }
        tasks.sort_by_cached_key(|it| sort_key(&it.task.key));

        let (mut dependencies, mut counts) = (Vec::new(), HashMap::new());
        for BacklogTask { task, status, priority, dependencies: named, files } in tasks {
            *counts.entry(task.key.clone()).or_insert(0) += 1;
            let at = plan.push(task)?;
            match Status::from_word(&status) {
                Some(Status::Blocked | Status::Killed) => {
                    plan.hold(at, &format!("its status was {status}"))
                }
                Some(Status::Done) if !plan.tasks[at].is_over() => {
                    let why = format!("only the last status, {}, is finished", config.finished);
                    plan.remark(
                        RemarkAction::Inferred,
                        format!("that {} is open", plan.tasks[at].name),
                        &why,
                    );
                }
                _ => {}
            }
            plan.prioritise(at, &priority);
            files.iter().for_each(|path| plan.claim(at, path));
            dependencies.push(named);
        }
        plan.part = (!input.is_folder).then(|| format!("{}\n", plan.tasks[0].key));
        for (at, named) in dependencies.iter().enumerate() {
            for name in named {
                let key = config.key(name);
                match (plan.find(&key), others.get(&key)) {
                    (Some(dep), _) if counts.get(&key) == Some(&1) => {
                        plan.link(at, dep, Basis::Stated)?
                    }
                    (Some(_), _) => {
                        plan.hold(at, &format!("it depends on {name}, an id that two tasks have"))
                    }
                    (None, Some(true)) => {}
                    (None, Some(false)) => {
                        plan.hold(at, &format!("it depends on {name}; import the whole folder"))
                    }
                    (None, None) => {
                        plan.report_missing_dep(at, name);
                        plan.hold(at, &format!("it depends on {name}, which is missing"));
                    }
                }
            }
        }
        for folder in top(input).into_iter().filter(|_| input.is_folder) {
            for folder in ["drafts", "archive"].map(|name| folder.join(name)) {
                if !input.list(&folder).unwrap_or_default().is_empty() {
                    plan.remark(
                        RemarkAction::Skipped,
                        input.shown(&folder),
                        "these are not on the board",
                    );
                }
            }
        }
        Ok(plan)
    }
}

/// The folder that holds `tasks/` and `config.yml`.
fn top(input: &PlanInput) -> Option<&Path> {
    let folder = input.folder()?;
    let is_inside = folder.ends_with("tasks") || folder.ends_with("completed");
    let above = folder.parent().filter(|above| is_inside && input.has(above));
    above.or(Some(folder).filter(|_| input.is_folder))
}

fn task_files(input: &PlanInput, top: &Path) -> Result<Vec<PathBuf>, ImportError> {
    let mut files = match top.ends_with("tasks") {
        true => input.list(top)?,
        false => [input.list(&top.join("tasks"))?, input.list(&top.join("completed"))?].concat(),
    };
    files.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")));
    Ok(files)
}

impl Config {
    fn read(input: &PlanInput) -> Result<Self, ImportError> {
        let places = top(input).into_iter().flat_map(|top| {
            [
                top.join("config.yml"),
                top.join("config.yaml"),
                top.with_file_name("backlog.config.yml"),
            ]
        });
        let Some(path) = places.into_iter().find(|path| input.has(path)) else {
            return Self::parse("");
        };
        let text = input.read(&path)?;
        Self::parse(text.strip_prefix("---").unwrap_or(&text)).map_err(|error| {
            ImportError { line: error.line.map(|line| line - 1), ..error }.in_file(&path)
        })
    }

    fn parse(yaml: &str) -> Result<Self, ImportError> {
        let text = format!("---\n{yaml}\n---\n");
        let config = FrontMatter::of(&text);
        Ok(Self {
            project: config.word("project_name")?,
            finished: config.list("statuses")?.pop().unwrap_or("Done".into()),
            prefix: config.list("task_prefix")?.pop().unwrap_or("task".into()),
        })
    }

    /// The form in which ids are compared. A bare number has the project's prefix.
    fn key(&self, id: &str) -> String {
        match id.starts_with(|c: char| c.is_ascii_digit()) {
            true => comparable(&format!("{}-{id}", self.prefix)),
            false => comparable(id),
        }
    }
}

fn read_task(text: &str, path: Option<&Path>, config: &Config) -> Result<BacklogTask, ImportError> {
    refuse_conflicts(text)?;
    let front = FrontMatter::of(text);
    let (id, status) = (front.word("id")?, front.word("status")?);
    if id.is_empty() {
        return Err(ImportError::at(1, "this task has no id in its front matter"));
    }
    let mut task = PlanTask::new(&id, 1, &front.word("title")?);
    task.key = config.key(&id);
    let is_completed = path.and_then(Path::parent).is_some_and(|it| it.ends_with("completed"));
    if is_completed || status.eq_ignore_ascii_case(&config.finished) {
        task.status = Status::Done;
    }
    let track = front.list("milestone")?.into_iter().chain(front.list("labels")?).next();
    task.set(Attribute::Track, track.unwrap_or_default());

    let (mut prose, mut is_in_criteria) = (String::new(), false);
    for line in front.body.lines() {
        let heading =
            line.trim().strip_prefix('#').map(|it| it.trim_matches(['#', ' ']).to_lowercase());
        if let Some(heading) = &heading {
            is_in_criteria = ["acceptance criteria", "definition of done"]
                .iter()
                .any(|it| heading.starts_with(it));
        }
        let is_marker = line.trim().starts_with("<!--") && line.trim().ends_with("-->");
        match checkbox(bullet(line.trim()).1).filter(|_| is_in_criteria) {
            Some((_, criterion)) => task.accept(without_index(criterion)),
            None if is_marker => {}
            None if heading.is_some_and(|it| is_in_criteria || it == "description") => {}
            None => prose.extend([if line.starts_with("## ") { "#" } else { "" }, line, "\n"]),
        }
    }
    task.describe(&prose);
    task.note("Part of", &front.word("parent_task_id")?);
    let dependencies = front.list("dependencies")?;
    let dependencies =
        dependencies.iter().flat_map(|list| list.split(',')).map(|it| it.trim().to_owned());
    Ok(BacklogTask {
        task,
        status,
        priority: front.word("priority")?,
        dependencies: dependencies.filter(|name| !name.is_empty()).collect(),
        files: front.list("modified_files")?,
    })
}

/// A criterion without the `#1` that numbers it.
fn without_index(criterion: &str) -> &str {
    let text =
        criterion.strip_prefix('#').map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
    text.filter(|text| text.starts_with(' ')).unwrap_or(criterion)
}
