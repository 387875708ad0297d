//! The git directory of a checkout, which is thrown away after each use.
//!
//! `git worktree add` would share the user's branches, stash and settings, so that an agent's
//! `git stash` or `git switch -c` would change them. This shares only objects, and only one way.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Index, Repository, Result, edit, fields, nul_list, path};
use crate::system::file_stat::{self, FileKind};
use crate::system::paths;

/// The folders of a git directory that belong to git, to git-lfs or to topo. Git-lfs finds its
/// objects through the alternates.
const NOT_COPIED: [&str; 14] = [
    "branches",
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "sequencer",
    "topo",
    "worktrees",
];
/// Any other folder belongs to a tool. A small one may hold a filter's key, as git-crypt's does.
const MAX_TOOL_BYTES: u64 = 1 << 20;

/// The files of a git directory that borrows the repository's history and settings.
pub struct GitDirTemplate {
    written: Vec<(&'static str, Vec<u8>)>,
    /// The repository's own directory, and the files to copy from it.
    common: PathBuf,
    copied: Vec<PathBuf>,
}

impl GitDirTemplate {
    /// `reach` gives the path at which a process in the checkout finds one of the user's files.
    pub fn of(repository: &Repository, reach: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        let objects = path_clean::clean(repository.objects_dir()?);
        let common = objects.parent().unwrap_or(&repository.dir).to_owned();
        let hash = repository.git(&["rev-parse", "--show-object-format"]).line()?;
        let settings = reach(&common.join("config")).display().to_string();
        let settings = settings.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let config = format!(
            "[include]\npath = \"{settings}\"\n\
             [core]\nrepositoryformatversion = 1\nbare = false\nfsmonitor = false\n\
             sparseCheckout = false\n\
             [extensions]\nobjectformat = {hash}\n"
        );
        let refs = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags"];
        let private = repository.private_objects().map(|objects| objects.folder.clone());
        let alternates = [reach(&objects)].into_iter().chain(private);
        let alternates = alternates.flat_map(|it| [it.as_os_str().as_bytes(), b"\n"].concat());
        let written = vec![
            ("config", config.into_bytes()),
            ("objects/info/alternates", alternates.collect()),
            ("packed-refs", repository.git(&refs).args(["refs/remotes"]).bytes()?),
        ];
        let mut copied =
            Vec::from(["shallow", "info/exclude", "info/attributes"].map(PathBuf::from));
        copied.retain(|name| common.join(name).is_file());
        copied.extend(files_of_tools(&common)?);
        Ok(Self { written, common, copied })
    }

    /// Makes `top/.git`, with no index. `HEAD` is at `commit`, and on `branch` if one is given.
    pub fn write(&self, top: &Path, commit: Option<&str>, branch: Option<&str>) -> io::Result<()> {
        let dir = top.join(".git");
        let place = |name: &Path| {
            let file = dir.join(name);
            file.parent().map(fs::create_dir_all).transpose().map(|_| file)
        };
        paths::remove_all(&dir)?;
        fs::create_dir_all(dir.join("refs/heads"))?;
        for (name, bytes) in &self.written {
            fs::write(place(name.as_ref())?, bytes)?;
        }
        for name in &self.copied {
            fs::copy(self.common.join(name), place(name)?)?;
        }
        let branch = branch.map(|name| format!("refs/heads/{name}"));
        if let Some(branch) = &branch {
            fs::write(dir.join("HEAD"), format!("ref: {branch}\n"))?;
        }
        let holder = place(branch.as_deref().unwrap_or("HEAD").as_ref())?;
        commit.map_or(Ok(()), |commit| fs::write(holder, format!("{commit}\n")))
    }
}

fn files_of_tools(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let name = entry?.file_name();
        if NOT_COPIED.iter().all(|known| name != *known) {
            let mut found = file_stat::scan(&dir.join(&name), |_, _| true);
            found.retain(|_, stat| stat.kind == FileKind::File);
            if found.values().map(|stat| stat.size).sum::<u64>() <= MAX_TOOL_BYTES {
                files.extend(found.keys().map(|file| Path::new(&name).join(file)));
            }
        }
    }
    Ok(files)
}

impl Index {
    /// Makes the index hold `tree`, and notes which files in the folder match it. Only a file that
    /// has changed since the index last saw it is hashed. The `frozen` files are taken to match.
    pub fn reset(&self, tree: &str, frozen: &[PathBuf]) -> Result<()> {
        // Without `-i`, git refuses to replace the entry of a frozen file that has changed.
        self.git(&["read-tree", "-i", "--reset", tree]).run()?;
        let refresh = || self.git(&["update-index", "-q", "--ignore-submodules", "--refresh"]);
        let both = refresh().args(["--assume-unchanged", "-z", "--stdin"]).input(nul_list(frozen));
        // That fails if the tree lacks one of the files, which then needs no flag.
        both.allowing(1).or_else(|_| refresh().allowing(1)).map(drop)
    }

    /// Gives the git directory in `top` a copy of the index.
    pub fn share_with(&self, top: &Path) -> Result<()> {
        Ok(self.copy_to(&top.join(".git/index"))?)
    }

    /// The outermost paths in the folder that hold nothing but ignored files.
    pub fn ignored_paths(&self) -> Result<Vec<PathBuf>> {
        let status = ["status", "--porcelain", "-z", "--ignored", "--untracked-files=normal"];
        let listed = self.git(&status).args(["--no-renames", "--ignore-submodules=all"]).bytes()?;
        let ignored = fields(&listed).filter_map(|line| line.strip_prefix(b"!! "));
        Ok(ignored.map(|name| path(name.strip_suffix(b"/").unwrap_or(name))).collect())
    }

    /// The outermost folders that are not ignored, and hold no file that is in the index.
    pub fn untracked_folders(&self) -> Result<Vec<PathBuf>> {
        let listed = self
            .git(&["ls-files", "--others", "--directory", "--exclude-standard", "-z"])
            .bytes()?;
        Ok(fields(&listed).filter_map(|name| name.strip_suffix(b"/")).map(path).collect())
    }

    /// The submodules and nested repositories that are in the index.
    pub fn repositories(&self) -> Result<Vec<PathBuf>> {
        Ok(edit::repositories(&self.git(&["ls-files", "--stage", "-z"]).bytes()?))
    }
}
