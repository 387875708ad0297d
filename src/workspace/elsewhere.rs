//! Work that was done elsewhere: in another tool's worktree, or on another machine.

use std::fs;
use std::path::{Path, PathBuf};

use super::run_lock::new_temp_root;
use super::verify::{check_provable, gated};
use super::{
    AttemptEnd, BaseBuilder, Error, GateSettings, GitWorkdir, LandingResult, OutcomeReport, Result,
    Snapshot, Submission, SubmittedWork, Worker, Workspace,
};
use crate::model::{FollowUp, Hold, Id, Node, Outcome, State, Usage, text};
use crate::system::git::{Diff, Index, Repository};
use crate::system::{TempRoot, atomic, interrupt, paths};

const EXTENSION: &str = "patch";

/// Whose work is being landed, and who is told of each piece.
pub struct Delivery<'a, 'o> {
    pub agent: Option<&'a str>,
    pub running: &'a mut GateSettings<'o>,
    pub reported: &'a mut dyn FnMut(OutcomeReport),
}

struct Patch {
    number: u64,
    node: Id,
    file: PathBuf,
}

impl Workspace {
    /// `source` is a git work tree, or one patch.
    pub fn land_from(&self, id: &str, source: &Path, delivery: &mut Delivery) -> Result<()> {
        let snapshot = self.lock_shared()?.0;
        let git = snapshot.require_git("land work")?;
        let node = landable(&snapshot, id)?;
        let source = source.canonicalize().map_err(|error| Error::unreadable(source, &error))?;
        interrupt::listen();
        let temp_root = new_temp_root()?;
        let (diff, follow_ups) = match source.is_dir() {
            true => match self.work_in_checkout(&git, &source, node, temp_root.path())? {
                Some((diff, follow_ups)) => (Ok(diff), follow_ups),
                None => (Ok(work_in(&git, &source, node, temp_root.path())?), Vec::new()),
            },
            false => (self.apply(&git, &source, temp_root.path())?, Vec::new()),
        };
        self.deliver(node, diff, &follow_ups, &temp_root, delivery)
    }

    /// Lands the patches in `folder`, each when its node's dependencies are done.
    pub fn land_folder(&self, folder: &Path, delivery: &mut Delivery) -> Result<()> {
        let snapshot = self.lock_shared()?.0;
        let git = snapshot.require_git("land work")?;
        let mut patches = patches_in(folder, &snapshot)?;
        interrupt::listen();
        let temp_root = new_temp_root()?;
        while !patches.is_empty() {
            let snapshot = self.verify_unleased(delivery.running)?.1;
            let assessment = snapshot.assess(&mut snapshot.keys())?;
            let assessed =
                |patch: &Patch| snapshot.dag.find(patch.node.as_str()).map(|at| assessment[at]);
            let is_due = |patch: &Patch| assessed(patch).is_none_or(|assessed| assessed.unblocked);
            let patch = patches.remove(patches.iter().position(is_due).unwrap_or(0));
            match (assessed(&patch), landable(&snapshot, patch.node.as_str())) {
                (Some(assessed), _) if assessed.state == State::Done => {
                    (delivery.reported)(OutcomeReport::new(
                        &patch.node,
                        "skipped",
                        "it is already done",
                    ));
                }
                (_, Err(error)) => {
                    (delivery.reported)(OutcomeReport::new(&patch.node, "declined", error.message))
                }
                (assessed, Ok(node)) => {
                    // What it stands on is missing, so there is no use in asking whether it applies.
                    let is_early = assessed.is_some_and(|assessed| !assessed.unblocked);
                    let needs = assessment.needs(&snapshot.dag, snapshot.find(node.id.as_str())?);
                    let diff = match is_early {
                        true => Err(LandingResult::Declined(format!(
                            "it needs {}",
                            text::some(snapshot.ids(needs))
                        ))),
                        false => self.apply(&git, &patch.file, temp_root.path())?,
                    };
                    self.deliver(node, diff, &[], &temp_root, delivery)?;
                }
            }
        }
        Ok(())
    }

    /// Adds to `folder` a patch for each of `nodes` that is done, and returns how many it wrote.
    pub fn emit(&self, nodes: Option<&[Id]>, folder: &Path, scratch: &Path) -> Result<usize> {
        let snapshot = self.load_quietly()?;
        let git = snapshot.require_git("write diffs")?;
        let assessment = snapshot.assess(&mut snapshot.keys())?;
        let landed = self.outstanding(&snapshot, &git, scratch)?.landed;
        let is_wanted = |id: &Id| nodes.is_none_or(|nodes| nodes.contains(id));
        let mut diffs: Vec<_> =
            landed.into_iter().map(|landed| (landed.node, landed.diff)).collect();
        // An empty patch asks only for the gate to be run.
        for node in assessment.in_state(State::Done).into_iter().map(|at| snapshot.node(at)) {
            if node.command().is_some() && diffs.iter().all(|(id, _)| *id != node.id) {
                diffs.push((node.id.clone(), Diff::new()));
            }
        }
        // A new folder in the workdir would otherwise be a change to the work, and unseal it.
        if !folder.exists() {
            atomic::create(&folder.join(".gitignore"), b"*\n")
                .map_err(|error| Error::unwritable(folder, &error))?;
        }
        let mut written = 0;
        for (number, (id, diff)) in (1..).zip(&diffs).filter(|(_, (id, _))| is_wanted(id)) {
            git.repository.write_patch(
                diff,
                &folder.join(format!("{number:04}-{id}.{EXTENSION}")),
                scratch,
            )?;
            written += 1;
        }
        Ok(written)
    }

    /// What `patch` would change in the tree as it stands.
    fn apply(
        &self,
        git: &GitWorkdir,
        patch: &Path,
        scratch: &Path,
    ) -> Result<Result<Diff, LandingResult>> {
        if fs::metadata(patch).map_err(|error| Error::unreadable(patch, &error))?.len() == 0 {
            return Ok(Ok(Diff::new()));
        }
        let base_builder = BaseBuilder::new(git, scratch)?;
        let base = self.base_builder(&base_builder)?;
        Ok(match base_builder.index.apply(patch) {
            Ok(()) => Ok(base_builder.index.since(&base)?),
            Err(error) => Err(LandingResult::Declined(format!(
                "{} does not apply: {error}",
                paths::friendly(patch)
            ))),
        })
    }

    fn deliver(
        &self,
        node: &Node,
        diff: Result<Diff, LandingResult>,
        follow_ups: &[FollowUp],
        temp_root: &TempRoot,
        delivery: &mut Delivery,
    ) -> Result<()> {
        let worker = Worker { agent: delivery.agent, usage: &Usage::default() };
        let landing = match diff {
            Ok(diff) => {
                let work = SubmittedWork::Apart { diff: &diff, worktree: None };
                self.land(
                    &Submission { node, work, worker, follow_ups, temp_root: temp_root.path() },
                    delivery.running,
                )?
            }
            Err(landing) => landing,
        };
        match &landing {
            LandingResult::Failed(failure) => {
                self.close_attempt(&node.id, worker, &AttemptEnd::Failed(failure))?
            }
            LandingResult::Redefined => {
                self.close_attempt(&node.id, worker, &AttemptEnd::Held(Hold::Changed, ""))?
            }
            _ => {}
        }
        let report = OutcomeReport {
            executor: delivery.agent.map(str::to_owned),
            ..landing.report(&node.id)
        };
        self.add_finding(&report);
        (delivery.reported)(report);
        Ok(())
    }
}

impl LandingResult {
    pub fn report(&self, id: &Id) -> OutcomeReport {
        let (outcome, counted, tail) = match self {
            Self::Landed(_) => (Outcome::Landed.as_str(), true, ""),
            Self::Failed(failure) => (failure.outcome.as_str(), true, failure.tail.as_str()),
            Self::Conflict(_) => (Outcome::Conflict.as_str(), false, ""),
            Self::Redefined => ("held", false, ""),
            Self::Declined(_) => ("declined", false, ""),
        };
        OutcomeReport {
            counted,
            tail: tail.to_owned(),
            ..OutcomeReport::new(id, outcome, self.describe())
        }
    }
}

pub(super) fn landable<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Node> {
    gated(snapshot, &[id.to_owned()])?;
    let node = snapshot.node(snapshot.find(id)?);
    check_provable(snapshot, node).map(|()| node)
}

/// Everything in the work tree at `folder`, committed or not, since it parted from the user's `HEAD`.
fn work_in(git: &GitWorkdir, folder: &Path, node: &Node, scratch: &Path) -> Result<Diff> {
    let refused = |why: &str| {
        Error::refused(
            format!("{} {why}", paths::friendly(folder)),
            "name a worktree or a clone of this repository; work that is already here needs only `topo verify`",
        )
    };
    let other = paths::git_work_tree(folder).and_then(Repository::at);
    let other = other.ok_or_else(|| refused("is not a git work tree"))?;
    if other.top == git.repository.top {
        return Err(refused("is part of the tree that it would be landed in"));
    }
    let head = git.repository.resolve("HEAD")?;
    let base = head.map(|head| git.repository.fork_point(&other, &head)).transpose()?.flatten();
    let base = base.ok_or_else(|| refused("shares no commit with this repository"))?;
    let index = Index::empty(&git.repository, &scratch.join("elsewhere.index"))?.over(&other.top);
    index.read(&base)?;
    let (mut diff, unseen) =
        (git.work_since(&index, &base, node)?, other.outside_sparse_checkout()?);
    diff.retain(|edit| edit.after.is_some() || !unseen.contains(&edit.path));
    Ok(diff)
}

/// The files called `NUMBER-ID.patch` or `ID.patch`, at any depth, in the order of their numbers.
fn patches_in(folder: &Path, snapshot: &Snapshot) -> Result<Vec<Patch>> {
    let top = folder.canonicalize().map_err(|error| Error::unreadable(folder, &error))?;
    let (mut folders, mut patches) = (vec![top], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in
            fs::read_dir(&folder).map_err(|error| Error::unreadable(&folder, &error))?.flatten()
        {
            let file = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(file);
            } else if file.is_file()
                && file.extension().is_some_and(|extension| extension == EXTENSION)
            {
                let stem = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let numbered =
                    stem.split_once('-').and_then(|(number, id)| Some((number.parse().ok()?, id)));
                let (number, id) =
                    numbered.filter(|_| snapshot.dag.find(&stem).is_none()).unwrap_or((0, &stem));
                let at = snapshot.find(id).map_err(|error| Error {
                    message: format!(
                        "nothing was landed: {}: {}",
                        paths::friendly(&file),
                        error.message
                    ),
                    ..error
                })?;
                patches.push(Patch { number, node: snapshot.node(at).id.clone(), file });
            }
        }
    }
    patches.sort_by(|a, b| (a.number, &a.file).cmp(&(b.number, &b.file)));
    Ok(patches)
}
