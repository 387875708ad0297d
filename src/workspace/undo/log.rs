//! The undo log: records a landing's changes to the user's tree before they are made.
//!
//! `topo/landing` in the git directory holds the log (`journal.json`), the user's files in
//! `earlier/`, the new files in `later/` until they are placed, and the diffs for `topo branch` in
//! `record/`, `record-2/` and so on. A landing is open exactly while `journal.json` exists.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::files;
use crate::model::Id;
use crate::system::git::Repository;
use crate::system::paths::Spellings;
use crate::system::{atomic, crash, paths};
use crate::workspace::archive::{self, LandedDiff};
use crate::workspace::{Context, Error, GitWorkdir, IoContext, Result};

const FILE: &str = "journal.json";

/// Maps each path to its [`files::state`].
pub type FileStates = BTreeMap<PathBuf, Option<String>>;

fn folder(repository: &Repository) -> PathBuf {
    repository.dir.join("topo/landing")
}

pub fn is_open(repository: &Repository) -> bool {
    folder(repository).join(FILE).exists()
}

/// The stored undo log. Repository paths are relative, so it can be moved with a landing open.
#[derive(Serialize, Deserialize)]
pub struct UndoRecord {
    pub node: Id,
    #[serde(with = "paths::any_bytes")]
    pub graph: PathBuf,
    #[serde(rename = "vault", with = "paths::any_bytes")]
    state_dir: PathBuf,
    #[serde(with = "paths::any_bytes")]
    workdir: PathBuf,
    #[serde(rename = "yard", with = "paths::any_bytes")]
    pub temp_root: PathBuf,
    pub head: Option<String>,
    /// The key of the receipt about to be written. Set once every gate has passed.
    pub key: Option<String>,
    /// The same for the other nodes of its batch.
    #[serde(default)]
    pub others: Vec<(Id, String)>,
    steps: Vec<UndoStep>,
}

#[derive(Serialize, Deserialize)]
struct UndoStep {
    #[serde(with = "paths::any_bytes")]
    path: PathBuf,
    earlier: Option<String>,
    later: Option<String>,
    /// The mode of each parent folder, deepest first. `None` for a folder that did not exist.
    folders: Vec<Option<u32>>,
}

pub struct UndoLog {
    repository: Repository,
    folder: PathBuf,
    pub record: UndoRecord,
}

impl UndoLog {
    /// Removes the last landing's files, and returns the folder to write the new ones in.
    pub fn staging_folder(repository: &Repository) -> Result<PathBuf> {
        let (folder, later) = (folder(repository), folder(repository).join("later"));
        let made = paths::remove_all(&folder).and_then(|()| fs::create_dir_all(&later));
        made.map(|()| later).writing(&folder)
    }

    /// Backs up the user's files and writes the log. The new files must be in the staging folder.
    /// `files` are the paths to change, each with its expected state.
    pub fn open<'a>(
        git: &GitWorkdir,
        graph: &Path,
        state_dir: &Path,
        node: &Id,
        temp_root: &Path,
        files: impl Iterator<Item = (&'a Path, Option<String>)>,
    ) -> Result<Self> {
        let (repository, top) = (git.repository.clone(), &git.repository.top);
        let folder = folder(&repository);
        let (earlier, later) = (folder.join("earlier"), folder.join("later"));

        let mut steps = Vec::new();
        for (path, expected) in files {
            if paths::is_plain_file(top, path) {
                let file = top.join(path);
                files::copy(&file, &earlier.join(path)).writing(&folder)?;
                files::inherit_permissions(&later.join(path), &file).writing(&folder)?;
            }
            let mode = |folder: &Path| {
                let found = top.join(folder).symlink_metadata().ok().filter(fs::Metadata::is_dir);
                found.map(|found| found.permissions().mode())
            };
            steps.push(UndoStep {
                path: path.to_owned(),
                earlier: expected,
                later: files::state(&later, path)?,
                folders: files::folders_of(path).map(mode).collect(),
            });
        }
        refuse_mixed_case(&later, &steps)?;
        // Removals go first, because a folder may replace a file, or a file a folder.
        steps.sort_by_key(|step| step.later.is_some());
        crash::point();

        let record = UndoRecord {
            node: node.clone(),
            graph: paths::relative(top, graph),
            state_dir: paths::relative(&repository.dir, state_dir),
            workdir: git.prefix.clone(),
            temp_root: temp_root.to_owned(),
            head: repository.resolve("HEAD")?,
            key: None,
            others: Vec::new(),
            steps,
        };
        let undo_log = Self { repository, folder, record };
        undo_log.save().map(|()| undo_log)
    }

    /// Reads the undo log of the open landing, if there is one.
    pub fn read(repository: &Repository) -> Result<Option<Self>> {
        let folder = folder(repository);
        match fs::read(folder.join(FILE)).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
            Ok(record) => Ok(Some(Self { repository: repository.clone(), folder, record })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => {
                let folder = paths::friendly(&folder);
                let fix = format!("check the tree against the files in {folder}, then delete that");
                Err(Error::stuck(format!("the undo log of a landing cannot be read: {error}"), fix))
            }
        }
    }

    fn save(&self) -> Result<()> {
        let saved = atomic::write_json(&self.folder.join(FILE), &self.record);
        crash::point();
        saved.writing(&self.folder)
    }

    pub fn top(&self) -> &Path {
        &self.repository.top
    }

    /// The folder with the user's files from before the landing.
    pub fn earlier(&self) -> PathBuf {
        self.folder.join("earlier")
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.record.steps.iter().map(|step| &step.path)
    }

    /// Places the new files. Stops at a file that changed since the merge, and returns its path.
    pub fn place(&mut self) -> Result<Option<PathBuf>> {
        for nth in 0..self.record.steps.len() {
            let UndoStep { path, earlier, later, .. } = &self.record.steps[nth];
            let file = self.top().join(path);
            if files::state(self.top(), path)? != *earlier
                || !self.respell_folders(path).writing(&file)?
            {
                // Drop the steps that did not run, so that an undo ignores their files.
                let path = path.clone();
                self.record.steps.truncate(nth);
                return self.save().map(|()| Some(path));
            }
            let placed = match later {
                Some(_) => files::put(&self.folder.join("later").join(path), &file),
                None => fs::remove_file(&file).map(|()| {
                    let inner = |folder: &&Path| !self.record.workdir.starts_with(folder);
                    self.prune(files::folders_of(path).take_while(inner));
                }),
            };
            placed.writing(&file)?;
            crash::point();
        }
        Ok(None)
    }

    /// Renames the folders of `path` whose case this landing changes. Where the file system ignores
    /// case, a folder that still holds ignored files would otherwise keep its old name. Returns
    /// false if `path` opens something in another case that is no part of this landing.
    fn respell_folders(&self, path: &Path) -> io::Result<bool> {
        let opened = Spellings::under(self.top()).opened_as(path);
        let Some(renames) = folder_renames(&opened, path, &self.record.steps) else {
            return Ok(false);
        };
        let rename = |(from, to)| fs::rename(self.top().join(from), self.top().join(to));
        renames.into_iter().try_for_each(rename).map(|()| true)
    }

    fn prune<'a>(&self, folders: impl Iterator<Item = &'a Path>) {
        folders.for_each(|folder| drop(fs::remove_dir(self.top().join(folder))));
    }

    /// A file that has returned to its earlier state, as one would after `git stash`.
    pub fn first_not_applied(&self) -> Result<Option<&Path>> {
        for step in self.record.steps.iter().filter(|step| step.earlier != step.later) {
            if files::state(self.top(), &step.path)? == step.earlier {
                return Ok(Some(&step.path));
            }
        }
        Ok(None)
    }

    /// Whether `HEAD` has moved, in which case a commit may hold the landing's files.
    pub fn has_head_moved(&self) -> bool {
        !self.record.steps.is_empty()
            && self.repository.resolve("HEAD").is_ok_and(|head| head != self.record.head)
    }

    /// Returns the files that match neither their earlier nor their placed state.
    pub fn changed_since(&self) -> Result<FileStates> {
        let mut changed = FileStates::new();
        for UndoStep { path, earlier, later, .. } in &self.record.steps {
            let now = files::state(self.top(), path)?;
            changed.extend((now != *earlier && now != *later).then(|| (path.clone(), now)));
        }
        Ok(changed)
    }

    /// Records that the gates passed. `batch` has each diff with its receipt's key, starting with
    /// this log's node. Those receipts now mean that the landing must be kept.
    pub fn passed(&mut self, batch: &[(String, LandedDiff)]) -> Result<()> {
        for (nth, (_, landed)) in batch.iter().enumerate().filter(|(_, it)| !it.1.diff.is_empty()) {
            landed.write(&self.repository, &self.record_folder(nth))?;
        }
        let mut keys = batch.iter().map(|(key, landed)| (landed.node.clone(), key.clone()));
        (self.record.key, self.record.others) = (keys.next().map(|(_, key)| key), keys.collect());
        self.save()
    }

    fn record_folder(&self, nth: usize) -> PathBuf {
        self.folder.join(if nth == 0 { "record".into() } else { format!("record-{}", nth + 1) })
    }

    /// Archives the diffs and closes the landing, once its nodes have their receipts.
    pub fn keep(self) -> Result<()> {
        let landed = self.repository.dir.join(&self.record.state_dir).join(archive::LANDED);
        let records = (0..=self.record.others.len()).map(|nth| self.record_folder(nth));
        for record in records.filter(|record| record.exists()) {
            crash::point();
            // Keep the originals, as git may not have all their content: a filter can strip output.
            let _ = fs::rename(self.earlier(), record.join("earlier"));
            archive::next_in(&landed).and_then(|to| fs::rename(&record, to)).writing(&record)?;
        }
        crash::point();
        self.close()
    }

    /// Restores each file that is still as placed, or as a gate `made` it. Returns the other files,
    /// which someone else has changed.
    pub fn undo(&self, made: &FileStates, context: &Context) -> Result<BTreeSet<PathBuf>> {
        let mut left = BTreeSet::new();
        for step in self.record.steps.iter().rev() {
            let UndoStep { path, earlier, later, folders } = step;
            let (file, now) = (self.top().join(path), files::state(self.top(), path)?);
            if now.is_none() && earlier.is_some() {
                self.move_ignored_files_from(path, context)?;
            }
            let is_ours = (now == *later || made.get(path) == Some(&now))
                && (now.is_some() || !files::is_obstructed(self.top(), path, &HashSet::new()));
            match earlier {
                _ if now == *earlier => {}
                _ if !is_ours => {
                    left.insert(path.clone());
                    continue;
                }
                None => fs::remove_file(&file).writing(&file)?,
                Some(_) => self.restore(step).writing(&file)?,
            }
            let new = files::folders_of(path).zip(folders).take_while(|(_, mode)| mode.is_none());
            self.prune(new.map(|(folder, _)| folder));
            crash::point();
        }
        Ok(left)
    }

    /// Makes room for a file at `path`, if only ignored files are in the way, as when a gate has
    /// left a cache in the folder that replaced the file. They may be the user's, so they are kept.
    fn move_ignored_files_from(&self, path: &Path, context: &Context) -> Result<()> {
        let found = Vec::from_iter(files::obstructions(self.top(), path));
        if found.is_empty() || self.repository.ignored(&found)?.len() < found.len() {
            return Ok(());
        }
        let home = self.repository.dir.join(&self.record.state_dir).join("displaced");
        let folder = archive::next_in(&home).writing(&home)?;
        for name in &found {
            let file = self.top().join(name);
            files::copy(&file, &folder.join(name)).writing(&folder)?;
            fs::remove_file(&file).writing(&file)?;
        }
        context.warn(format!(
            "these ignored files were in the way of an undo, and are now in {}: {}",
            paths::friendly(&folder),
            files::names(&found)
        ));
        Ok(())
    }

    fn restore(&self, UndoStep { path, folders, .. }: &UndoStep) -> io::Result<()> {
        self.respell_folders(path)?;
        let folders: Vec<_> = files::folders_of(path).zip(folders).collect();
        for (folder, mode) in folders.into_iter().rev() {
            let folder = self.top().join(folder);
            if let (Ok(()), Some(mode)) = (fs::create_dir(&folder), mode) {
                fs::set_permissions(&folder, fs::Permissions::from_mode(*mode))?;
            }
        }
        let copy = self.folder.join("returning");
        files::copy(&self.earlier().join(path), &copy)?;
        files::put(&copy, &self.top().join(path))
    }

    /// Limits the log to the files that an undo `left`, so that later undos ignore the rest.
    pub fn leave_open_for(&mut self, left: &BTreeSet<PathBuf>) -> Result<()> {
        self.record.steps.retain(|step| left.contains(&step.path));
        self.record.key = None;
        self.save()
    }

    pub fn close(self) -> Result<()> {
        fs::remove_file(self.folder.join(FILE)).writing(&self.folder)?;
        crash::point();
        // If this removal fails, the next landing removes what is left.
        let _ = paths::remove_all(&self.folder);
        Ok(())
    }
}

/// Fails if the staging folder has merged two spellings of a folder, as a file system that ignores
/// case does. A file that is staged under another path would be taken for one to remove.
fn refuse_mixed_case(later: &Path, steps: &[UndoStep]) -> Result<()> {
    let paths: HashSet<_> = steps.iter().map(|step| &step.path).collect();
    let mut staged = Spellings::under(later);
    for UndoStep { path, .. } in steps.iter().filter(|step| step.later.is_none()) {
        let other = staged.opened_as(path);
        if !paths.contains(&other) && staged.is_plain_file(&other) {
            let (path, other) = (path.display(), other.display());
            let why = format!("this file system ignores case, and would store {path} as {other}");
            return Err(Error::refused(why, "give the folder one spelling throughout the work"));
        }
    }
    Ok(())
}

/// The renames that make the path `opened` into `wanted`, from which it differs at most in case.
/// `None` if the file's own name differs, or that of a folder in which `steps` change nothing.
fn folder_renames<'a>(
    opened: &'a Path,
    wanted: &'a Path,
    steps: &[UndoStep],
) -> Option<Vec<(&'a Path, &'a Path)>> {
    let pairs = opened.ancestors().zip(wanted.ancestors());
    let renames: Vec<_> = pairs.filter(|(from, to)| from.file_name() != to.file_name()).collect();
    let is_ours = |from: &Path| from != opened && steps.iter().any(|it| it.path.starts_with(from));
    renames.iter().all(|(from, _)| is_ours(from)).then_some(renames)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_that_a_landing_moves_files_from_change_case() {
        let step = |path: &str| UndoStep {
            path: path.into(),
            earlier: None,
            later: None,
            folders: Vec::new(),
        };
        let steps = [step("Src/Ui/a"), step("src/ui/a"), step("docs/b"), step("c")];
        let renames = |opened: &str, wanted: &str| {
            let renames = folder_renames(Path::new(opened), Path::new(wanted), &steps)?;
            Some(renames.iter().map(|(from, _)| format!("{} ", from.display())).collect::<String>())
        };
        assert_eq!(renames("src/ui/a", "src/ui/a").unwrap(), "");
        assert_eq!(renames("Src/Ui/a", "src/ui/a").unwrap(), "Src/Ui Src ");
        assert_eq!(renames("Docs/b", "docs/b"), None);
        assert_eq!(renames("C", "c"), None);
    }
}
