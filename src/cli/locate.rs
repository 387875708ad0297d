//! Finds the workspace that a command is for: the user's own, or that of a job on a branch.

use std::path::{Path, PathBuf};

use super::{GlobalArgs, context, output};
use crate::landing;
use crate::workspace::{BranchJob, Context, Error, Result, Workspace, current_dir};

impl GlobalArgs {
    pub(super) fn workspace(&self) -> Result<Workspace> {
        self.workspace_at(None)
    }

    /// The workspace in the user's own tree, for what is set up to last longer than any job.
    pub(super) fn own_workspace(&self) -> Result<Workspace> {
        Workspace::locate(&context(), self.named_file().as_deref(), self.workdir.as_deref())
    }

    /// Finds the workspace. `file` is a positional argument, which overrides `--file`.
    pub(super) fn workspace_at(&self, file: Option<&Path>) -> Result<Workspace> {
        self.locate(&context(), file)
    }

    pub(super) fn locate(&self, context: &Context, file: Option<&Path>) -> Result<Workspace> {
        let (own, mut jobs) = self.own_workspace_and_jobs(context, file)?;
        match (&self.branch, jobs.pop()) {
            (Some(name), None) => Err(Error::usage(
                format!("there is no job on the branch {name}"),
                format!("`topo run --branch {name}` starts one"),
            )),
            (Some(_), Some(job)) => job.workspace(context),
            (None, Some(job)) if jobs.is_empty() => {
                output::note(format!("using the job on the branch {}", job.record.name));
                job.workspace(context)
            }
            (None, _) => own,
        }
    }

    /// Like [`Self::workspace`], but starts the job that `--branch` names if there is none. If not
    /// `may_write`, returns the workspace that the job would start from instead.
    pub(super) fn workspace_for_run(&self, may_write: bool) -> Result<Workspace> {
        let (Some(name), context) = (&self.branch, &context()) else { return self.workspace() };
        let (own, mut jobs) = self.own_workspace_and_jobs(context, None)?;
        match jobs.pop().filter(|job| job.exists().unwrap_or(false)) {
            Some(job) => job.workspace(context),
            None if may_write => {
                let own = own?;
                context.retrying(|| landing::start_branch_job(&own, name))?.workspace(context)
            }
            None => own,
        }
    }

    /// The jobs are those on `--branch`, or else the active ones. They are found even if the user's
    /// graph is not, as it may have been stashed or deleted.
    fn own_workspace_and_jobs(
        &self,
        context: &Context,
        file: Option<&Path>,
    ) -> Result<(Result<Workspace>, Vec<BranchJob>)> {
        let file = file.map(Path::to_owned).or_else(|| self.named_file());
        let own = Workspace::locate(context, file.as_deref(), self.workdir.as_deref());
        let mut jobs = Vec::new();
        if self.branch.is_none() && (self.workdir.is_some() || (own.is_err() && file.is_some())) {
            return Ok((own, jobs));
        }
        let folder = if own.is_ok() { PathBuf::new() } else { current_dir()? };
        for job in BranchJob::of_graph(context, own.as_ref().ok().map(Workspace::file), &folder) {
            let is_wanted = self
                .branch
                .as_ref()
                .map_or_else(|| job.is_active(), |it| Ok(*it == job.record.name));
            jobs.extend(is_wanted?.then_some(job));
        }
        if self.branch.is_some() && self.workdir.is_some() {
            return Err(Error::usage(
                "a job on a branch has a workdir of its own",
                "leave out --workdir",
            ));
        }
        Ok((own, jobs))
    }

    pub(super) fn named_file(&self) -> Option<PathBuf> {
        let from_env = || std::env::var_os("TOPO_FILE").filter(|file| !file.is_empty());
        self.file.clone().or_else(|| from_env().map(PathBuf::from))
    }
}
