//! Reads a GSD phase, which is a folder of plans, or one of its plans.
//!
//! A plan's tasks run in order, after the plans that it depends on. A plan is finished if its
//! summary exists.

mod file;
mod tags;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::error::ImportError;
use super::format::ImportFormat;
use super::front_matter::{FrontMatter, comparable, sort_key};
use super::input::{PlanInput, file_name};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use crate::model::Status;
use file::PlanFile;

const PLAN: &str = "plan.md";
const SUMMARY: &str = "summary.md";

pub struct Gsd;

impl PlanFormat for Gsd {
    fn usual_places(&self) -> &'static [&'static str] {
        &[".planning/phases/*"]
    }

    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        if !input.is_folder {
            return Ok(is_a_plan(&input.text));
        }
        let plans = files(input, PLAN)?;
        Ok(plans.iter().any(|(_, path)| input.read(path).is_ok_and(|text| is_a_plan(&text))))
    }

    fn takes_a_folder(&self) -> bool {
        true
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        let phase = match input.folder() {
            Some(folder) => file_name(folder),
            None => FrontMatter::of(&input.text).word("phase")?,
        };
        let mut plan = ImportedPlan::new(ImportFormat::Gsd, &phase);
        plan.is_named_by_path = true;

        let mut read = Vec::new();
        if input.is_folder {
            for (id, path) in files(input, PLAN)? {
                let file =
                    file::read(&mut plan, &input.read(&path)?, &id, Some(input.shown(&path)));
                read.push(file.map_err(|error| error.in_file(&path))?);
            }
        } else {
            let id = input.path().and_then(|path| id_of(path, PLAN)).unwrap_or_default();
            read.push(file::read(
                &mut plan,
                &input.text,
                &id,
                input.path().map(|it| input.shown(it)),
            )?);
            plan.part = Some(format!("{}.", read[0].id));
        }
        let summaries = files(input, SUMMARY)?.into_iter();
        let finished: HashSet<_> = summaries.map(|(id, _)| comparable(&id)).collect();
        // A phase with one plan may have only `PLAN.md` and `SUMMARY.md`.
        let is_finished = |id: &str| {
            finished.contains(&comparable(id)) || (read.len() == 1 && finished.contains(""))
        };
        for file in read.iter().filter(|file| is_finished(&file.id)) {
            plan.tasks[file.tasks.clone()].iter_mut().for_each(|task| task.status = Status::Done);
        }
        link(&mut plan, &read, is_finished)?;
        Ok(plan)
    }
}

fn is_a_plan(text: &str) -> bool {
    let (front, text) = (FrontMatter::of(text), text.to_ascii_lowercase());
    let starts_a_line = |tag: &str| text.lines().any(|line| line.trim_start().starts_with(tag));
    let has_its_keys = front.has("files_modified")
        || (front.has("phase") && front.has("plan") && front.has("wave"));
    has_its_keys
        || (starts_a_line("<objective>") && (starts_a_line("<task") || starts_a_line("<feature>")))
}

/// The files beside the input whose names end in `ending`, each with the id in front of that.
fn files(input: &PlanInput, ending: &str) -> Result<Vec<(String, PathBuf)>, ImportError> {
    let all = input.folder().map(|folder| input.list(folder)).transpose()?.unwrap_or_default();
    let mut found =
        Vec::from_iter(all.into_iter().filter_map(|it| Some((id_of(&it, ending)?, it))));
    found.sort_by_cached_key(|(id, _)| sort_key(id));
    Ok(found)
}

fn id_of(path: &Path, ending: &str) -> Option<String> {
    let name = file_name(path);
    let id = name.get(..name.to_ascii_lowercase().strip_suffix(ending)?.len())?;
    (id.is_empty() || id.ends_with('-')).then(|| id.trim_end_matches('-').to_owned())
}

fn link(
    plan: &mut ImportedPlan,
    files: &[PlanFile],
    is_finished: impl Fn(&str) -> bool,
) -> Result<(), ImportError> {
    let by_id: HashMap<_, _> = files.iter().map(|file| (comparable(&file.id), file)).collect();
    let first_wave = files.iter().filter_map(|file| file.wave).min();
    for file in files {
        let (first, mut is_linked) = (file.tasks.start, false);
        for name in &file.depends_on {
            let id = full_id(name, &file.id);
            let what = format!("{} → {name}", file.id);
            match by_id.get(&comparable(&id)) {
                Some(dep) => {
                    plan.link(first, dep.tasks.end - 1, Basis::Stated)?;
                    is_linked = true;
                }
                None if is_finished(&id) => is_linked = true,
                None if id.starts_with(|c: char| c.is_ascii_digit())
                    && phase_of(&id) != phase_of(&file.id) =>
                {
                    plan.remark(RemarkAction::Cut, what, "GSD takes another phase to be finished")
                }
                None if plan.part.is_some() => {
                    plan.hold(first, &format!("it depends on plan {id}; import the phase's folder"))
                }
                None => {
                    plan.report_missing_dep(first, name);
                    plan.hold(first, &format!("it depends on plan {name}, which is missing"));
                }
            }
        }
        if !is_linked && file.wave > first_wave {
            let why = "it depends on no plan of this phase, and GSD goes by depends_on";
            plan.remark(RemarkAction::Skipped, format!("the wave of {}", file.id), why);
        }
        plan.chain(Vec::new(), file.tasks.clone())?;
    }
    if plan.edges.iter().any(|edge| edge.basis == Basis::Inferred) {
        plan.remark(
            RemarkAction::Inferred,
            "the edges within a plan",
            "its tasks are done in order",
        );
    }
    Ok(())
}

/// The plan that `name` means in the `depends_on` of the plan `own`: `01` is in the same phase.
fn full_id(name: &str, own: &str) -> String {
    let name = name.rsplit('/').next().unwrap_or(name);
    let name = name.trim_end_matches(".md").trim_end_matches("-PLAN");
    match own.split_once('-') {
        Some((phase, _)) if !name.contains('-') => format!("{phase}-{name}"),
        _ => name.to_owned(),
    }
}

fn phase_of(id: &str) -> String {
    comparable(id.split('-').next().unwrap_or_default())
}
