//! Listing the files under a folder as git would see them in a fresh clone.
//!
//! Only `.gitignore` files count. A user's global excludes and `.git/info/exclude` do not travel
//! with the repository, so honouring them would give each machine its own keys.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::Gitignore;

use super::TreeError;
use crate::system::paths;

/// A larger `.gitignore` is passed over, as it could not be held in memory.
const MOST_RULE_BYTES: u64 = 100 << 20;

/// The `.gitignore` files that apply in a folder, innermost first.
#[derive(Clone, Default)]
struct Rules(Option<Rc<(Gitignore, Rules)>>);

impl Rules {
    fn entering(&self, folder: &Path) -> Self {
        let file = folder.join(".gitignore");
        // As in git, a line that cannot be read is passed over.
        if file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_RULE_BYTES) {
            Self(Some(Rc::new((Gitignore::new(file).0, self.clone()))))
        } else {
            self.clone()
        }
    }

    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let files = std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref());
        files
            .map(|(file, _)| file.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

pub struct Walker {
    /// The outermost folder whose `.gitignore` counts.
    top: PathBuf,
    /// The rules inside each folder seen so far; `None` for one that is itself ignored.
    rules: HashMap<PathBuf, Option<Rules>>,
}

impl Walker {
    pub fn new(workdir: &Path) -> Self {
        let mut walker = Self {
            top: paths::git_work_tree(workdir).unwrap_or(workdir).to_owned(),
            rules: HashMap::new(),
        };
        // A workdir that the repository around it ignores is a project of its own.
        if walker.rules_in(workdir).is_none() {
            walker = Self { top: workdir.to_owned(), rules: HashMap::new() };
        }
        walker
    }

    /// Everything but folders under `base`, entering only those that `enter` accepts. If `base`
    /// is ignored, then whoever named it wants it all, and nothing under it is skipped.
    pub fn files(
        &mut self,
        base: &Path,
        skip_ignored: bool,
        enter: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>, TreeError> {
        let mut files = Vec::new();
        let mut folders = vec![(base.to_owned(), self.rules_in(base).filter(|_| skip_ignored))];
        while let Some((folder, rules)) = folders.pop() {
            let entries = match fs::read_dir(&folder) {
                Err(error) if is_absence(&error) => continue,
                entries => entries.map_err(|error| TreeError::Unreadable(folder.clone(), error))?,
            };
            for entry in entries {
                let entry = entry.map_err(|error| TreeError::Unreadable(folder.clone(), error))?;
                let (path, is_folder) =
                    (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                if entry.file_name() == ".git"
                    || rules.as_ref().is_some_and(|rules| rules.ignore(&path, is_folder))
                {
                    continue;
                }
                if !is_folder {
                    files.push(path);
                } else if enter(&path) {
                    let inner = rules.as_ref().map(|rules| rules.entering(&path));
                    folders.push((path, inner));
                }
            }
        }
        Ok(files)
    }

    fn rules_in(&mut self, folder: &Path) -> Option<Rules> {
        let mut way: Vec<_> =
            folder.ancestors().take_while(|step| step.starts_with(&self.top)).collect();
        let mut rules = Some(Rules::default());
        while let Some(step) = way.pop() {
            let inner = || {
                rules
                    .as_ref()
                    .filter(|rules| !rules.ignore(step, true))
                    .map(|rules| rules.entering(step))
            };
            rules = self.rules.entry(step.to_owned()).or_insert_with(inner).clone();
        }
        rules
    }
}

/// The top of the git work tree that `workdir` is part of. One that ignores it does not count.
pub fn work_tree(workdir: &Path) -> Option<&Path> {
    paths::git_work_tree(workdir).filter(|top| Walker::new(workdir).top == *top)
}

/// Whether `error` says that there is nothing at a path.
pub fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
        || error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error())
}
