//! Decides which of a diff's edits may land.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::rejection::AttemptFailure;
use crate::model::{Node, Outcome, Pattern, Status, text};
use crate::proof::MAX_PARTS;
use crate::system::git::{Diff, Edit, Index};
use crate::system::paths;
use crate::workspace::{GitWorkdir, Result, Snapshot, names};

/// The edits of a diff that changes only what its node may change.
#[derive(Default)]
pub struct AllowedEdits {
    pub work: Diff,
    /// Edits that only `th:allow-writes` permits. They are dropped if they conflict.
    pub incidental: Diff,
}

/// The edit's path relative to the workdir, or `None` if it is outside.
fn name_of(git: &GitWorkdir, edit: &Edit) -> Option<String> {
    Some(edit.path.strip_prefix(&git.prefix).ok()?.to_string_lossy().into_owned())
}

fn covers(patterns: &[Pattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.covers(name))
}

pub fn inspect<'a>(
    snapshot: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    edits: impl Iterator<Item = &'a Edit>,
    scratch: &Path,
) -> Result<Result<AllowedEdits, AttemptFailure>> {
    let live = || snapshot.topology.nodes.iter().filter(|node| node.status != Status::Killed);
    let any_protected: BTreeSet<_> = live().flat_map(|node| &node.protect).cloned().collect();
    let (any_protected, allow_writes) =
        (Vec::from_iter(any_protected), snapshot.topology.settings.allow_writes());

    let (mut allowed, mut unnamed) = (AllowedEdits::default(), Vec::new());
    let [mut protected, mut undeclared, mut outside, mut nested] = [const { Vec::new() }; 4];
    for edit in edits {
        // Most tools make git ignore their caches. Python does not, and any gate run creates one.
        let is_bytecode =
            edit.after.is_some() && edit.path.iter().any(|name| name == "__pycache__");
        if is_bytecode || snapshot.scope.is_bookkeeping(&git.repository.top.join(&edit.path)) {
            continue;
        }
        let Some(name) = name_of(git, edit) else {
            outside.push(edit.path.clone());
            continue;
        };
        let is_own = covers(&node.files, &name);
        if edit.before.iter().chain(&edit.after).any(|entry| entry.is_repository()) {
            nested.push(edit.path.clone());
        } else if covers(&node.protect, &name) || (!is_own && covers(&any_protected, &name)) {
            protected.push(edit.path.clone());
        } else if is_own || covers(&node.artifacts, &name) {
            allowed.work.push(edit.clone());
        } else if covers(&allow_writes, &name) {
            allowed.incidental.push(edit.clone());
        } else {
            unnamed.push(edit);
        }
    }

    // A git-ignored file is in a checkout only because another node declares it. A build may
    // rewrite it, like any other ignored file, so edits to it are dropped.
    let is_declared = |edit: &&&Edit| {
        name_of(git, edit)
            .is_some_and(|name| live().flat_map(Node::paths).any(|pattern| pattern.covers(&name)))
    };
    let named: Vec<_> = unnamed.iter().filter(is_declared).map(|edit| edit.path.clone()).collect();
    let index = Index::empty(&git.repository, &scratch.join("fence.index"))?;
    let ignored: BTreeSet<PathBuf> = index.ignored(&named).into_iter().flatten().collect();
    for edit in unnamed.into_iter().filter(|edit| !ignored.contains(&edit.path)) {
        match node.files.is_empty() {
            true => allowed.work.push(edit.clone()),
            false => undeclared.push(edit.path.clone()),
        }
    }

    let from_workdir = |all: &[PathBuf]| {
        names(&Vec::from_iter(all.iter().map(|path| paths::relative(&git.prefix, path))))
    };
    let violations = [
        (&protected, "it changed protected files"),
        (&undeclared, "it changed files that the node does not declare"),
        (&outside, "it changed files outside the workdir"),
        (&nested, "it made or moved a submodule or nested repository"),
    ];
    let violations = violations.iter().filter(|(paths, _)| !paths.is_empty());
    let causes = violations.map(|(paths, what)| format!("{what}: {}", from_workdir(paths)));
    let cause = text::join(causes, "; ");
    Ok(if cause.is_empty() {
        Ok(allowed)
    } else {
        Err(AttemptFailure::new(Outcome::Refused, cause))
    })
}

impl AllowedEdits {
    /// The edits of the `merged` diff that are the node's work.
    pub fn work_in<'a>(&self, merged: &'a [Edit]) -> impl Iterator<Item = &'a Edit> {
        merged.iter().filter(|edit| self.incidental.iter().all(|other| other.path != edit.path))
    }

    /// The node's files: those that it declares, or else those that it wrote.
    pub fn files_of(&self, node: &Node, git: &GitWorkdir, merged: &[Edit]) -> Vec<Pattern> {
        if !node.files.is_empty() {
            return node.files.clone();
        }
        let mut names: BTreeSet<_> =
            self.work_in(merged).filter_map(|edit| name_of(git, edit)).collect();
        // While there are too many files to list, replaces the deepest ones with their folders.
        while let Some(depth) = names.iter().map(|name| name.matches('/').count()).max()
            && depth > 0
            && names.len() > MAX_PARTS
        {
            let shortened = |name: String| match name.rsplit_once('/') {
                Some((folder, _)) if name.matches('/').count() == depth => folder.to_owned(),
                _ => name,
            };
            names = names.into_iter().map(shortened).collect();
        }
        names.iter().map(|name| Pattern::for_file(name)).collect()
    }
}
