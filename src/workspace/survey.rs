//! The user's tree as a commit that nothing points to, and a worker's folder as a diff from one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Error, Result, Site, Snapshot, Workspace};
use crate::document::Viewer;
use crate::model::{Node, Pattern, Setting, Topology};
use crate::proof::{Scope, Tree};
use crate::system::git::{Author, Diff, Entry, Index};
use crate::system::{atomic, paths};

/// Takes the user's tree as it stands, again and again, hashing only what has changed.
pub struct Survey {
    pub site: Site,
    pub(super) index: Index,
}

impl Survey {
    pub fn new(site: &Site, scratch: &Path) -> Result<Self> {
        let index = Index::like_the_users(&site.repository, &scratch.join("survey.index"))?;
        Ok(Self { site: site.clone(), index })
    }

    /// Uncommitted and untracked files are in it, and the ignored ones that some node names.
    pub(super) fn tree(&self, snapshot: &Snapshot) -> Result<String> {
        self.index.take_all_readable()?;
        let named = snapshot.topology.nodes.iter().flat_map(Node::paths);
        take_named(&self.index, &snapshot.scope, named)?;
        Ok(self.index.tree()?)
    }

    /// The same as a commit on top of `HEAD`, so that a worker has the history to look at.
    pub(super) fn commit(&self, snapshot: &Snapshot) -> Result<String> {
        let repository = &self.site.repository;
        let (tree, head) = (self.tree(snapshot)?, repository.resolve("HEAD")?);
        let message = "The working tree, as topo found it\n";
        Ok(repository.commit(&tree, head.as_deref(), message, Author::Topo)?)
    }
}

impl Workspace {
    /// The user's tree, between landings.
    pub fn survey(&self, survey: &Survey) -> Result<String> {
        let (snapshot, _calm) = self.load_calm()?;
        survey.tree(&snapshot)
    }

    /// Whether the work differs from `commit` by nothing but what was `landed`.
    pub fn has_only_landings(
        &self,
        survey: &Survey,
        commit: &str,
        landed: &BTreeMap<PathBuf, Option<Entry>>,
    ) -> Result<bool> {
        let (snapshot, _calm) = self.load_calm()?;
        survey.tree(&snapshot)?;
        Ok(survey.index.since(commit)?.iter().all(|edit| {
            snapshot.scope.is_bookkeeping(&survey.site.repository.top.join(&edit.path))
                || landed.get(&edit.path) == Some(&edit.after)
        }))
    }

    /// Gives a worktree a copy of the graph whose workdir is in that worktree, and returns its path.
    /// It goes where the real one is, or to `spare` if that is outside the repository.
    pub fn copy_graph(&self, site: &Site, top: &Path, spare: &Path) -> Result<PathBuf> {
        let in_tree = self.file.strip_prefix(&site.repository.top).map(|way| top.join(way));
        let copy = Self::at(in_tree.unwrap_or_else(|_| spare.join(super::FILE_NAME)), None);
        let (document, workdir) = (self.read()?, paths::tidy(&top.join(&site.prefix)));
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

impl Site {
    /// What has been done in `index`'s folder since `base`, by whatever means: commits, staging and
    /// stashes there make no difference. Ignored files count only if `node` says that it writes them.
    pub fn work_since(&self, index: &Index, base: &str, node: &Node) -> Result<Diff> {
        self.take(index, node)?;
        Ok(index.since(base)?)
    }

    /// The same folder as a tree, for later work to be compared with.
    pub fn tree_of(&self, index: &Index, node: &Node) -> Result<String> {
        self.take(index, node)?;
        Ok(index.tree()?)
    }

    fn take(&self, index: &Index, node: &Node) -> Result<()> {
        index.take_all()?;
        let workdir = index.folder().join(&self.prefix);
        if workdir.is_dir() {
            let scope = Scope::new(Some(workdir), Path::new("/"), &Topology::default());
            take_named(index, &scope, node.files.iter().chain(&node.artifacts))?;
        }
        Ok(())
    }
}

/// Takes the files that `git add` may have passed over, and that a proof would see.
fn take_named<'a>(
    index: &Index,
    scope: &Scope,
    patterns: impl Iterator<Item = &'a Pattern>,
) -> Result<()> {
    let (top, mut tree, mut files) = (index.folder(), Tree::new(scope), BTreeSet::new());
    for pattern in patterns.collect::<BTreeSet<_>>() {
        let found = tree.paths(pattern)?;
        files.extend(found.iter().filter_map(|file| Some(file.strip_prefix(top).ok()?.to_owned())));
    }
    files.retain(|file| paths::is_plain_file(top, file));
    // What is inside a nested repository is not this one's to take.
    files.retain(|file| paths::git_work_tree(&top.join(file)).is_none_or(|found| found == top));
    Ok(index.take(&Vec::from_iter(files))?)
}
