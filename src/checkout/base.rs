//! The user's tree as a commit that nothing points to, and a worker's folder as a diff from one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::ignored::stage_named;
use crate::model::Node;
use crate::system::git::{Author, Diff, Index, TreeEntry};
use crate::workspace::{GitWorkdir, IoContext, Result, Snapshot, Workspace};

/// Takes the user's tree as it stands, again and again, hashing only what has changed.
pub struct BaseBuilder {
    pub git: GitWorkdir,
    pub index: Index,
}

impl BaseBuilder {
    pub fn new(git: &GitWorkdir, scratch: &Path) -> Result<Self> {
        std::fs::create_dir_all(scratch).writing(scratch)?;
        let index = Index::from_user_index(&git.repository, &scratch.join("survey.index"))?;
        Ok(Self { git: git.clone(), index })
    }

    /// Uncommitted and untracked files are in it, and the ignored ones that a node of the graph names.
    pub fn tree(&self, graph: Option<&Snapshot>) -> Result<String> {
        self.index.stage_all_readable()?;
        if let Some(Snapshot { scope, topology, .. }) = graph {
            stage_named(&self.index, scope, topology.nodes.iter().flat_map(Node::paths))?;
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

/// The user's tree, between landings.
pub fn commit_base(workspace: &Workspace, bases: &BaseBuilder) -> Result<String> {
    let (snapshot, _lock) = workspace.lock_shared()?;
    bases.commit(Some(&snapshot))
}

/// Whether the work differs from `commit` by nothing but what was `landed`.
pub fn has_only_landings(
    workspace: &Workspace,
    bases: &BaseBuilder,
    commit: &str,
    landed: &BTreeMap<PathBuf, Option<TreeEntry>>,
) -> Result<bool> {
    let (snapshot, _lock) = workspace.lock_shared()?;
    bases.tree(Some(&snapshot))?;
    Ok(bases.index.since(commit)?.iter().all(|edit| {
        snapshot.scope.is_bookkeeping(&bases.git.repository.top.join(&edit.path))
            || landed.get(&edit.path) == Some(&edit.after)
    }))
}
