//! Runs one git command, isolated from user settings and variables that would change its result.

use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fmt, io};

use super::{Repository, pipes};
use crate::system::private_objects::PrivateObjects;
use crate::system::{Launcher, process};

/// Overrides for settings that would run the user's programs, or hide or alter a change.
const SETTINGS: [&str; 14] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    // Git streams a file above this size, and holds any other in memory.
    "core.bigFileThreshold=32m",
    "submodule.recurse=false",
    "apply.whitespace=nowarn",
    "apply.ignoreWhitespace=no",
    "advice.addEmbeddedRepo=false",
];

/// What git and the C library say when a write finds no room.
const FULL_DISK: [&str; 4] =
    ["no space left", "out of diskspace", "quota exceeded", "file too large"];

pub type Result<T> = std::result::Result<T, GitError>;

#[derive(Debug)]
pub struct GitError(String);

impl GitError {
    pub(super) fn new(message: String) -> Self {
        Self(message)
    }

    pub fn is_full_disk(&self) -> bool {
        let message = self.0.to_lowercase();
        FULL_DISK.iter().any(|words| message.contains(words))
    }
}

impl fmt::Display for GitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<io::Error> for GitError {
    fn from(error: io::Error) -> Self {
        Self(format!("cannot write a scratch file for git: {error}"))
    }
}

pub(super) struct Git {
    launcher: Launcher,
    command: Command,
    verb: String,
    input: Option<Vec<u8>>,
    stdout: Option<File>,
    /// The repository that `GIT_DIR` names, whose owner is checked before the command runs.
    repository: Option<Repository>,
}

impl Git {
    pub fn new(launcher: &Launcher, folder: &Path, args: &[&str]) -> Self {
        let mut command = process::command(Path::new("git"), folder);
        // Messages are in English, so that a full disk can be recognised.
        command.env("GIT_OPTIONAL_LOCKS", "0").env("LANGUAGE", "C");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
        Self {
            launcher: launcher.clone(),
            command,
            verb: verb.copied().unwrap_or_default().to_owned(),
            input: None,
            stdout: None,
            repository: None,
        }
    }

    /// A command for `repository`, with `folder` as its work tree.
    pub fn of(repository: &Repository, folder: &Path, args: &[&str]) -> Self {
        let git = Self::new(&repository.launcher, folder, args)
            .envs([("GIT_DIR", &*repository.dir), ("GIT_WORK_TREE", folder)])
            .envs(repository.private_objects().into_iter().flat_map(PrivateObjects::variables));
        Self { repository: Some(repository.clone()), ..git }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn envs<'a>(mut self, all: impl IntoIterator<Item = (&'a str, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(all);
        self
    }

    /// Keeps the command in topo's process group, where it can ask for a passphrase. In a group of
    /// its own it would be stopped for reading the terminal.
    pub fn in_foreground(self) -> Self {
        let mut command = Command::new(self.command.get_program());
        command.args(self.command.get_args()).stdin(Stdio::null());
        self.command.get_current_dir().map(|folder| command.current_dir(folder));
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Self { command, ..self }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Takes stdin from a file, however long it is.
    pub fn input_file(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.allowing(0)?.stdout)
    }

    pub fn line(self) -> Result<String> {
        Ok(line(&self.bytes()?))
    }

    /// Runs the command and returns its output, or `None` if it exits 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.allowing(1)?;
        Ok(output.status.success().then(|| line(&output.stdout)))
    }

    /// Sends stdout to a file, however long it is.
    pub fn into_file(self, file: File) -> Result<()> {
        Self { stdout: Some(file), ..self }.run()
    }

    /// Runs the command. Exit codes up to `most` are not errors.
    pub fn allowing(mut self, most: i32) -> Result<Output> {
        self.repository.as_ref().map(Repository::check_owner).transpose()?;
        if let Some(input) = &self.input {
            self.command.stdin(process::as_input(input)?);
        }
        let folder = self.command.get_current_dir().map(Path::to_owned).unwrap_or_default();
        let output =
            pipes::releasing(&folder, || self.launcher.output(&mut self.command, self.stdout))
                .map_err(|error| GitError(format!("cannot run git: {error}")))?;
        if output.status.code().is_some_and(|code| code <= most) {
            return Ok(output);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said: Vec<_> = said.lines().filter(|line| !line.is_empty()).take(4).collect();
        let said = if said.is_empty() { output.status.to_string() } else { said.join("; ") };
        Err(GitError(format!("`git {}` failed: {said}", self.verb)))
    }
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::git_env::LOCATIONS;

    #[test]
    fn every_variable_that_git_calls_local_is_cleared_but_the_users_settings() {
        let list = ["rev-parse", "--local-env-vars"];
        let local = Git::new(&Launcher::default(), Path::new("/"), &list).line().unwrap();
        let kept: Vec<_> = local.lines().filter(|name| !LOCATIONS.contains(name)).collect();
        assert_eq!(kept, ["GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"]);
    }
}
