//! The user's tree as a commit that nothing points to, and a worker's folder as a diff from one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Error, GitWorkdir, Result, Snapshot, Workspace};
use crate::document::Viewer;
use crate::model::{Node, Pattern, Setting, Topology};
use crate::proof::{Scope, Tree, describe_file};
use crate::system::git::{Author, Diff, Index, TreeEntry};
use crate::system::{atomic, paths};

/// Takes the user's tree as it stands, again and again, hashing only what has changed.
pub struct BaseBuilder {
    pub git: GitWorkdir,
    pub(super) index: Index,
}

impl BaseBuilder {
    pub fn new(git: &GitWorkdir, scratch: &Path) -> Result<Self> {
        std::fs::create_dir_all(scratch).map_err(|error| Error::unwritable(scratch, &error))?;
        let index = Index::like_the_users(&git.repository, &scratch.join("survey.index"))?;
        Ok(Self { git: git.clone(), index })
    }

    /// Uncommitted and untracked files are in it, and the ignored ones that a node of the graph names.
    pub fn tree(&self, graph: Option<&Snapshot>) -> Result<String> {
        self.index.take_all_readable()?;
        if let Some(Snapshot { scope, topology, .. }) = graph {
            take_named(&self.index, scope, topology.nodes.iter().flat_map(Node::paths))?;
        }
        Ok(self.index.tree()?)
    }

    /// What has changed since `commit`.
    pub fn since(&self, commit: &str) -> Result<Diff> {
        self.tree(None)?;
        Ok(self.index.since(commit)?)
    }

    /// The tree as a commit on top of `HEAD`, so that a worker has the history to look at.
    pub fn commit(&self, graph: Option<&Snapshot>) -> Result<String> {
        let repository = &self.git.repository;
        let (tree, head) = (self.tree(graph)?, repository.resolve("HEAD")?);
        let message = "The working tree, as topo found it\n";
        Ok(repository.commit(&tree, head.as_deref(), message, Author::Topo)?)
    }
}

impl Workspace {
    /// The user's tree, between landings.
    pub fn base_builder(&self, base_builder: &BaseBuilder) -> Result<String> {
        let (snapshot, _calm) = self.lock_shared()?;
        base_builder.commit(Some(&snapshot))
    }

    /// Whether the work differs from `commit` by nothing but what was `landed`.
    pub fn has_only_landings(
        &self,
        base_builder: &BaseBuilder,
        commit: &str,
        landed: &BTreeMap<PathBuf, Option<TreeEntry>>,
    ) -> Result<bool> {
        let (snapshot, _calm) = self.lock_shared()?;
        base_builder.tree(Some(&snapshot))?;
        Ok(base_builder.index.since(commit)?.iter().all(|edit| {
            snapshot.scope.is_bookkeeping(&base_builder.git.repository.top.join(&edit.path))
                || landed.get(&edit.path) == Some(&edit.after)
        }))
    }

    /// Gives an attempt its own copy of the graph, whose workdir is `workdir`, and returns its path. In a
    /// worktree, given with its site, it goes where the real one is. Failing that it goes in `spare`.
    pub fn copy_graph(
        &self,
        workdir: &Path,
        worktree: Option<(&GitWorkdir, &Path)>,
        spare: &Path,
    ) -> Result<PathBuf> {
        let in_tree = worktree.and_then(|(git, top)| {
            Some(top.join(self.file.strip_prefix(&git.repository.top).ok()?))
        });
        let copy = Self::at(in_tree.unwrap_or_else(|| spare.join(super::FILE_NAME)), None);
        let (document, workdir) = (self.read()?, paths::tidy(workdir));
        let mut moved = None;
        if copy.workdir(&document.topology).map(|found| paths::tidy(&found))
            != Some(workdir.clone())
        {
            let mut topology = Topology::clone(&document.topology);
            let way = paths::relative(copy.folder(), &workdir);
            topology.settings.set(Setting::Workdir, &way.to_string_lossy());
            moved = document.rewrite(&topology, Viewer::Keep)?;
        }
        paths::remove_all(&copy.file)
            .and_then(|()| atomic::create(&copy.file, moved.as_ref().unwrap_or(&document).bytes()))
            .map_err(|error| Error::unwritable(&copy.file, &error))?;
        Ok(copy.file)
    }
}

impl GitWorkdir {
    /// What has been done in `index`'s folder since `base`, by whatever means: commits, staging and
    /// stashes there make no difference. Ignored files count only if `node` says that it writes them.
    pub fn work_since(&self, index: &Index, base: &str, node: &Node) -> Result<Diff> {
        self.take(index, node)?;
        let diff = index.since(base)?;
        match self.moved_out_of_sight(index, &diff)? {
            moved if moved.is_empty() => Ok(diff),
            moved => Ok(index.take(&moved).and_then(|()| index.since(base))?),
        }
    }

    /// The ignored files that hold what `diff` removes and no commit has. To land half of such a move
    /// would be to delete the only copy.
    fn moved_out_of_sight(&self, index: &Index, diff: &Diff) -> Result<Vec<PathBuf>> {
        let size = |file: PathBuf| {
            file.symlink_metadata().ok().map(|found| found.len()).filter(|&size| size > 0)
        };
        let removed = diff.iter().filter(|edit| edit.after.is_none());
        let mut removed: Vec<_> =
            removed.filter(|edit| size(self.repository.top.join(&edit.path)).is_some()).collect();
        if !removed.is_empty() {
            let committed = self.repository.contents_of_head()?;
            removed.retain(|edit| {
                edit.before.as_ref().is_some_and(|entry| !committed.contains(&entry.id))
            });
        }
        if removed.is_empty() {
            return Ok(Vec::new());
        }
        let lost = || removed.iter().map(|edit| self.repository.top.join(&edit.path));
        let sizes: BTreeSet<_> = lost().filter_map(size).collect();
        let contents: BTreeSet<_> = lost().filter_map(|file| describe_file(&file).ok()?).collect();
        let mut ignored = index.ignored_files()?;
        ignored.retain(|path| {
            let file = index.folder().join(path);
            size(file.clone()).is_some_and(|size| sizes.contains(&size))
                && describe_file(&file)
                    .is_ok_and(|found| found.is_some_and(|found| contents.contains(&found)))
        });
        Ok(ignored)
    }

    /// The same folder as a tree, for later work to be compared with.
    pub fn tree_of(&self, index: &Index, node: &Node) -> Result<String> {
        self.take(index, node)?;
        Ok(index.tree()?)
    }

    fn take(&self, index: &Index, node: &Node) -> Result<()> {
        index.take_all()?;
        self.take_outputs(index, node)
    }

    /// Takes the ignored files that `node` says it writes. Before a checkout, that has them removed, so
    /// that what another attempt left is not taken for this one's.
    pub fn take_outputs(&self, index: &Index, node: &Node) -> Result<()> {
        let workdir = index.folder().join(&self.prefix);
        if workdir.is_dir() {
            let scope = Scope::new(Some(workdir), Path::new("/"), &Topology::default());
            take_named(index, &scope, node.files.iter().chain(&node.artifacts))?;
        }
        Ok(())
    }
}

/// Takes the files of those `patterns` that name something ignored.
fn take_named<'a>(
    index: &Index,
    scope: &Scope,
    patterns: impl Iterator<Item = &'a Pattern>,
) -> Result<()> {
    let (top, workdir) = (index.folder(), scope.workdir()?);
    let from_top = |path: &Path| path.strip_prefix(top).ok().map(Path::to_owned);
    // Git will not look behind a link, or into another repository.
    let is_ours = |path: &PathBuf| {
        let folder = top.join(path.parent().unwrap_or(path));
        top.join(path).symlink_metadata().is_ok()
            && folder.canonicalize().is_ok_and(|real| real == folder)
            && paths::git_work_tree(&folder)
                .is_none_or(|found| found == top || !found.starts_with(top))
    };
    let mut named: BTreeMap<PathBuf, BTreeSet<&Pattern>> = BTreeMap::new();
    for pattern in patterns.filter(|pattern| !pattern.base().is_empty()) {
        named
            .entry(from_top(&workdir.join(pattern.base())).unwrap_or_default())
            .or_default()
            .insert(pattern);
    }
    let (mut tree, mut files) = (Tree::new(scope), BTreeSet::new());
    for base in
        index.ignored(&named.keys().filter(|base| is_ours(base)).cloned().collect::<Vec<_>>())?
    {
        for pattern in named.remove(&base).unwrap_or_default() {
            files.extend(tree.paths(pattern)?.iter().filter_map(|file| from_top(file)));
        }
    }
    files.retain(|file| paths::is_plain_file(top, file) && is_ours(file));
    Ok(index.take(&Vec::from_iter(files))?)
}
