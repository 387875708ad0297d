//! Gives spec-kit's tasks their files. A name with no folder, such as `shelf.py`, is usually short
//! for a path that another task gives in full, or for a file that the project has.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::line;
use crate::interop::import::plan::ImportedPlan;
use crate::interop::import::summary::RemarkAction;
use crate::model::Pattern;

/// The paths that end in each file name.
type PathsByName = HashMap<String, BTreeSet<String>>;

/// Sets the files of each task from its text, which is at the same index in `texts`.
pub fn resolve(plan: &mut ImportedPlan, texts: &[&str], project: Option<&Path>) {
    let named = Vec::from_iter(texts.iter().map(|text| line::paths(text)));
    let in_plan = by_name(named.iter().flatten().filter(|it| !is_bare(it)).map(Pattern::to_string));
    let in_tree = OnceCell::new();

    for (at, paths) in named.iter().enumerate() {
        for (nth, path) in paths.iter().enumerate() {
            let name = &*path.to_string();
            let is_short_for = |own: &Pattern| !is_bare(own) && file_name(own.path()) == name;
            if !is_bare(path)
                || project.is_some_and(|top| top.join(name).symlink_metadata().is_ok())
            {
                plan.claim(at, name);
                continue;
            } else if paths.iter().any(is_short_for) {
                continue;
            }
            let in_tree = in_tree.get_or_init(|| by_name(project.into_iter().flat_map(files_in)));
            let known = [&in_plan, in_tree].into_iter().filter_map(|paths| paths.get(name));
            let matches: BTreeSet<_> = known.flat_map(|paths| paths.iter().take(2)).collect();
            match matches.first() {
                Some(only) if matches.len() == 1 => plan.claim(at, only),
                Some(_) => {
                    let what = format!("the file {name} of {}", plan.tasks[at].name);
                    plan.remark(RemarkAction::Skipped, what, "several paths end in that name");
                }
                None if is_beside_an_earlier_one(name, &paths[..nth]) => {}
                None => plan.claim(at, name),
            }
        }
    }
}

fn is_bare(path: &Pattern) -> bool {
    !path.to_string().contains('/') && !path.is_glob()
}

/// After `src/a.rs`, a bare `b.rs` is a file in some folder, and not one at the top.
fn is_beside_an_earlier_one(name: &str, earlier: &[Pattern]) -> bool {
    let is_alike = |it: &Pattern| Path::new(it.path()).extension() == Path::new(name).extension();
    !name.starts_with(char::is_uppercase) && earlier.iter().any(|it| !is_bare(it) && is_alike(it))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn by_name(paths: impl Iterator<Item = String>) -> PathsByName {
    let mut found = PathsByName::new();
    for path in paths {
        found.entry(file_name(&path).to_owned()).or_default().insert(path);
    }
    found
}

/// The files of the project that are neither hidden nor ignored. Links are not followed.
fn files_in(top: &Path) -> impl Iterator<Item = String> {
    let walk =
        ignore::WalkBuilder::new(top).parents(false).git_global(false).require_git(false).build();
    let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|it| it.is_file()));
    files.filter_map(move |entry| Some(entry.path().strip_prefix(top).ok()?.to_str()?.to_owned()))
}
