//! Git, as a store of trees and a way to merge.
//!
//! This module works through private index files. It never writes the user's index, `HEAD` or
//! stash, and never runs a hook.

mod branches;
mod command;
mod diff;
mod drivers;
mod edit;
mod index;
mod objects;
mod ownership;
mod pipes;
mod private_dir;
mod staging;
mod state;
mod version;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use command::Git;
pub use command::{GitError, Result};
pub use diff::Drivers;
pub use edit::{Diff, Edit, TreeEntry, keep_modes_of};
pub use index::Index;
pub use private_dir::GitDirTemplate;
pub use state::Head;
pub use version::why_too_old;

use super::private_objects::PrivateObjects;
use super::{Launcher, paths};

/// The identity for topo's internal commits, and the fallback when the user has set none.
const TOPO_IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "topo"),
    ("GIT_AUTHOR_EMAIL", "topo@localhost"),
    ("GIT_COMMITTER_NAME", "topo"),
    ("GIT_COMMITTER_EMAIL", "topo@localhost"),
];

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    /// The work tree's own git directory.
    pub dir: PathBuf,
    pub launcher: Launcher,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The user, whose commits are signed if `commit.gpgSign` says so.
    User,
    /// topo itself, whose commits are never signed.
    Topo,
}

impl Repository {
    /// Opens the repository at `top`. Does not run git, because every command calls this.
    pub fn at(launcher: &Launcher, top: &Path) -> Option<Self> {
        let dir = paths::git_dir(top)?;
        dir.join("HEAD").is_file().then(|| Self {
            top: top.to_owned(),
            dir,
            launcher: launcher.clone(),
        })
    }

    fn private_objects(&self) -> Option<&PrivateObjects> {
        self.launcher.objects().filter(|objects| objects.git_dir == self.dir)
    }

    /// Creates a repository in `dir` for the folder `top`, without adding a `.git` to `top`.
    pub fn init(launcher: &Launcher, top: &Path, dir: &Path) -> Result<Self> {
        Git::new(launcher, top, &["init", "--quiet", "--bare", "--template="]).args([dir]).run()?;
        Ok(Self { top: top.to_owned(), dir: dir.to_owned(), launcher: launcher.clone() })
    }

    /// Creates a repository in `dir` that can read this one's objects, and keeps new ones to itself.
    pub fn borrowing_copy(&self, dir: &Path) -> Result<Self> {
        let format = self.git(&["rev-parse", "--show-object-format"]).line()?;
        let init = ["init", "--quiet", "--bare", "--template=", "--object-format", &format];
        Git::new(&self.launcher, &self.top, &init).args([dir]).run()?;
        std::fs::write(
            dir.join("objects/info/alternates"),
            self.objects_dir()?.as_os_str().as_bytes(),
        )?;
        Ok(Self { dir: dir.to_owned(), ..self.clone() })
    }

    fn git(&self, args: &[&str]) -> Git {
        Git::of(self, &self.top, args)
    }

    /// The value of a setting that is true or false, if the user has set it.
    fn flag(&self, name: &str) -> Result<Option<bool>> {
        Ok(self.git(&["config", "--type=bool", "--get", name]).answer()?.map(|it| it == "true"))
    }

    /// Whether the user's git takes a file's executable bit from the disk.
    pub fn trusts_modes(&self) -> Result<bool> {
        Ok(self.flag("core.fileMode")?.unwrap_or(true))
    }

    /// The contents of `path` in `tree`, if it is a file.
    pub fn read(&self, tree: &str, path: &Path) -> Option<Vec<u8>> {
        self.git(&["cat-file", "blob", &format!("{tree}:{}", path.to_str()?)]).bytes().ok()
    }

    /// The commit that `name` refers to, if any. `HEAD` gives `None` before the first commit.
    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        let name = format!("{name}^{{commit}}");
        self.git(&["rev-parse", "--quiet", "--verify", "--end-of-options", &name]).answer()
    }

    /// The merge base of `other`'s `HEAD` and `ours`. `other` may be a separate clone.
    pub fn fork_point(&self, other: &Self, ours: &str) -> Result<Option<String>> {
        let shared = [("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.objects_dir()?)];
        other.git(&["merge-base", "HEAD", ours]).envs(shared).answer()
    }

    pub fn commit(
        &self,
        tree: &str,
        parent: Option<&str>,
        message: &str,
        author: Author,
    ) -> Result<String> {
        let commit = |signing| {
            let parent = parent.into_iter().flat_map(|parent| ["-p", parent]);
            self.git(&["commit-tree", signing, tree]).args(parent).input(message)
        };
        if author == Author::User && self.flag("commit.gpgSign")? == Some(true) {
            return commit("-S").in_foreground().line().map_err(|error| {
                GitError::new(format!("cannot sign a commit, as commit.gpgSign asks: {error}"))
            });
        }
        match (author == Author::User).then(|| commit("--no-gpg-sign").line()) {
            Some(Ok(commit)) => Ok(commit),
            _ => commit("--no-gpg-sign").envs(TOPO_IDENTITY).line(),
        }
    }

    /// The branch that is checked out, though it may have no commit yet.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git(&["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// The ids of the files in `HEAD`.
    pub fn contents_of_head(&self) -> Result<HashSet<String>> {
        let Some(head) = self.resolve("HEAD")? else { return Ok(HashSet::new()) };
        let listed = self.git(&["ls-tree", "-r", "-z", &head]).bytes()?;
        // MODE TYPE ID, a tab, and the path.
        let ids = fields(&listed).filter_map(|line| line.split(u8::is_ascii_whitespace).nth(2));
        Ok(ids.map(|id| String::from_utf8_lossy(id).into_owned()).collect())
    }

    /// The tracked files that a sparse checkout omits from the work tree.
    pub fn outside_sparse_checkout(&self) -> Result<HashSet<PathBuf>> {
        let listed = self.git(&["ls-files", "-t", "-z"]).bytes()?;
        Ok(fields(&listed).filter_map(|line| line.strip_prefix(b"S ")).map(path).collect())
    }

    /// The files under `folder` in the user's index and in those of submodules, by their paths from it.
    pub fn tracked(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let list = self.git(&["-C"]).args([folder]).args([
            "ls-files",
            "--cached",
            "--recurse-submodules",
            "-z",
        ]);
        Ok(fields(&list.bytes()?).map(path).collect())
    }

    /// The files and nested repositories that the user has added to git, or that `git add` would.
    pub fn tracked_or_addable(&self) -> Result<HashSet<PathBuf>> {
        let list = ["ls-files", "--cached", "--others", "--exclude-standard", "-z"];
        Ok(fields(&self.git(&list).bytes()?).map(path).collect())
    }

    /// The `paths` that match an ignore rule, whether or not they are tracked.
    pub fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        index::ignored_by(|args| self.git(args), paths)
    }

    /// The paths that `git status` lists as changed or untracked.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames"]);
        let listed =
            status.args(["--untracked-files=normal", "--ignore-submodules=none"]).bytes()?;
        // Two status letters, a space, and the path.
        Ok(fields(&listed).filter_map(|line| line.get(3..)).map(path).collect())
    }

    pub fn has(&self, object: &str) -> bool {
        self.git(&["cat-file", "-e", object]).run().is_ok()
    }

    /// The submodules in the user's index.
    pub fn submodules(&self) -> Result<Vec<PathBuf>> {
        Ok(edit::repositories(&self.git(&["ls-files", "--stage", "-z"]).bytes()?))
    }
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The fields of output that was asked for with `-z`.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Input for a command that takes `-z`.
fn nul_list<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat())
        .collect()
}
