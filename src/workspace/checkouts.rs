//! Checkouts of the working tree that outlive the command, for workers that another orchestrator runs.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::gates::last_lines;
use super::{
    Close, Error, Opening, Result, Running, Site, Snapshot, Start, Survey, Terms, Worker,
    Workspace, new_yard,
};
use crate::model::{Id, Node, Setting, Usage};
use crate::system::git::{Diff, Index, Template, Worktree};
use crate::system::process::{self, Ending};
use crate::system::{atomic, interrupt, paths};

const LONGEST_SETUP: Duration = Duration::from_secs(60 * 60);
const MOST_DIFF_BYTES: u64 = 10_000_000;
const WORK: &str = "work";
const COPY: &str = "copy";
const CHANGE: &str = "change.diff";
const BASE: &str = "base";
const SUBMITTED: &str = "submitted";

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
    pub fn open_checkout(&self, id: &str, with_copy: bool, running: &mut Running) -> Result<Start> {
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
            let filled = self.fill(&snapshot, &site, node, commit, with_copy);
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
        atomic::write(&home.join(BASE), base.as_bytes())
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

    /// The work to land, if `folder` is in the node's checkout. It must be what was last submitted.
    pub(super) fn work_in_checkout(
        &self,
        site: &Site,
        folder: &Path,
        node: &Node,
        scratch: &Path,
    ) -> Result<Option<Diff>> {
        let home = self.checkout_home(&node.id);
        if !folder.starts_with(home.join(WORK)) {
            return Ok(None);
        }
        let Change { tree, diff, .. } = self.change(site, node, scratch)?;
        match fs::read_to_string(home.join(SUBMITTED)).is_ok_and(|submitted| submitted != tree) {
            true => Err(Error::refused(
                format!("the checkout of \"{}\" has changed since it was submitted", node.id),
                format!("topo workflow submit {}", node.id),
            )),
            false => Ok(Some(diff)),
        }
    }

    fn change(&self, site: &Site, node: &Node, scratch: &Path) -> Result<Change> {
        let home = self.checkout_home(&node.id);
        let base = fs::read_to_string(home.join(BASE)).map_err(|_| {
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

    /// Records `endings`, keeps a diff that did not land, and ends the checkout and `agent`'s lease.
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
            // A folder that the worker left unreadable has no diff to keep, and still has to go.
            if let Ok(Change { diff, .. }) = self.change(&site, node, yard.path())
                && !is_done
                && !diff.is_empty()
            {
                self.keep_diff(&snapshot, &node.id, &diff, yard.path())?;
            }
            let worker = Worker { agent: Some(agent), usage: &Usage::default() };
            endings.iter().try_for_each(|ending| self.close_attempt(&node.id, worker, ending))?;
            paths::remove_all(&home).map_err(|error| Error::unwritable(&home, &error))?;
        }
        self.release(&[id.to_owned()], Some(agent)).map(drop)
    }
}
