//! Shows a process other folders in place of the real ones, through bubblewrap.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::process;

/// The mounts of one private namespace, in the order in which they are made. They last only as long
/// as the process that they are made for, so even SIGKILL leaves none behind.
#[derive(Clone, Debug)]
pub struct Mounts {
    pub bubblewrap: PathBuf,
    pub list: Vec<Mount>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub source: PathBuf,
    pub seen_at: PathBuf,
    pub access: Access,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    ReadOnly,
    Writable,
    /// Writes go to `upper`. `work` is an empty folder that the kernel needs beside it.
    Overlay {
        upper: PathBuf,
        work: PathBuf,
    },
    /// Shows `upper` on top of the source. Writes last as long as the process.
    TemporaryOverlay {
        upper: PathBuf,
    },
    /// An empty folder in place of the source. Writes, if allowed, last as long as the process.
    Empty {
        is_writable: bool,
    },
}

/// What a process has of the machine, before any mount.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Root {
    Open,
    ReadOnly { has_network: bool },
}

impl Mount {
    pub fn new(source: &Path, seen_at: &Path, access: Access) -> Self {
        Self { source: source.to_owned(), seen_at: seen_at.to_owned(), access }
    }

    pub fn in_place(path: &Path, access: Access) -> Self {
        Self::new(path, path, access)
    }
}

impl Mounts {
    /// Builds a command that runs `inner` in the namespace. The mounts `below` are made first.
    pub(super) fn wrap(&self, inner: &Command, root: Root, below: &[Mount]) -> Command {
        let mut command = process::command(&self.bubblewrap, Path::new("/"));
        match root {
            Root::Open => command.args(["--dev-bind", "/", "/"]),
            Root::ReadOnly { has_network } => command
                .args([
                    "--ro-bind",
                    "/",
                    "/",
                    "--dev",
                    "/dev",
                    "--cap-drop",
                    "ALL",
                    "--unshare-ipc",
                ])
                // Through the terminal, a process could type commands into the user's shell.
                .args(["--ro-bind", "/dev/null", "/dev/tty"])
                .args((!has_network).then_some("--unshare-net")),
        };
        // Without a PID namespace, a process that leaves its group would outlive bubblewrap.
        command.args(["--unshare-pid", "--die-with-parent", "--proc", "/proc"]);
        for Mount { source, seen_at, access } in below.iter().chain(&self.list) {
            match access {
                Access::ReadOnly => command.arg("--ro-bind").arg(source),
                Access::Writable => command.arg("--bind").arg(source),
                Access::Overlay { upper, work } => {
                    command.arg("--overlay-src").arg(source).arg("--overlay").args([upper, work])
                }
                Access::TemporaryOverlay { upper } => command
                    .arg("--overlay-src")
                    .arg(source)
                    .arg("--overlay-src")
                    .arg(upper)
                    .arg("--tmp-overlay"),
                Access::Empty { .. } => command.arg("--tmpfs"),
            };
            command.arg(seen_at);
        }
        // This comes last, because a mount inside such a folder needs its mount point made.
        for mount in below.iter().chain(&self.list) {
            if mount.access == (Access::Empty { is_writable: false }) {
                command.arg("--remount-ro").arg(&mount.seen_at);
            }
        }
        command.arg("--chdir").arg(inner.get_current_dir().unwrap_or(Path::new("/")));
        command.arg("--").arg(inner.get_program()).args(inner.get_args());
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// Bubblewrap's own error, if that is all the `output` of a process that exited 1.
pub(super) fn failure(output: &str) -> Option<&str> {
    Some(output.trim_end()).filter(|line| line.starts_with("bwrap: ") && !line.contains('\n'))
}
