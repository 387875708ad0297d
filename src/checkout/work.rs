//! Finds the parts of a worker's work that a diff does not hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::files::Checkout;
use crate::model::{Node, Pattern, Topology};
use crate::proof::{Scope, Tree, describe_file};
use crate::system::Launcher;
use crate::system::file_stat::{self, FileKind, FileStat};
use crate::system::git::{Edit, Index, Repository};
use crate::workspace::{GitWorkdir, Result, undo};

/// Folders that tools fill, and that nobody would call work. Hidden folders count as such too.
pub const CACHES: [&str; 2] = ["__pycache__", "node_modules"];

/// The paths are from the top of the work tree.
#[derive(Clone, Default)]
pub struct BeyondDiff {
    /// The checkout that holds the work, if it is one of this command's.
    pub checkout: Option<Arc<Checkout>>,
    /// New empty folders among the node's paths. They land with the diff.
    pub folders: Vec<PathBuf>,
    /// The outermost folders that the worker removed, with any ignored files in them.
    pub removed_folders: Vec<PathBuf>,
    /// New ignored paths among the node's files. They do not land.
    pub ignored: Vec<PathBuf>,
    /// Changed files in submodules and nested repositories. They cannot land.
    pub in_submodules: Vec<PathBuf>,
}

impl BeyondDiff {
    /// Compares the folder of `index`, which has the work staged, with the user's tree. `began` is
    /// when the worker was given the folder, if that is known.
    pub fn find(
        git: &GitWorkdir,
        index: &Index,
        node: &Node,
        diff: &[Edit],
        began: Option<SystemTime>,
    ) -> Result<Self> {
        let (top, user_top) = (index.folder(), &git.repository.top);
        let is_new = |path: &Path| FileStat::at(&user_top.join(path)).is_none();
        let is_own = |path: &Path| {
            let name = path.strip_prefix(&git.prefix).map(Path::to_string_lossy);
            let covers = |name: &str| node.outputs().any(|pattern| pattern.covers(name));
            name.is_ok_and(|name| node.files.is_empty() || covers(&name))
        };
        let is_cache = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            top.join(path).is_dir() && (name.starts_with('.') || CACHES.contains(&&*name))
        };
        let is_recent = |path: &Path| began.is_none_or(|began| is_newer(&top.join(path), began));
        let is_work =
            |path: &PathBuf| is_own(path) && is_new(path) && !is_cache(path) && is_recent(path);

        let mut ignored = index.ignored_paths()?;
        let mut folders = Vec::new();
        for outer in index.untracked_folders()? {
            let is_ignored = |path: &Path| ignored.iter().any(|it| path.starts_with(it));
            let inner =
                file_stat::scan(&top.join(&outer), |name, _| !is_ignored(&outer.join(name)));
            let inner = inner.into_iter().filter(|(_, stat)| stat.kind == FileKind::Folder);
            let all = inner.map(|(name, _)| outer.join(name)).chain([outer.clone()]);
            folders.extend(
                all.filter(|it| top.join(it).read_dir().is_ok_and(|mut it| it.next().is_none())),
            );
        }
        folders.retain(is_work);
        ignored.retain(is_work);

        // A new file may come from a build, so it counts only where the node says it writes.
        let is_declared = |path: &Path| !node.files.is_empty() && is_own(path);
        let mut in_submodules = Vec::new();
        for path in index.repositories()? {
            let written = match began {
                Some(began) => changed_since(began, [user_top, top], &path)?,
                None => uncommitted(&git.repository.launcher, top, &path)?,
            };
            in_submodules.extend(written.into_iter().filter(|it| !is_new(it) || is_declared(it)));
        }
        let removed = diff.iter().filter(|edit| edit.after.is_none()).filter_map(|edit| {
            undo::folders_of(&edit.path).filter(|it| FileStat::at(&top.join(it)).is_none()).last()
        });
        let removed_folders =
            BTreeSet::from_iter(removed).into_iter().map(Path::to_owned).collect();
        Ok(Self { checkout: None, folders, removed_folders, ignored, in_submodules })
    }
}

fn is_newer(path: &Path, than: SystemTime) -> bool {
    path.symlink_metadata().and_then(|found| found.modified()).is_ok_and(|time| time >= than)
}

/// The files of the repository at `path` that were written or removed in the checkout since `began`.
fn changed_since(began: SystemTime, tops: [&Path; 2], path: &Path) -> Result<Vec<PathBuf>> {
    let [user_top, top] = tops;
    let (then, now) = (files_in(user_top, path)?, files_in(top, path)?);
    let written = now.iter().filter(|file| {
        is_newer(&top.join(file), began)
            && describe_file(&top.join(file)).ok() != describe_file(&user_top.join(file)).ok()
    });
    let removed = then.difference(&now).filter(|file| !is_newer(&user_top.join(file), began));
    Ok(written.chain(removed).cloned().collect())
}

/// The uncommitted files of the repository at `top/path`.
fn uncommitted(launcher: &Launcher, top: &Path, path: &Path) -> Result<Vec<PathBuf>> {
    let Some(inner) = Repository::at(launcher, &top.join(path)) else { return Ok(Vec::new()) };
    Ok(inner.uncommitted()?.iter().map(|file| path.join(file)).collect())
}

/// The files in the repository at `top/path` that its `.gitignore` files leave in.
fn files_in(top: &Path, path: &Path) -> Result<BTreeSet<PathBuf>> {
    if !top.join(path).join(".git").exists() {
        return Ok(BTreeSet::new());
    }
    let scope = Scope::new(Some(top.join(path)), Path::new("/"), &Topology::default());
    let files = Tree::new(&scope).paths(&Pattern::everything())?;
    let names = files.iter().filter_map(|file| file.strip_prefix(top).ok());
    Ok(names.filter(|name| !name.iter().any(|it| it == CACHES[0])).map(Path::to_owned).collect())
}
