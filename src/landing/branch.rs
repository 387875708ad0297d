//! Commits landed work to a branch, leaving out the user's own uncommitted work.

pub(super) mod lacks;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::lacks::Lacks;
use super::history::{TreeEntries, UncommittedLandings, entries_of, uncommitted_landings};
use crate::model::{Id, Node, text};
use crate::system::git::{Author, Diff, Drivers, Edit, Index, Repository};
use crate::workspace::{ArchivedDiff, BranchJob, Error, LandedDiff, Result, Snapshot, Workspace};

const USER_CHANGES_MESSAGE: &str = "Uncommitted work that the next commit builds on\n\n\
    These changes were in the working tree when the next node's work began,\n\
    and its diff does not apply without them.\n";

#[derive(Serialize)]
pub struct Branch {
    pub branch: String,
    pub commits: Vec<BranchCommit>,
    /// The nodes' files that differ between the branch and the working tree.
    pub differs: Vec<String>,
    /// Whatever else the working tree has and the branch lacks.
    pub lacks: Lacks,
}

impl Branch {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        lacks::warning("changes that no node landed", &self.differs)
            .into_iter()
            .chain(self.lacks.warnings())
    }
}

#[derive(Serialize)]
pub struct BranchCommit {
    pub commit: String,
    /// `None` for a commit of the user's uncommitted work that a node's diff depends on.
    pub node: Option<Id>,
    pub subject: String,
}

pub fn commit_message(node: &Node, agent: Option<&str>, key: &str) -> String {
    let title = text::one_line(&node.title);
    let subject =
        if title.is_empty() { node.id.to_string() } else { format!("{}: {title}", node.id) };
    let values = [Some(node.id.as_str()), node.command(), agent, Some(key)];
    let trailer =
        |(name, value): (_, Option<&str>)| Some(format!("Topo-{name}: {}", text::one_line(value?)));
    let trailers = ["Node", "Gate", "Agent", "Receipt"].into_iter().zip(values).filter_map(trailer);
    let parts = [subject, text::printable(node.objective.trim()), text::join(trailers, "\n")];
    text::join(parts.iter().filter(|part| !part.is_empty()), "\n\n") + "\n"
}

/// A job on a branch makes its own commits. Any from here would revive it after a merge.
fn refuse_a_jobs_branch(workspace: &Workspace, name: &str) -> Result<()> {
    if workspace.branch_job().is_some_and(|job| job.record.name == name) {
        let why = format!("the job runs on {name}, which already has a commit for each node");
        Err(Error::refused(why, format!("git log -p HEAD..{}", text::shell_word(name))))
    } else if BranchJob::branches_of(workspace).iter().any(|it| it == name) {
        Err(Error::refused(format!("{name} is the branch of an earlier job"), "choose a new name"))
    } else {
        Ok(())
    }
}

pub fn make_branch(workspace: &Workspace, name: &str) -> Result<Branch> {
    refuse_a_jobs_branch(workspace, name)?;
    let (snapshot, _lock) = workspace.lock_shared()?;
    let git = snapshot.require_git("make a branch")?;
    let (repository, temp_root) = (&git.repository, workspace.with_temp_root()?.0);
    let old_tip = tip_to_add_to(repository, name)?;

    let mut uncommitted = uncommitted_landings(workspace, &snapshot, &git, temp_root.path())?;
    if let Some(tip) = &old_tip {
        uncommitted = not_yet_on(repository, tip, uncommitted, temp_root.path())?;
    }
    let built = build(
        repository,
        &repository.top,
        &uncommitted,
        usize::MAX,
        Author::User,
        temp_root.path(),
    )?;
    let (Some(tip), false) = (&built.tip, built.commits.is_empty()) else {
        let why = match old_tip {
            Some(_) => format!("the branch {name} exists, and has all the landed work"),
            None => "there is no landed work that is not already committed".into(),
        };
        let fix =
            "`topo run` and `topo land` land work; what was done in place is for you to commit";
        return Err(Error::refused(why, fix));
    };
    let (differs, lacks) = lacks::compare(&snapshot, &git, &uncommitted.present, &built.entries)?;
    let parent = uncommitted.head.as_deref();
    repository.protect_commits(name, parent, tip)?;
    repository.move_branch(name, old_tip.as_deref(), tip)?;
    Ok(Branch { branch: name.to_owned(), commits: built.commits, differs, lacks })
}

/// Leaves out the landings whose receipts the commits at `tip` name, and starts the rest there.
fn not_yet_on(
    repository: &Repository,
    tip: &str,
    mut all: UncommittedLandings,
    scratch: &Path,
) -> Result<UncommittedLandings> {
    let messages = repository.messages(tip, all.head.as_deref())?;
    let receipts: HashSet<_> =
        messages.lines().filter(|line| line.starts_with("Topo-Receipt: ")).collect();
    let is_there = |it: &mut ArchivedDiff| {
        it.landed.message.lines().last().is_some_and(|line| receipts.contains(line))
    };
    let edits = all.landed.extract_if(.., is_there).flat_map(|archived| archived.landed.diff);
    let touched = edits.map(|edit| edit.path).collect();
    let committed = entries_of(repository, Some(tip), scratch)?;
    Ok(UncommittedLandings { head: Some(tip.to_owned()), committed, touched, ..all })
}

/// Whether [`make_branch`] would write any commit.
pub fn has_work_to_branch(
    workspace: &Workspace,
    snapshot: &Snapshot,
    scratch: &Path,
) -> Result<bool> {
    let Some(git) = snapshot.git() else { return Ok(false) };
    let uncommitted = uncommitted_landings(workspace, snapshot, &git, scratch)?;
    // The trial commit is not the user's, because signing it could ask for a passphrase.
    let repository = &git.repository;
    Ok(!build(repository, &repository.top, &uncommitted, 1, Author::Topo, scratch)?
        .commits
        .is_empty())
}

/// Commits the diffs that `landed` in the work tree at `top`, on top of `tip`. Returns the new tip.
pub(super) fn commit_landings(
    repository: &Repository,
    top: &Path,
    tip: &str,
    landed: Vec<ArchivedDiff>,
    scratch: &Path,
) -> Result<String> {
    let committed = entries_of(repository, Some(tip), scratch)?;
    let landings = UncommittedLandings {
        landed,
        head: Some(tip.to_owned()),
        present: committed.clone(),
        committed,
        touched: HashSet::new(),
    };
    Ok(build(repository, top, &landings, usize::MAX, Author::User, scratch)?
        .tip
        .unwrap_or_default())
}

/// Writes commits for the landings on top of their `head`, stopping at `enough` commits. Moves no
/// ref. The work tree at `top` says which files are ignored.
fn build<'a>(
    repository: &'a Repository,
    top: &Path,
    UncommittedLandings { landed, head, committed, present, touched }: &UncommittedLandings,
    enough: usize,
    author: Author,
    scratch: &Path,
) -> Result<BranchBuilder<'a>> {
    let index = Index::empty(repository, &scratch.join("branch.index"))?.over(top);
    head.as_deref().map(|head| index.read(head)).transpose()?;
    let edits = landed.iter().flat_map(|archived| &archived.landed.diff);
    let mut ignored =
        index.ignored(&Vec::from_iter(edits.map(|edit| edit.path.clone()))).unwrap_or_default();
    ignored.retain(|path| !committed.contains_key(path));

    let (tip, entries) = (head.clone(), committed.clone());
    let (touched, commits) = (touched.clone(), Vec::new());
    let gone = committed.keys().filter(|path| !present.contains_key(*path));
    let gone = gone.map(|path| (lower_case(path), path.clone())).collect();
    let mut builder =
        BranchBuilder { repository, author, index, tip, entries, gone, touched, commits };
    for archived in landed {
        if builder.commits.len() >= enough {
            break;
        }
        let landed = archived.restore(repository)?;
        let edits = landed.diff.iter().filter(|edit| !ignored.contains(&edit.path));
        builder.add(landed, &Vec::from_iter(edits), scratch)?;
    }
    Ok(builder)
}

fn lower_case(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

pub(super) fn check_branch_name(repository: &Repository, name: &str) -> Result<()> {
    if !repository.is_branch_name(name)? {
        let why = format!("\"{name}\" cannot name a branch");
        return Err(Error::usage(why, "choose one such as topo/auth"));
    }
    Ok(())
}

/// The branch's tip, or `None` for a new branch. Fails for one that topo may not move.
fn tip_to_add_to(repository: &Repository, name: &str) -> Result<Option<String>> {
    check_branch_name(repository, name)?;
    let tip = repository.resolve(&format!("refs/heads/{name}"))?;
    let is_own = tip.is_some() && repository.is_own_branch(name)?;
    if is_own && repository.is_checked_out(name)? {
        let why = format!("the branch {name} is checked out, so topo does not move it");
        return Err(Error::refused(why, "commit the work there yourself, or choose a new name"));
    } else if !is_own && (tip.is_some() || repository.current_branch()?.as_deref() == Some(name)) {
        let why =
            format!("the branch {name} exists, and topo moves no branch that it did not write");
        return Err(Error::refused(why, "choose a new name"));
    }
    Ok(tip)
}

struct BranchBuilder<'a> {
    repository: &'a Repository,
    author: Author,
    index: Index,
    tip: Option<String>,
    entries: TreeEntries,
    /// The paths in `HEAD` that the working tree lacks, by their lower case.
    gone: HashMap<String, PathBuf>,
    /// The paths that these commits have changed.
    touched: HashSet<PathBuf>,
    commits: Vec<BranchCommit>,
}

impl BranchBuilder<'_> {
    fn add(&mut self, landed: &LandedDiff, edits: &[&Edit], scratch: &Path) -> Result<()> {
        let (mut user_changes, mut work, mut old_head) = (Diff::new(), Diff::new(), None);
        for &edit in edits {
            let ours = self.entries.get(&edit.path);
            if let Some(edit) = self.repository.rebase(edit, ours, Drivers::Never, scratch)? {
                work.push(edit);
                continue;
            }
            // Either the node's work began from uncommitted changes, or the user has committed that
            // work and changed the file again. In the second case the edit is skipped.
            let old_head = old_head.get_or_insert_with(|| {
                entries_of(self.repository, landed.head.as_deref(), scratch).unwrap_or_default()
            });
            if self.touched.contains(&edit.path) || old_head.get(&edit.path) == ours {
                let (before, after) = (ours.cloned(), edit.before.clone());
                user_changes.push(Edit { path: edit.path.clone(), before, after });
                // If the user has changed the case of the name, the branch must not have both.
                let old = self.gone.get(&lower_case(&edit.path)).filter(|old| **old != edit.path);
                user_changes.extend(old.map(|old| Edit {
                    path: old.clone(),
                    before: self.entries.get(old).cloned(),
                    after: None,
                }));
                work.push(edit.clone());
            }
        }
        self.commit(user_changes, None, USER_CHANGES_MESSAGE)?;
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
        let tree = self.index.tree()?;
        let commit = self.repository.commit(&tree, self.tip.as_deref(), message, self.author)?;
        let subject = message.lines().next().unwrap_or_default().to_owned();
        self.commits.push(BranchCommit { commit: commit.clone(), node: node.cloned(), subject });
        self.tip = Some(commit);
        Ok(())
    }
}
