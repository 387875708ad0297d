//! Checkouts of the working tree that outlive the command, for workers that another orchestrator runs.

mod docket;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::gates::last_lines;
use super::{
    Close, Error, Opening, Result, Running, Setback, Signed, Site, Snapshot, Start, Survey, Terms,
    Worker, Workspace, new_yard,
};
use crate::document;
use crate::model::{FollowUp, Hold, Id, Node, Outcome, Setting, Usage, text};
use crate::system::git::{Diff, Index, Template, Worktree};
use crate::system::process::{self, Ending};
use crate::system::{atomic, interrupt, paths};
use docket::Docket;

const LONGEST_SETUP: Duration = Duration::from_secs(60 * 60);
const MOST_DIFF_BYTES: u64 = 10_000_000;
const WORK: &str = "work";
const COPY: &str = "copy";
const CHANGE: &str = "change.diff";
const BASE: &str = "base";
const SUBMITTED: &str = "submitted";
const DUE: &str = "due";

/// Where one node's attempt is made.
pub struct Checkout {
    /// Stands for the workdir.
    pub work: PathBuf,
    /// The same, for judges, whose changes come to nothing.
    pub copy: PathBuf,
    /// The work as a diff, once it has been submitted.
    pub change: PathBuf,
}

/// The trees that a checkout began with and now holds, and the work between them.
struct Change {
    base: String,
    tree: String,
    diff: Diff,
}

impl Workspace {
    fn checkout_home(&self, id: &Id) -> PathBuf {
        self.own_scratch("checkouts").join(id.as_str())
    }

    /// The paths are known before there is anything at them.
    pub fn checkout(&self, site: &Site, id: &Id) -> Checkout {
        let home = self.checkout_home(id);
        let folder = |name| {
            paths::tidy(&Worktree::top_in(&site.repository, &home.join(name)).join(&site.prefix))
        };
        Checkout { work: folder(WORK), copy: folder(COPY), change: home.join(CHANGE) }
    }

    /// Runs the node's gate as a run would, and checks the tree out if the node needs a worker.
    /// The work will need a review through each of `lenses`.
    pub fn open_checkout(
        &self,
        id: &str,
        with_copy: bool,
        lenses: &[String],
        running: &mut Running,
    ) -> Result<Start> {
        let snapshot = self.load_calm()?.0;
        let site = snapshot.site_to("make worktrees")?;
        let node = super::elsewhere::landable(&snapshot, id)?;
        if node.once {
            let why = format!("node \"{id}\" may be tried only once, which takes a run");
            return Err(Error::refused(why, format!("topo run --nodes {id}")));
        }
        interrupt::listen();
        self.make_scratch()?;
        let yard = new_yard()?;
        // The lease that this takes ends with the yard, and until then keeps others from the folder.
        let terms = Terms { agent: "topo".into(), is_reviewed: false };
        let opening = Opening {
            nodes: HashMap::from([(node.id.clone(), terms)]),
            runner: yard.lock(),
            in_place: false,
            gate_only: false,
        };
        let survey = Survey::new(&site, yard.path())?;
        let mut opened = self.open_attempts(&opening, Some(&survey), running)?;
        let start = opened.starts.remove(&node.id).unwrap_or(Start::Passed);
        if let (Start::Work { .. }, Some(commit)) = (&start, &opened.base) {
            self.keep_work(&snapshot, &site, node, yard.path())?;
            let filled = self.fill(&snapshot, &site, node, commit, with_copy, lenses);
            filled.inspect_err(|_| drop(paths::remove_all(&self.checkout_home(&node.id))))?;
        }
        Ok(start)
    }

    fn fill(
        &self,
        snapshot: &Snapshot,
        site: &Site,
        node: &Node,
        commit: &str,
        with_copy: bool,
        lenses: &[String],
    ) -> Result<()> {
        let (home, folder) = (self.checkout_home(&node.id), self.checkout(site, &node.id).work);
        paths::remove_all(&home).map_err(|error| Error::unwritable(&home, &error))?;
        let worktree = self.check_out(site, &home.join(WORK), commit)?;
        if let Some(setup) = snapshot.topology.settings.get(Setting::Setup) {
            let finished = process::shell(setup, &folder, LONGEST_SETUP, None)
                .map_err(|error| Error::unreadable(&folder, &error))?;
            if finished.ending != Ending::Exited(0) {
                let why = format!("th:setup failed: {}", last_lines(&finished.tail, &folder));
                return Err(Error::refused(why, "put it right with `topo config setup`"));
            }
        }
        // What the setup changed, such as a lock file, is not the worker's doing.
        let base = site.tree_of(&worktree.index, node)?;
        with_copy.then(|| self.check_out(site, &home.join(COPY), commit)).transpose()?;
        atomic::write_json(&home.join(DUE), &lenses)
            .and_then(|()| atomic::write(&home.join(BASE), base.as_bytes()))
            .map_err(|error| Error::unwritable(&home, &error))
    }

    fn check_out(&self, site: &Site, home: &Path, commit: &str) -> Result<Worktree> {
        let worktree = Worktree::new(&site.repository, home)?;
        worktree.check_out(commit, &Template::of(&site.repository)?)?;
        let folder = worktree.top().join(&site.prefix);
        fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
        self.copy_graph(&folder, Some((site, worktree.top())), home)?;
        Ok(worktree)
    }

    /// The work to land and its follow-ups, if `folder` is in the node's checkout. It must be what was
    /// last submitted, and have passed every review that was due.
    pub(super) fn work_in_checkout(
        &self,
        site: &Site,
        folder: &Path,
        node: &Node,
        scratch: &Path,
    ) -> Result<Option<(Diff, Vec<FollowUp>)>> {
        let (id, home) = (&node.id, self.checkout_home(&node.id));
        if folder.starts_with(home.join(COPY)) {
            let work = paths::friendly(&self.checkout(site, id).work);
            return Err(Error::refused("that is the judges' copy", format!("land {work}")));
        }
        if !folder.starts_with(home.join(WORK)) {
            return Ok(None);
        }
        let Change { diff, .. } = self.as_submitted(site, node, scratch)?;
        let Docket { reviews, due } = self.docket(id)?;
        if let Some(refutation) = Signed::refutation(&reviews) {
            let fix = format!("end the attempt with `topo workflow close {id} --agent NAME`");
            return Err(Error::refused(refutation.objection(), fix));
        }
        match due.first() {
            Some(lens) => Err(Error::refused(
                format!("the work on \"{id}\" still needs review: {}", text::some(due.iter())),
                format!("topo workflow review {id} --lens {lens}"),
            )),
            None => Ok(Some((diff, Signed::follow_ups(&reviews)))),
        }
    }

    /// Refuses a checkout that has changed since it was submitted, if it has been.
    fn as_submitted(&self, site: &Site, node: &Node, scratch: &Path) -> Result<Change> {
        let change = self.change(site, node, scratch)?;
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

    fn change(&self, site: &Site, node: &Node, scratch: &Path) -> Result<Change> {
        let home = self.checkout_home(&node.id);
        let base = document::read_text(&home.join(BASE)).map_err(|_| {
            Error::refused(
                format!("node \"{}\" has no checkout", node.id),
                format!("topo workflow open {}", node.id),
            )
        })?;
        let top = Worktree::top_in(&site.repository, &home.join(WORK));
        let index = Index::empty(&site.repository, &scratch.join("checkout.index"))?.over(&top);
        index.read(&base)?;
        let diff = self.work_in(site, site.work_since(&index, &base, node)?)?;
        Ok(Change { base, tree: index.tree()?, diff })
    }

    /// A folder that is missing, or that the worker left unreadable, has no diff to keep.
    fn keep_work(
        &self,
        snapshot: &Snapshot,
        site: &Site,
        node: &Node,
        scratch: &Path,
    ) -> Result<()> {
        match self.change(site, node, scratch) {
            Ok(Change { diff, .. }) if !diff.is_empty() => {
                self.keep_diff(snapshot, &node.id, &diff, scratch).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Returns whether the worker changed anything. `with_copy` lays the change out for reviewers.
    pub fn submit_checkout(&self, id: &str, with_copy: bool) -> Result<bool> {
        let snapshot = self.load_quietly()?;
        let (site, node) = (snapshot.site_to("read work")?, snapshot.node(snapshot.find(id)?));
        let (yard, home) = (new_yard()?, self.checkout_home(&node.id));
        let Change { base, tree, diff } = self.change(&site, node, yard.path())?;
        atomic::write(&home.join(SUBMITTED), tree.as_bytes())
            .map_err(|error| Error::unwritable(&home, &error))?;
        if with_copy && !diff.is_empty() {
            let commit = site.repository.commit_diff(&base, &diff, yard.path())?;
            let shown = site.repository.show(&commit, MOST_DIFF_BYTES, yard.path())?;
            let stale = home.join(COPY).with_extension("index");
            paths::remove_all(&stale)
                .and_then(|()| atomic::write(&home.join(CHANGE), shown.as_bytes()))
                .map_err(|error| Error::unwritable(&home, &error))?;
            self.check_out(&site, &home.join(COPY), &commit)?;
        }
        Ok(!diff.is_empty())
    }

    /// Records a refutation or else `endings`, keeps a diff that did not land, and ends the
    /// checkout and `agent`'s lease.
    pub fn close_checkout(&self, id: &str, agent: &str, endings: &[Close]) -> Result<()> {
        let snapshot = self.load_calm()?.0;
        let (site, node) = (snapshot.site_to("read work")?, snapshot.node(snapshot.find(id)?));
        if let Some(lease) = snapshot.leases.get(&node.id).filter(|lease| lease.agent != agent) {
            let why = format!("node \"{id}\" is leased to {}", lease.agent);
            return Err(Error::refused(why, "leave it to them, or name them with --agent"));
        }
        let (yard, home) = (new_yard()?, self.checkout_home(&node.id));
        if home.exists() {
            let is_done = snapshot.assess(&mut snapshot.keys())?[snapshot.find(id)?].satisfied;
            if !is_done {
                self.keep_work(&snapshot, &site, node, yard.path())?;
            }
            let worker = Worker { agent: Some(agent), usage: &Usage::default() };
            let close = |ending: &Close| self.close_attempt(&node.id, worker, ending);
            let reviews = self.docket(&node.id).map(|docket| docket.reviews).unwrap_or_default();
            match Signed::refutation(&reviews).filter(|_| !is_done) {
                Some(signed) => {
                    if signed.is_critical() {
                        close(&Close::Held(Hold::Security, &signed.review.reasoning))?;
                    }
                    close(&Close::Failed(&Setback::new(Outcome::Refuted, signed.objection())))?;
                }
                None => endings.iter().try_for_each(close)?,
            }
            paths::remove_all(&home).map_err(|error| Error::unwritable(&home, &error))?;
        }
        self.release(&[id.to_owned()], Some(agent)).map(drop)
    }
}
