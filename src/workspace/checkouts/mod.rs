//! Checkouts of the working tree that outlive the command, for workers that another orchestrator runs.

mod review_status;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::gates::last_lines;
use super::{
    AttemptEnd, AttemptFailure, BaseBuilder, CheckedReview, Error, GateSettings, GitWorkdir,
    Result, Snapshot, StartOptions, StartRequest, StartResult, Worker, Workspace, new_temp_root,
};
use crate::document;
use crate::model::{FollowUp, Hold, Id, Node, Outcome, Setting, Usage, text};
use crate::system::git::{Diff, GitDirTemplate, Index, Worktree};
use crate::system::process::{self, ProcessEnd};
use crate::system::{atomic, interrupt, paths};
use review_status::ReviewStatus;

const LONGEST_SETUP: Duration = Duration::from_secs(60 * 60);
const MOST_DIFF_BYTES: u64 = 10_000_000;
const WORK: &str = "work";
const COPY: &str = "copy";
const CHANGE: &str = "change.diff";
const BASE: &str = "base";
const SUBMITTED: &str = "submitted";
const DUE: &str = "due";

/// Where one node's attempt is made.
pub struct CheckoutPaths {
    /// Stands for the workdir.
    pub work: PathBuf,
    /// The same, for judges, whose changes come to nothing.
    pub copy: PathBuf,
    /// The work as a diff, once it has been submitted.
    pub change: PathBuf,
}

/// The trees that a checkout began with and now holds, and the work between them.
struct CheckoutDiff {
    base: String,
    tree: String,
    diff: Diff,
}

impl Workspace {
    fn checkout_home(&self, id: &Id) -> PathBuf {
        self.own_scratch("checkouts").join(id.as_str())
    }

    /// The paths are known before there is anything at them.
    pub fn checkout(&self, git: &GitWorkdir, id: &Id) -> CheckoutPaths {
        let home = self.checkout_home(id);
        let folder = |name| {
            paths::tidy(&Worktree::top_in(&git.repository, &home.join(name)).join(&git.prefix))
        };
        CheckoutPaths { work: folder(WORK), copy: folder(COPY), change: home.join(CHANGE) }
    }

    /// Runs the node's gate as a run would, and checks the tree out if the node needs a worker.
    /// The work will need a review through each of `lenses`.
    pub fn open_checkout(
        &self,
        id: &str,
        with_copy: bool,
        lenses: &[String],
        running: &mut GateSettings,
    ) -> Result<StartResult> {
        let snapshot = self.lock_shared()?.0;
        let git = snapshot.require_git("make worktrees")?;
        let node = super::elsewhere::landable(&snapshot, id)?;
        if node.once {
            let why = format!("node \"{id}\" may be tried only once, which takes a run");
            return Err(Error::refused(why, format!("topo run --nodes {id}")));
        }
        interrupt::listen();
        self.make_scratch()?;
        let temp_root = new_temp_root()?;
        // The lease that this takes ends with the yard, and until then keeps others from the folder.
        let terms = StartOptions { agent: "topo".into(), is_reviewed: false };
        let opening = StartRequest {
            nodes: HashMap::from([(node.id.clone(), terms)]),
            runner: temp_root.lock(),
            in_place: false,
            gate_only: false,
        };
        let base_builder = BaseBuilder::new(&git, temp_root.path())?;
        let mut opened = self.open_attempts(&opening, Some(&base_builder), running)?;
        let start = opened.starts.remove(&node.id).unwrap_or(StartResult::Passed);
        if let (StartResult::Work { .. }, Some(commit)) = (&start, &opened.base) {
            self.keep_work(&snapshot, &git, node, temp_root.path())?;
            let filled = self.fill(&snapshot, &git, node, commit, with_copy, lenses);
            filled.inspect_err(|_| drop(paths::remove_all(&self.checkout_home(&node.id))))?;
        }
        Ok(start)
    }

    fn fill(
        &self,
        snapshot: &Snapshot,
        git: &GitWorkdir,
        node: &Node,
        commit: &str,
        with_copy: bool,
        lenses: &[String],
    ) -> Result<()> {
        let (home, folder) = (self.checkout_home(&node.id), self.checkout(git, &node.id).work);
        paths::remove_all(&home).map_err(|error| Error::unwritable(&home, &error))?;
        let worktree = self.check_out(git, &home.join(WORK), commit)?;
        if let Some(setup) = snapshot.topology.settings.get(Setting::Setup) {
            let finished = process::shell(setup, &folder, LONGEST_SETUP, None)
                .map_err(|error| Error::unreadable(&folder, &error))?;
            if finished.ending != ProcessEnd::Exited(0) {
                let why = format!("th:setup failed: {}", last_lines(&finished.tail, &folder));
                return Err(Error::refused(why, "put it right with `topo config setup`"));
            }
        }
        // What the setup changed, such as a lock file, is not the worker's doing.
        let base = git.tree_of(&worktree.index, node)?;
        with_copy.then(|| self.check_out(git, &home.join(COPY), commit)).transpose()?;
        atomic::write_json(&home.join(DUE), &lenses)
            .and_then(|()| atomic::write(&home.join(BASE), base.as_bytes()))
            .map_err(|error| Error::unwritable(&home, &error))
    }

    fn check_out(&self, git: &GitWorkdir, home: &Path, commit: &str) -> Result<Worktree> {
        let worktree = Worktree::new(&git.repository, home)?;
        worktree.check_out(commit, &GitDirTemplate::of(&git.repository)?)?;
        let folder = worktree.top().join(&git.prefix);
        fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
        self.copy_graph(&folder, Some((git, worktree.top())), home)?;
        Ok(worktree)
    }

    /// The work to land and its follow-ups, if `folder` is in the node's checkout. It must be what was
    /// last submitted, and have passed every review that was due.
    pub(super) fn work_in_checkout(
        &self,
        git: &GitWorkdir,
        folder: &Path,
        node: &Node,
        scratch: &Path,
    ) -> Result<Option<(Diff, Vec<FollowUp>)>> {
        let (id, home) = (&node.id, self.checkout_home(&node.id));
        if folder.starts_with(home.join(COPY)) {
            let work = paths::friendly(&self.checkout(git, id).work);
            return Err(Error::refused("that is the judges' copy", format!("land {work}")));
        }
        if !folder.starts_with(home.join(WORK)) {
            return Ok(None);
        }
        let CheckoutDiff { diff, .. } = self.as_submitted(git, node, scratch)?;
        let ReviewStatus { reviews, due } = self.review_status(id)?;
        if let Some(refutation) = CheckedReview::refutation(&reviews) {
            let fix = format!("end the attempt with `topo workflow close {id} --agent NAME`");
            return Err(Error::refused(refutation.objection(), fix));
        }
        match due.first() {
            Some(lens) => Err(Error::refused(
                format!("the work on \"{id}\" still needs review: {}", text::some(due.iter())),
                format!("topo workflow review {id} --lens {lens}"),
            )),
            None => Ok(Some((diff, CheckedReview::follow_ups(&reviews)))),
        }
    }

    /// Refuses a checkout that has changed since it was submitted, if it has been.
    fn as_submitted(&self, git: &GitWorkdir, node: &Node, scratch: &Path) -> Result<CheckoutDiff> {
        let change = self.change(git, node, scratch)?;
        match self.submitted(&node.id).is_some_and(|submitted| submitted != change.tree) {
            true => Err(Error::refused(
                format!("the checkout of \"{}\" has changed since it was submitted", node.id),
                format!("topo workflow submit {}", node.id),
            )),
            false => Ok(change),
        }
    }

    fn submitted(&self, id: &Id) -> Option<String> {
        document::read_text(&self.checkout_home(id).join(SUBMITTED)).ok()
    }

    fn change(&self, git: &GitWorkdir, node: &Node, scratch: &Path) -> Result<CheckoutDiff> {
        let home = self.checkout_home(&node.id);
        let base = document::read_text(&home.join(BASE)).map_err(|_| {
            Error::refused(
                format!("node \"{}\" has no checkout", node.id),
                format!("topo workflow open {}", node.id),
            )
        })?;
        let top = Worktree::top_in(&git.repository, &home.join(WORK));
        let index = Index::empty(&git.repository, &scratch.join("checkout.index"))?.over(&top);
        index.read(&base)?;
        let diff = self.work_in(git, git.work_since(&index, &base, node)?)?;
        Ok(CheckoutDiff { base, tree: index.tree()?, diff })
    }

    /// A folder that is missing, or that the worker left unreadable, has no diff to keep.
    fn keep_work(
        &self,
        snapshot: &Snapshot,
        git: &GitWorkdir,
        node: &Node,
        scratch: &Path,
    ) -> Result<()> {
        match self.change(git, node, scratch) {
            Ok(CheckoutDiff { diff, .. }) if !diff.is_empty() => {
                self.keep_diff(snapshot, &node.id, &diff, scratch).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Returns whether the worker changed anything. `with_copy` lays the change out for reviewers.
    pub fn submit_checkout(&self, id: &str, with_copy: bool) -> Result<bool> {
        let snapshot = self.load_quietly()?;
        let (git, node) = (snapshot.require_git("read work")?, snapshot.node(snapshot.find(id)?));
        let (temp_root, home) = (new_temp_root()?, self.checkout_home(&node.id));
        let CheckoutDiff { base, tree, diff } = self.change(&git, node, temp_root.path())?;
        atomic::write(&home.join(SUBMITTED), tree.as_bytes())
            .map_err(|error| Error::unwritable(&home, &error))?;
        if with_copy && !diff.is_empty() {
            let commit = git.repository.commit_diff(&base, &diff, temp_root.path())?;
            let shown = git.repository.show(&commit, MOST_DIFF_BYTES, temp_root.path())?;
            let stale = home.join(COPY).with_extension("index");
            paths::remove_all(&stale)
                .and_then(|()| atomic::write(&home.join(CHANGE), shown.as_bytes()))
                .map_err(|error| Error::unwritable(&home, &error))?;
            self.check_out(&git, &home.join(COPY), &commit)?;
        }
        Ok(!diff.is_empty())
    }

    /// Records a refutation or else `endings`, keeps a diff that did not land, and ends the
    /// checkout and `agent`'s lease.
    pub fn close_checkout(&self, id: &str, agent: &str, endings: &[AttemptEnd]) -> Result<()> {
        let snapshot = self.lock_shared()?.0;
        let (git, node) = (snapshot.require_git("read work")?, snapshot.node(snapshot.find(id)?));
        if let Some(lease) = snapshot.leases.get(&node.id).filter(|lease| lease.agent != agent) {
            let why = format!("node \"{id}\" is leased to {}", lease.agent);
            return Err(Error::refused(why, "leave it to them, or name them with --agent"));
        }
        let (temp_root, home) = (new_temp_root()?, self.checkout_home(&node.id));
        if home.exists() {
            let is_done = snapshot.assess(&mut snapshot.keys())?[snapshot.find(id)?].satisfied;
            if !is_done {
                self.keep_work(&snapshot, &git, node, temp_root.path())?;
            }
            let worker = Worker { agent: Some(agent), usage: &Usage::default() };
            let close = |ending: &AttemptEnd| self.close_attempt(&node.id, worker, ending);
            let reviews = self
                .review_status(&node.id)
                .map(|review_status| review_status.reviews)
                .unwrap_or_default();
            match CheckedReview::refutation(&reviews).filter(|_| !is_done) {
                Some(checked) => {
                    if checked.is_critical() {
                        close(&AttemptEnd::Held(Hold::Security, &checked.review.reasoning))?;
                    }
                    close(&AttemptEnd::Failed(&AttemptFailure::new(
                        Outcome::Refuted,
                        checked.objection(),
                    )))?;
                }
                None => endings.iter().try_for_each(close)?,
            }
            paths::remove_all(&home).map_err(|error| Error::unwritable(&home, &error))?;
        }
        self.release(&[id.to_owned()], Some(agent)).map(drop)
    }
}
