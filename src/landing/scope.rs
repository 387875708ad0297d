//! Decides which of a diff's edits may land.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::rejection::{AttemptFailure, Rejection};
use crate::model::{Node, Outcome, Pattern, manifest, text};
use crate::policy::protection::Protection;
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

/// A diff's edits, by what the node may do with them.
#[derive(Default)]
struct SortedEdits<'a> {
    allowed: AllowedEdits,
    /// Edits to paths that the node does not name.
    unnamed: Vec<&'a Edit>,
    protected: Vec<PathBuf>,
    outside: Vec<PathBuf>,
    nested: Vec<PathBuf>,
}

fn sort<'a>(
    snapshot: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    edits: impl Iterator<Item = &'a Edit>,
    scratch: &Path,
) -> Result<SortedEdits<'a>> {
    let topology = &snapshot.topology;
    let (protection, allow_writes) =
        (Protection::of(topology, node), topology.settings.allow_writes());

    let mut sorted = SortedEdits::default();
    let SortedEdits { allowed, unnamed, protected, outside, nested } = &mut sorted;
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
        if edit.before.iter().chain(&edit.after).any(|entry| entry.is_repository()) {
            nested.push(edit.path.clone());
        } else if protection.covers(&name) {
            protected.push(edit.path.clone());
        } else if covers(&node.files, &name) || covers(&node.artifacts, &name) {
            allowed.work.push(edit.clone());
        } else if covers(&allow_writes, &name) {
            allowed.incidental.push(edit.clone());
        } else {
            unnamed.push(edit);
        }
    }

    let own = allowed.work.iter().filter_map(|edit| edit.path.strip_prefix(&git.prefix).ok());
    let own = Vec::from_iter(own);
    let is_own_lock = |edit: &mut &Edit| {
        let name = edit.path.strip_prefix(&git.prefix);
        name.is_ok_and(|name| manifest::is_lock_file_for(name, &node.files, &own))
    };
    let locks = Vec::from_iter(unnamed.extract_if(.., is_own_lock).cloned());
    allowed.work.extend(locks);

    // A git-ignored file is in a diff only because another node declares it. A build may
    // rewrite it, like any other ignored file, so edits to it are dropped.
    let is_declared = |edit: &&&Edit| {
        name_of(git, edit).is_some_and(|name| {
            topology.live_nodes().flat_map(Node::paths).any(|pattern| pattern.covers(&name))
        })
    };
    let named: Vec<_> = unnamed.iter().filter(is_declared).map(|edit| edit.path.clone()).collect();
    let index = Index::empty(&git.repository, &scratch.join("fence.index"))?;
    let ignored: BTreeSet<PathBuf> = index.ignored(&named).into_iter().flatten().collect();
    unnamed.retain(|edit| !ignored.contains(&edit.path));
    Ok(sorted)
}

/// The edits of `diff` to paths that the node does not name, and that nothing else settles.
pub fn unnamed<'a>(
    snapshot: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    diff: &'a [Edit],
    scratch: &Path,
) -> Result<Vec<&'a Edit>> {
    Ok(sort(snapshot, git, node, diff.iter(), scratch)?.unnamed)
}

pub fn inspect<'a>(
    snapshot: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    edits: impl Iterator<Item = &'a Edit>,
    scratch: &Path,
) -> Result<Result<AllowedEdits, AttemptFailure>> {
    let SortedEdits { mut allowed, unnamed, protected, outside, nested } =
        sort(snapshot, git, node, edits, scratch)?;
    let mut undeclared = Vec::new();
    for edit in unnamed {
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

/// Why `diff` would be refused for the paths that it changes, if it would.
pub fn out_of_scope(
    graph: &Snapshot,
    git: &GitWorkdir,
    node: &Node,
    diff: &[Edit],
    scratch: &Path,
) -> Result<Option<AttemptFailure>> {
    Ok(inspect(graph, git, node, diff.iter(), scratch)?.err())
}

/// Why the node's work cannot land, if it declares files in one of `submodules`.
pub fn declared_in_submodule(
    git: &GitWorkdir,
    submodules: &[PathBuf],
    node: &Node,
) -> Option<String> {
    let mut bases = node.files.iter().map(|pattern| git.prefix.join(pattern.base()));
    let holding = bases.find_map(|base| submodules.iter().find(|it| base.starts_with(it)))?;
    Some(in_submodule(std::slice::from_ref(holding)))
}

fn in_submodule(paths: &[PathBuf]) -> String {
    let fix = "Give that work a graph in the submodule, or use `topo run --isolation none`";
    format!("a diff cannot hold work in a submodule or nested repository: {}. {fix}", names(paths))
}

/// Edits in a submodule are the worker's fault only if its node does not ask for them.
pub fn reject_submodule_edits(git: &GitWorkdir, node: &Node, edited: &[PathBuf]) -> Rejection {
    let from_workdir = edited.iter().map(|path| paths::relative(&git.prefix, path));
    let is_undeclared = |name: &PathBuf| !covers(&node.files, &name.to_string_lossy());
    match Vec::from_iter(from_workdir.filter(is_undeclared)) {
        undeclared if undeclared.is_empty() || node.files.is_empty() => {
            Rejection::CannotCarry(in_submodule(edited))
        }
        undeclared => {
            let what = "it changed files in a submodule, which the node does not declare";
            Rejection::failed(Outcome::Refused, format!("{what}: {}", names(&undeclared)))
        }
    }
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
        // Names that differ only in awkward characters share a pattern.
        BTreeSet::from_iter(names.iter().map(|name| Pattern::for_file(name))).into_iter().collect()
    }
}
