//! One checkout: its files, its git directory, and what its processes see.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, fs, io};

use super::mirror::{FileCopy, Mirror};
use super::project_copy::{CheckoutOptions, ProjectCopy, SeparateFolder, keeping_time};
use super::tools;
use crate::document;
use crate::proof::Scope;
use crate::system::git::Index;
use crate::system::mount::{Access, Mount};
use crate::system::{Launcher, ProcessView, Relocation, atomic, file_time, paths};
use crate::workspace::{GitWorkdir, IoContext, Result, Snapshot, Workspace, undo};

pub struct Checkout {
    pub git: GitWorkdir,
    /// topo's index, which is kept outside the checkout. The checkout's own git uses a copy.
    pub index: Index,
    /// A private folder that holds the checkout. Its siblings with the same stem are private too.
    pub(super) home: PathBuf,
    pub(super) files: Mirror,
    /// The copy, or the overlay's upper folder, for each of the project copy's separate folders.
    separate: Vec<Mirror>,
    /// The sandbox's temporary folder and caches.
    private_folders: Vec<PathBuf>,
    /// `None` for a mounted checkout.
    pub(super) relocation: Option<Relocation>,
    view: Arc<ProcessView>,
    /// When the user's tree was read for the files that the checkout now has.
    pub taken: SystemTime,
}

/// The top of a checkout in `home`. It is named like the repository, as some tools use that name.
pub fn top_in(git: &GitWorkdir, home: &Path) -> PathBuf {
    home.join(git.repository.top.file_name().unwrap_or("root".as_ref()))
}

impl Checkout {
    /// Makes an empty checkout in `home`.
    pub(super) fn new(
        git: &GitWorkdir,
        project: &ProjectCopy,
        options: &CheckoutOptions,
        home: &Path,
    ) -> Result<Self> {
        paths::remove_all(home).writing(home)?;
        let (real, files) = (&git.repository.top, Mirror::new(top_in(git, home))?);
        let index = Index::empty(&git.repository, &home.with_extension("index"))?;
        let own = |nth| Mirror::new(home.with_extension(format!("separate-{nth}")));
        let separate = (0..project.separate.len()).map(own).collect::<Result<Vec<_>>>()?;
        let pairs = project.separate.iter().zip(&separate);

        let (mut view, mut relocation) = (ProcessView::default(), None);
        if let Some(mounter) = &options.mounter {
            view = mounter.view(&files.folder, home, pairs.map(mount_of).collect());
        } else {
            let relocation = relocation.insert(Relocation::default());
            relocation.add(real, &files.folder);
            for (SeparateFolder { real, named, .. }, own) in pairs {
                [real, named].into_iter().for_each(|path| relocation.add(path, &own.folder));
            }
            view.env.extend(relocation.moved_variables(&git.repository.launcher));
            link_siblings(real, home);
        }
        view.env.splice(..0, tools::own_daemons().into_iter().chain(tools::pnpm_store(real)));
        Ok(Self {
            private_folders: options
                .mounter
                .iter()
                .flat_map(|it| it.private_folders(home))
                .collect(),
            git: git.clone(),
            index: index.over(&files.folder),
            home: home.to_owned(),
            files,
            separate,
            relocation,
            view: Arc::new(view),
            taken: project.taken,
        })
    }

    /// Makes every file, ignored or not, what it is in the project copy. Sources and what was built
    /// from them go back together, or a build would trust the newer of the two.
    pub(super) fn reset(&mut self, launcher: &Launcher, project: &ProjectCopy) -> Result<()> {
        if !self.top().canonicalize().is_ok_and(|real| real == self.top()) {
            return Err(io::Error::other("the checkout was moved")).writing(self.top());
        }
        let copy = |file: &FileCopy, is_ignored: bool| match &self.relocation {
            None => keeping_time(file),
            Some(relocation) if is_ignored => {
                match relocation.rewrite(&file.from, file.stat, &file.to)? {
                    true => file_time::set_modified(&file.to, file.stat.modified),
                    false => keeping_time(file),
                }
            }
            // What was built has the old path inside it, so every source must look newer.
            Some(_) => {
                file.write().and_then(|()| file_time::set_modified(&file.to, SystemTime::now()))
            }
        };
        let Mirror { folder, copies, .. } = &project.files;
        self.files.discard_changes()?;
        let is_ignored = |file: &FileCopy| project.ignored.holding(file.name).is_some();
        self.files.update(launcher, folder, copies, |file| copy(file, is_ignored(file)))?;
        for (shared, own) in project.separate.iter().zip(&mut self.separate) {
            own.discard_changes()?;
            let Mirror { folder, copies, .. } = &shared.files;
            match shared.is_overlaid {
                true => drop(Mirror::new(work_folder(own))?),
                false => drop(own.update(launcher, folder, copies, |file| copy(file, true))?),
            }
        }
        for folder in &self.private_folders {
            paths::remove_all(folder).and_then(|()| fs::create_dir_all(folder)).writing(folder)?;
        }
        self.taken = project.taken;
        let folder = self.folder();
        fs::create_dir_all(&folder).writing(&folder)?;
        project.nested.write_git_dirs(self.top())
    }

    /// Gives the checkout a new git directory whose index holds the tree `staged`.
    pub(super) fn reset_git(
        &self,
        project: &ProjectCopy,
        head: Option<&str>,
        branch: Option<&str>,
        staged: &str,
    ) -> Result<()> {
        project.template.write(self.top(), head, branch).writing(self.top())?;
        self.index.reset(staged, &project.bases.frozen())?;
        Ok(self.index.share_with(self.top())?)
    }

    /// Copies the files at `names` from the folder `staged`, and removes those that it lacks.
    pub fn apply<'p>(
        &self,
        names: impl IntoIterator<Item = &'p PathBuf>,
        staged: &Path,
    ) -> Result<()> {
        let (top, spare) = (self.top(), self.home.with_extension("file"));
        let (written, removed): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|path| paths::is_plain_file(staged, path));
        for path in removed.into_iter().filter(|path| paths::is_plain_file(top, path)) {
            fs::remove_file(top.join(path)).writing(top)?;
            let inner = undo::folders_of(path).take_while(|it| !self.git.prefix.starts_with(it));
            inner.for_each(|folder| drop(fs::remove_dir(top.join(folder))));
        }
        for path in written {
            let write = || {
                // An ignored file or link may be where a folder is needed, or the reverse.
                for step in Vec::from_iter(path.ancestors()).into_iter().rev().skip(1) {
                    let is_folder = top.join(step).symlink_metadata().map(|found| found.is_dir());
                    if is_folder.is_ok_and(|is_folder| is_folder == (step == path)) {
                        paths::remove_all(&top.join(step))?;
                    }
                }
                undo::copy_unsynced(&staged.join(path), &spare)?;
                undo::inherit_permissions(&spare, &top.join(path))?;
                undo::put(&spare, &top.join(path))
            };
            write().writing(&top.join(path))?;
        }
        Ok(())
    }

    /// Makes the linked worktrees that were added under the mount name their git directory by its
    /// path on disk. Outside the mount, git would take them for plain folders.
    pub fn relink_worktrees(&self) -> Result<()> {
        for entry in fs::read_dir(self.top().join(".git/worktrees")).into_iter().flatten().flatten()
        {
            let seen = document::read_text(&entry.path().join("gitdir")).unwrap_or_default();
            let Ok(name) = Path::new(seen.trim_end()).strip_prefix(self.seen_top()) else {
                continue;
            };
            if name.ends_with(".git") && paths::is_plain_file(self.top(), name) {
                let link = [b"gitdir: ", entry.path().as_os_str().as_encoded_bytes()].concat();
                atomic::write(&self.top().join(name), &link).writing(self.top())?;
            }
        }
        Ok(())
    }

    /// Where the checkout is on disk. Topo reads it here, outside any mount.
    pub fn top(&self) -> &Path {
        &self.files.folder
    }

    /// The checkout's counterpart of the workdir, on disk.
    pub fn folder(&self) -> PathBuf {
        path_clean::clean(self.top().join(&self.git.prefix))
    }

    /// The checkout's counterpart of the user's `file`, on disk, if that is in the work tree.
    pub(super) fn own_copy_of(&self, file: &Path) -> Option<PathBuf> {
        Some(self.top().join(file.strip_prefix(&self.git.repository.top).ok()?))
    }

    /// The files of the checkout that a proof would cover.
    pub(super) fn scope(&self, workspace: &Workspace, graph: &Snapshot) -> Scope {
        let file =
            self.own_copy_of(workspace.file()).unwrap_or_else(|| workspace.file().to_owned());
        Scope::new(Some(self.folder()), &file, &graph.topology).for_checkout_of(&graph.scope)
    }

    /// The mark of the processes that gates start here.
    pub fn gate_mark(&self) -> PathBuf {
        self.home.with_extension("gates")
    }

    /// For a copied checkout, each of the user's folders that it has a copy of, and that copy.
    pub fn copies(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.relocation.iter().flat_map(Relocation::folders)
    }

    /// The top as the checkout's processes see it.
    pub fn seen_top(&self) -> &Path {
        if self.relocation.is_some() { self.top() } else { &self.git.repository.top }
    }

    /// The folder that the checkout's processes start in.
    pub fn seen_folder(&self) -> PathBuf {
        path_clean::clean(self.seen_top().join(&self.git.prefix))
    }

    /// A launcher whose processes are in this checkout.
    pub fn launcher(&self, outside: &Launcher) -> Launcher {
        outside.with_view(&self.view)
    }

    /// `path_list` with its entries in the project moved to the checkout, except for the first.
    pub(super) fn search_path(&self, path_list: &OsString) -> OsString {
        let moved = env::split_paths(path_list).enumerate().map(|(nth, entry)| {
            let relocation = self.relocation.as_ref().filter(|_| nth > 0);
            relocation.and_then(|it| it.apply_to(entry.as_os_str())).unwrap_or(entry.into())
        });
        env::join_paths(moved).unwrap_or_else(|_| path_list.clone())
    }

    /// Whether only one process may be started at a time. An overlay cannot be mounted twice.
    pub(super) fn has_overlays(&self) -> bool {
        let mut mounts = self.view.mounts.iter().flat_map(|mounts| &mounts.list);
        mounts.any(|mount| matches!(mount.access, Access::Overlay { .. }))
    }

    /// Whether anything has been written since the reset, apart from `expected` paths.
    pub(super) fn has_changes_beyond(&self, expected: impl Fn(&Path) -> bool) -> bool {
        self.files.changes().iter().any(|path| !path.ends_with(".git") && !expected(path))
            || self.separate.iter().any(|own| !own.changes().is_empty())
    }
}

fn work_folder(upper: &Mirror) -> PathBuf {
    upper.folder.with_added_extension("work")
}

fn mount_of((shared, own): (&SeparateFolder, &Mirror)) -> Mount {
    if !shared.is_overlaid {
        return Mount::new(&own.folder, &shared.real, Access::Writable);
    }
    let access = Access::Overlay { upper: own.folder.clone(), work: work_folder(own) };
    Mount::new(&shared.files.folder, &shared.real, access)
}

/// Links the project's neighbours into `home`, so that a path such as `../common` works. A folder
/// that cannot be listed leaves the checkout without them, which most projects never notice.
fn link_siblings(top: &Path, home: &Path) {
    let entries = top.parent().map(fs::read_dir).into_iter().flatten().flatten().flatten();
    for sibling in entries.filter(|it| !home.starts_with(it.path()) && it.file_name() != ".git") {
        let _ = symlink(sibling.path(), home.join(sibling.file_name()));
    }
}
