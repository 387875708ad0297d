//! Finds plans in the places where their tools keep them.

use std::path::{Path, PathBuf};

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::{PlanInput, file_name};
use super::{Import, ImportOptions, detect};
use crate::model::text;
use crate::system::paths::friendly;

pub struct FoundPlan {
    pub path: PathBuf,
    /// The plan's size, or why importing it would fail.
    pub contents: Result<PlanSize, ImportError>,
}

pub struct PlanSize {
    pub format: ImportFormat,
    pub tasks: usize,
    pub open: usize,
}

pub fn find_plans(project: &Path) -> Vec<FoundPlan> {
    let top = PlanInput::of_folder(project, project);
    let read = |path: PathBuf| {
        let import = top.found(&path).and_then(|it| Import::read(it, &ImportOptions::default()));
        let contents = import.map(|Import { plan, .. }| {
            let tasks = || plan.tasks.iter().filter(|it| it.left_out.is_none() && !it.is_group);
            let open = tasks().filter(|task| !task.is_over()).count();
            PlanSize { format: plan.format, tasks: tasks().count(), open }
        });
        FoundPlan { path, contents }
    };
    top.folder().into_iter().flat_map(|folder| plans_in(&top, folder)).map(read).collect()
}

/// The one plan in a folder that is not itself a plan, such as `.kiro` with a single spec.
pub fn only_plan_in(input: &PlanInput) -> Result<PlanInput, ImportError> {
    let Some(folder) = input.folder() else { return Err(holds_no_plan()) };
    let mut found = plans_in(input, folder);
    // The folder may be part of the way to a usual place, as `.kiro/specs` is.
    for above in folder.ancestors().skip(1).take(3).filter(|above| input.has(above)) {
        found.extend(plans_in(input, above).into_iter().filter(|it| it.starts_with(folder)));
    }
    found.sort();
    found.dedup();
    match &found[..] {
        [] => Err(holds_no_plan()),
        [only] => input.found(only),
        all => Err(ImportError::new(
            format!(
                "it holds {} plans: {}",
                all.len(),
                text::some(all.iter().map(|it| friendly(it)))
            ),
            "import them one at a time",
        )),
    }
}

fn holds_no_plan() -> ImportError {
    ImportError::new(
        "it is a folder that holds no plan",
        "`topo import` lists this project's plans",
    )
}

/// The usual places under `top` that hold a plan, or a file that is too broken to tell.
fn plans_in(input: &PlanInput, top: &Path) -> Vec<PathBuf> {
    let places = ImportFormat::ALL.iter().flat_map(|&format| detect::reader(format).usual_places());
    let mut found = Vec::from_iter(places.flat_map(|place| matching(input, top, place)));
    // Tools keep other files beside their plans, such as designs in `docs/plans`.
    found.retain(|path| !matches!(input.found(path).and_then(|it| detect::format(&it)), Ok(None)));
    found
}

fn matching(input: &PlanInput, top: &Path, place: &str) -> Vec<PathBuf> {
    place.split('/').fold(vec![top.to_owned()], |folders, part| {
        let entries = folders.iter().flat_map(|folder| input.list(folder).unwrap_or_default());
        match part.strip_prefix('*') {
            Some(end) => entries.filter(|path| file_name(path).ends_with(end)).collect(),
            None => folders.iter().map(|it| it.join(part)).filter(|it| it.exists()).collect(),
        }
    })
}
