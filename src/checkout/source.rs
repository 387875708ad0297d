//! The workdir that checkouts are copied from, and the state that a command's checkouts share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::system::git::GitDirTemplate;
use crate::system::paths;
use crate::workspace::{Context, Error, GitWorkdir, Result, Workspace};

pub struct CheckoutSource {
    pub context: Context,
    /// `None` while there is no graph yet.
    pub workspace: Option<Workspace>,
    pub workdir: PathBuf,
    /// The PATH for processes in a checkout, with the running `topo` first.
    pub(super) path: OsString,
    /// Work in place needs no git, so a failure here is reported only when a checkout is needed.
    git: Result<(GitWorkdir, GitDirTemplate), String>,
}

impl CheckoutSource {
    pub fn new(
        context: &Context,
        workspace: Option<&Workspace>,
        workdir: &Path,
        temp_root: &Path,
    ) -> Self {
        let git = || {
            let home = || workspace.map_or(Ok(temp_root.to_owned()), Workspace::outside_git_home);
            let git = match GitWorkdir::of(&context.launcher, workdir) {
                Some(git) => git,
                None => GitWorkdir::outside_git(&context.launcher, workdir, &home()?)?,
            };
            let template = GitDirTemplate::of(&git.repository)?;
            Ok((git, template))
        };
        Self {
            context: context.clone(),
            workspace: workspace.cloned(),
            workdir: workdir.to_owned(),
            path: paths::with_this_program(&temp_root.join("bin")),
            git: git().map_err(|error: Error| error.message),
        }
    }

    pub fn git(&self) -> Result<&GitWorkdir> {
        self.git_and_template().map(|(git, _)| git)
    }

    pub(super) fn git_and_template(&self) -> Result<&(GitWorkdir, GitDirTemplate)> {
        self.git.as_ref().map_err(|why| {
            Error::refused(format!("cannot copy the workdir: {why}"), "check that git is installed")
        })
    }
}
