//! Stores and finds the jobs that run on branches of their own.
//!
//! Such a job has a lasting checkout outside the repository, with the graph in it. The record that
//! leads there is in the state dir of the graph that the job began from.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Context, Error, IoContext, Result, Workspace};
use crate::proof::Digest;
use crate::system::git::Repository;
use crate::system::paths::AnyPath;
use crate::system::{Relocation, atomic, paths};

pub const BRANCHES: &str = "branches";

#[derive(Clone, Serialize, Deserialize)]
pub struct BranchRecord {
    pub name: String,
    /// The top of the job's checkout, and the graph's path from there.
    #[serde(with = "paths::any_bytes")]
    pub top: PathBuf,
    #[serde(with = "paths::any_bytes")]
    pub graph: PathBuf,
    /// Each of the user's folders that the checkout has a copy of, and that copy.
    pub copies: Vec<(AnyPath, AnyPath)>,
    /// The user's `HEAD` when the job began.
    pub began_at: String,
    /// The last commit that the job wrote or took in.
    pub tip: String,
    /// Where the branch was, while it is being moved to `tip`.
    pub moving_from: Option<String>,
    /// How many of the job's landed diffs have been committed.
    pub committed: usize,
}

#[derive(Clone)]
pub struct BranchJob {
    /// The user's repository, which has the branch.
    pub origin: Repository,
    pub file: PathBuf,
    pub record: BranchRecord,
}

impl BranchJob {
    /// The file for the record of the job on branch `name`.
    pub fn file_in(state_dir: &Path, name: &str) -> PathBuf {
        state_dir.join(BRANCHES).join(Digest::of(name).short()).with_extension("json")
    }

    /// Every job in the repository. A record that cannot be read is left out.
    pub fn all(origin: &Repository) -> Vec<Self> {
        let list = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
        };
        let files =
            list(origin.dir.join("topo")).flat_map(|state_dir| list(state_dir.join(BRANCHES)));
        let files = files.filter(|file| file.extension().is_some_and(|it| it == "json"));
        files.filter_map(|file| Self::read(origin, file).ok()).collect()
    }

    pub fn read(origin: &Repository, file: PathBuf) -> Result<Self> {
        let record = serde_json::from_slice(&fs::read(&file).reading(&file)?).reading(&file)?;
        Ok(Self { origin: origin.clone(), file, record })
    }

    pub fn save(&self) -> Result<()> {
        atomic::write_json(&self.file, &self.record).writing(&self.file)
    }

    /// The jobs of the graph at `file`. With no `file`, or one that is gone, those of any graph in
    /// the repository at `folder`.
    pub fn of_graph(context: &Context, file: Option<&Path>, folder: &Path) -> Vec<Self> {
        let top = paths::git_work_tree(file.and_then(Path::parent).unwrap_or(folder));
        let origin = top.and_then(|top| Repository::at(&context.launcher, top));
        let mut jobs = origin.as_ref().map(Self::all).unwrap_or_default();
        jobs.retain(|job| file.is_none_or(|file| job.origin.top.join(&job.record.graph) == file));
        jobs
    }

    /// The branches of the jobs that were started from `workspace`, merged ones included.
    pub fn branches_of(workspace: &Workspace) -> Vec<String> {
        let jobs = Self::of_graph(&workspace.context, Some(workspace.file()), workspace.folder());
        let existing = jobs.into_iter().filter(|job| job.exists().unwrap_or(false));
        existing.map(|job| job.record.name).collect()
    }

    /// What to suggest if `workspace` has no landed work, since one of those jobs may have it.
    pub fn flag_hint(workspace: &Workspace) -> Option<String> {
        let name = Self::branches_of(workspace).pop()?;
        Some(format!(
            "for the job on a branch, add `--branch {}`",
            crate::model::text::shell_word(&name)
        ))
    }

    /// Where the branch is now, if it exists.
    pub fn branch_tip(&self) -> Result<Option<String>> {
        Ok(self.origin.resolve(&format!("refs/heads/{}", self.record.name))?)
    }

    /// Whether both the branch and the checkout are still there.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.record.top.join(&self.record.graph).is_file() && self.branch_tip()?.is_some())
    }

    /// Whether `HEAD` has the branch's commits. A branch that has none yet is not merged.
    pub fn is_merged(&self) -> Result<bool> {
        let tip = self.branch_tip()?.filter(|tip| *tip != self.record.began_at);
        let both = tip.zip(self.origin.resolve("HEAD")?);
        both.map_or(Ok(false), |(tip, head)| Ok(self.origin.is_ancestor(&tip, &head)?))
    }

    /// Whether commands go to this job without being told to.
    pub fn is_active(&self) -> Result<bool> {
        Ok(self.exists()?
            && !self.origin.is_checked_out(&self.record.name)?
            && !self.is_merged()?)
    }

    /// The job's own workspace. Its processes' variables lead to the checkout, and not to the user's tree.
    pub fn workspace(self, context: &Context) -> Result<Workspace> {
        let BranchRecord { name, top, graph, copies, .. } = &self.record;
        if !self.exists()? {
            let fix = format!(
                "`topo run --branch {name}` makes it again, from the branch if that is there"
            );
            return Err(Error::refused(
                format!("the job on the branch {name} has lost its checkout or its branch"),
                fix,
            ));
        }
        let mut relocation = Relocation::default();
        copies.iter().for_each(|(real, copy)| relocation.add(&real.0, &copy.0));
        let launcher =
            context.launcher.with_variables(relocation.moved_variables(&context.launcher));
        let workspace = Workspace::at(&context.with_launcher(launcher), top.join(graph), None);
        Ok(Workspace { branch_job: Some(Box::new(self)), ..workspace })
    }
}
