//! The landed work as commits on a new branch. The user's own uncommitted work stays out of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::archive::LandedDiff;
use super::run_lock::new_temp_root;
use super::{BaseBuilder, Error, GitWorkdir, Result, Snapshot, Workspace};
use crate::model::{Id, Node, text};
use crate::system::git::{Author, Diff, Edit, Index, Repository, TreeEntry};

const GROUNDWORK: &str = "Uncommitted work that the next commit builds on\n\n\
    These changes were in the working tree when the next node's work began,\n\
    and its diff does not apply without them.\n";

type TreeEntries = BTreeMap<PathBuf, TreeEntry>;

#[derive(Serialize)]
pub struct Branch {
    pub branch: String,
    pub commits: Vec<BranchCommit>,
    /// The nodes' files that are not the same on the branch as in the working tree.
    pub differs: Vec<String>,
}

#[derive(Serialize)]
pub struct BranchCommit {
    pub commit: String,
    /// `None` for uncommitted work that a node's diff cannot do without.
    pub node: Option<Id>,
    pub subject: String,
}

/// The landings that are neither in `HEAD` nor thrown away.
pub(super) struct UncommittedLandings {
    pub landed: Vec<LandedDiff>,
    head: Option<String>,
    committed: TreeEntries,
    present: TreeEntries,
}

pub(super) fn message(node: &Node, agent: Option<&str>, key: &str) -> String {
    let title = text::one_line(&node.title);
    let subject =
        if title.is_empty() { node.id.to_string() } else { format!("{}: {title}", node.id) };
    let trailers = [
        ("Node", Some(node.id.as_str())),
        ("Gate", node.command()),
        ("Agent", agent),
        ("Receipt", Some(key)),
    ];
    let trailers = trailers
        .into_iter()
        .filter_map(|(name, value)| Some(format!("Topo-{name}: {}", text::one_line(value?))));
    let parts = [subject, text::printable(node.objective.trim()), text::join(trailers, "\n")];
    text::join(parts.iter().filter(|part| !part.is_empty()), "\n\n") + "\n"
}

impl Workspace {
    pub fn branch(&self, name: &str) -> Result<Branch> {
        let (snapshot, _calm) = self.lock_shared()?;
        let git = snapshot.require_git("make a branch")?;
        let (repository, temp_root) = (&git.repository, new_temp_root()?);
        check_name(repository, name)?;

        let UncommittedLandings { landed, head, committed, present } =
            self.outstanding(&snapshot, &git, temp_root.path())?;
        let index = Index::empty(repository, &temp_root.path().join("branch.index"))?;
        head.as_deref().map(|head| index.read(head)).transpose()?;
        let paths: Vec<_> =
            landed.iter().flat_map(|landed| &landed.diff).map(|edit| edit.path.clone()).collect();
        let mut ignored = index.ignored(&paths).unwrap_or_default();
        ignored.retain(|path| !committed.contains_key(path));

        let mut line = BranchBuilder {
            repository,
            index,
            tip: head,
            entries: committed,
            touched: HashSet::new(),
            commits: Vec::new(),
        };
        for landed in &landed {
            let edits = landed.diff.iter().filter(|edit| !ignored.contains(&edit.path));
            line.add(landed, edits, temp_root.path())?;
        }
        let (Some(tip), false) = (&line.tip, line.commits.is_empty()) else {
            return Err(Error::refused(
                "there is no landed work that is not already committed",
                "`topo run` and `topo land` land work; what was done in place is for you to commit",
            ));
        };
        repository.create_branch(name, tip)?;

        let is_a_nodes = |path: &Path| {
            let name = path.strip_prefix(&git.prefix).ok().map(Path::to_string_lossy);
            let mut files = snapshot.topology.nodes.iter().flat_map(Node::paths);
            name.is_some_and(|name| files.any(|pattern| pattern.covers(&name)))
                && !snapshot.scope.is_bookkeeping(&repository.top.join(path))
        };
        let mut differs: Vec<_> = present.keys().chain(line.entries.keys()).cloned().collect();
        differs.retain(|path| present.get(path) != line.entries.get(path) && is_a_nodes(path));
        differs.sort();
        differs.dedup();
        let ignored = line.index.ignored(&differs).unwrap_or_default();
        differs.retain(|path| !ignored.contains(path));
        let differs = differs.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Branch { branch: name.to_owned(), commits: line.commits, differs })
    }

    pub(super) fn outstanding(
        &self,
        snapshot: &Snapshot,
        git: &GitWorkdir,
        scratch: &Path,
    ) -> Result<UncommittedLandings> {
        let head = git.repository.resolve("HEAD")?;
        let committed = entries_of(&git.repository, head.as_deref(), scratch)?;
        let base_builder = BaseBuilder::new(git, scratch)?;
        base_builder.tree(Some(snapshot))?;
        let present = base_builder.index.entries()?;

        // From the last to the first, keeping what each path held after each landing.
        let (mut landed, mut held) = (Vec::new(), HashMap::new());
        let mut redone: Vec<(Id, Edit)> = Vec::new();
        for mut one in self.landed(snapshot, git)?.into_iter().rev() {
            let after = |edit: &Edit| {
                held.get(&edit.path).cloned().unwrap_or_else(|| present.get(&edit.path).cloned())
            };
            let was_redone = |edit: &Edit| {
                redone.iter().any(|(id, later)| {
                    *id == one.node && later.path == edit.path && later.before == edit.before
                })
            };
            one.diff.retain(|edit| !was_redone(edit));
            if one.diff.iter().all(|edit| after(edit) == edit.before) {
                continue;
            }
            for edit in &one.diff {
                held.insert(edit.path.clone(), edit.before.clone());
                redone.push((one.node.clone(), edit.clone()));
            }

            landed.push(one);
        }

        // An edit is committed if `HEAD` holds its result, or that of a later edit to the same file.
        let mut reached = HashSet::new();
        for one in &mut landed {
            one.diff.retain(|edit| {
                reached.extend(
                    (committed.get(&edit.path) == edit.after.as_ref()).then(|| edit.path.clone()),
                );
                !reached.contains(&edit.path) || one.head == head
            });
        }
        landed.retain(|one| !one.diff.is_empty());
        landed.reverse();
        Ok(UncommittedLandings { landed, head, committed, present })
    }
}

fn entries_of(
    repository: &Repository,
    commit: Option<&str>,
    scratch: &Path,
) -> Result<TreeEntries> {
    let index = Index::empty(repository, &scratch.join("commit.index"))?;
    commit.map(|commit| index.read(commit)).transpose()?;
    Ok(index.entries()?)
}

fn check_name(repository: &Repository, name: &str) -> Result<()> {
    if !repository.is_branch_name(name)? {
        return Err(Error::usage(
            format!("\"{name}\" cannot name a branch"),
            "choose one such as topo/auth",
        ));
    }
    let exists = repository.resolve(&format!("refs/heads/{name}"))?.is_some();
    match exists || repository.current_branch()?.as_deref() == Some(name) {
        true => Err(Error::refused(
            format!("the branch {name} exists, and topo moves no branch"),
            "choose a new name",
        )),
        false => Ok(()),
    }
}

/// A line of commits that is being built.
struct BranchBuilder<'a> {
    repository: &'a Repository,
    index: Index,
    tip: Option<String>,
    entries: TreeEntries,
    /// The paths that these commits have changed.
    touched: HashSet<PathBuf>,
    commits: Vec<BranchCommit>,
}

impl BranchBuilder<'_> {
    fn add<'e>(
        &mut self,
        landed: &LandedDiff,
        edits: impl Iterator<Item = &'e Edit>,
        scratch: &Path,
    ) -> Result<()> {
        let (mut groundwork, mut work, mut then) = (Diff::new(), Diff::new(), None);
        for edit in edits {
            let ours = self.entries.get(&edit.path);
            if let Some(edit) = self.repository.rebase(edit, ours, scratch)? {
                work.push(edit);
                continue;
            }
            // Either the node's work began from uncommitted changes, or the user has committed it
            // and gone on changing the file. In the second case the commits have the last word.
            let then = then.get_or_insert_with(|| {
                entries_of(self.repository, landed.head.as_deref(), scratch).unwrap_or_default()
            });
            if self.touched.contains(&edit.path) || then.get(&edit.path) == ours {
                groundwork.push(Edit {
                    path: edit.path.clone(),
                    before: ours.cloned(),
                    after: edit.before.clone(),
                });
                work.push(edit.clone());
            }
        }
        self.commit(groundwork, None, GROUNDWORK)?;
        self.commit(work, Some(&landed.node), &landed.message)
    }

    fn commit(&mut self, mut diff: Diff, node: Option<&Id>, message: &str) -> Result<()> {
        diff.retain(|edit| edit.before != edit.after);
        if diff.is_empty() {
            return Ok(());
        }
        self.index.set(diff.iter().map(|edit| (&*edit.path, edit.after.as_ref())))?;
        for Edit { path, after, .. } in diff {
            self.touched.insert(path.clone());
            match after {
                Some(entry) => self.entries.insert(path, entry),
                None => self.entries.remove(&path),
            };
        }
        let commit = self.repository.commit(
            &self.index.tree()?,
            self.tip.as_deref(),
            message,
            Author::User,
        )?;
        let subject = message.lines().next().unwrap_or_default().to_owned();
        self.commits.push(BranchCommit { commit: commit.clone(), node: node.cloned(), subject });
        self.tip = Some(commit);
        Ok(())
    }
}
