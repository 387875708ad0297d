//! Questions about folders.

use std::path::{Component, Path, PathBuf};

/// The git work tree that holds `path`, which must be absolute.
pub fn git_work_tree(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The way from the folder `from` to `to`. Both must be absolute and free of links.
pub fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

/// Resolves `.` and `..` without asking the disk, for a path that may not exist.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            Component::CurDir => {}
            name => tidy.push(name),
        }
    }
    tidy
}

/// `path` as someone in the current directory would most easily type it.
pub fn friendly(path: &Path) -> String {
    let here = std::env::current_dir().ok();
    match here.filter(|here| path.starts_with(here) && here.parent().is_some()) {
        Some(here) => relative(&here, path).display().to_string(),
        None => path.display().to_string(),
    }
}
