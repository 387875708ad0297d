//! What a sandboxed process can reach, and how to tell that a failure was the sandbox's doing.

use std::path::{Path, PathBuf};

use super::mount::{Access, Mount, Root};

/// The shared temporary folders, which hold the sockets of agents, terminals and daemons. A process
/// gets empty ones.
pub const SHARED_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/run"];

const WRITE_ERRORS: [&str; 2] = ["read-only file system", "erofs"];
const NETWORK_ERRORS: [&str; 12] = [
    "network is unreachable",
    "connection refused",
    "could not resolve",
    "couldn't resolve",
    "failed to connect",
    "failure in name resolution",
    "name or service not known",
    "unknownhostexception",
    "enetunreach",
    "econnrefused",
    "eai_again",
    "enotfound",
];
const MAX_QUOTED_CHARS: usize = 160;

/// The rules for every process of one checkout.
#[derive(Clone, Debug, Default)]
pub struct SandboxRules {
    pub writable: Vec<PathBuf>,
    /// What is shown although it is hidden, or in a hidden or shared folder.
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Whether a process has the network without being granted it.
    pub has_network: bool,
    /// The overlays on the user's package caches.
    pub caches: Vec<Mount>,
    /// What a hidden file is replaced with.
    pub empty_file: PathBuf,
}

/// What one process gets beyond the rules. A gate gets nothing.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    /// Whether it has the network, and leaves its downloads in the caches for later processes.
    pub can_download: bool,
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
}

impl SandboxRules {
    pub(super) fn root(&self, grant: &Grant) -> Root {
        Root::ReadOnly { has_network: self.has_network || grant.can_download }
    }

    /// The mounts for the paths that exist now. The rule for the longest path wins.
    pub(super) fn mounts(&self, grant: &Grant) -> Vec<Mount> {
        let resolved =
            |paths: &[PathBuf]| Vec::from_iter(paths.iter().flat_map(|it| it.canonicalize()));
        let shared = resolved(&SHARED_FOLDERS.map(PathBuf::from));
        let mut all = Vec::from_iter(
            shared.iter().map(|it| Mount::in_place(it, Access::Empty { is_writable: true })),
        );
        all.extend(self.caches.iter().map(|cache| match &cache.access {
            // Gates run side by side, and an overlay that keeps its writes cannot be mounted twice.
            Access::Overlay { upper, .. } if !grant.can_download => {
                Mount { access: Access::TemporaryOverlay { upper: upper.clone() }, ..cache.clone() }
            }
            _ => cache.clone(),
        }));
        all.extend(resolved(&self.hidden).iter().map(|path| match path.is_dir() {
            true => Mount::in_place(path, Access::Empty { is_writable: false }),
            false => Mount::new(&self.empty_file, path, Access::ReadOnly),
        }));
        for (paths, access) in [
            (&self.readable, Access::ReadOnly),
            (&grant.writable, Access::Writable),
            (&grant.readable, Access::ReadOnly),
            (&self.writable, Access::Writable),
        ] {
            all.extend(resolved(paths).iter().map(|path| Mount::in_place(path, access.clone())));
        }
        // A link in a shared folder is gone with that folder, so what it leads to is put in its place.
        let is_shown = |path: &Path| {
            all.iter().any(|it| path.starts_with(&it.seen_at) && !shared.contains(&it.seen_at))
        };
        let is_lost = |path: &&PathBuf| {
            shared.iter().any(|it| path.starts_with(it)) && !is_shown(path) && path.exists()
        };
        let lost = Vec::from_iter(
            self.readable.iter().filter(is_lost).map(|it| Mount::in_place(it, Access::ReadOnly)),
        );
        all.extend(lost);

        all.reverse();
        all.sort_by(|a, b| a.seen_at.cmp(&b.seen_at));
        all.dedup_by(|later, kept| later.seen_at == kept.seen_at);
        all
    }

    /// Says which setting would allow what a line of `output` complains of, if any line does.
    pub fn explain(&self, grant: &Grant, output: &str) -> Option<String> {
        let is_granted = |path: &&PathBuf| {
            [&self.readable, &self.writable, &grant.writable, &grant.readable]
                .iter()
                .any(|it| it.contains(path))
        };
        let hidden = Vec::from_iter(self.hidden.iter().filter(|it| !is_granted(it) && it.exists()));
        output.lines().find_map(|line| {
            let lower = line.to_ascii_lowercase();
            let find = |errors: &[&str]| {
                errors.iter().find_map(|error| Some(lower.find(error)? + error.len()))
            };
            let is_offline = !self.has_network && !grant.can_download;
            let (end, remedy) = if let Some(end) = find(&WRITE_ERRORS) {
                (end, "th:sandbox-writes lists what may be written".into())
            } else if let Some(end) = find(&NETWORK_ERRORS).filter(|_| is_offline) {
                (end, "th:sandbox-network gives gates the network".into())
            } else {
                let end = find(&["no such file", "enoent", "not found"])?;
                let path = hidden.iter().find(|path| line.contains(&telling_part(path)))?;
                (end, format!("{} is hidden, and th:sandbox-reads can let it in", path.display()))
            };
            Some(format!("the sandbox may be the cause of \"{}\": {remedy}", quote(line, end)))
        })
    }
}

/// The end of `path` from its last hidden folder on, as a program may spell the home in any way.
fn telling_part(path: &Path) -> String {
    let path = path.to_string_lossy();
    path[path.rfind("/.").unwrap_or(0)..].to_owned()
}

/// The part of `line` around the error that ends at `end`. An agent's line may be a whole message.
fn quote(line: &str, end: usize) -> String {
    let start = line.floor_char_boundary(end.saturating_sub(MAX_QUOTED_CHARS * 3 / 4));
    line[start..].trim().chars().filter(|c| !c.is_control()).take(MAX_QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_is_put_down_to_the_sandbox_only_if_it_could_be_its_doing() {
        let rules = SandboxRules { hidden: vec!["/etc".into()], ..SandboxRules::default() };
        let (gate, setup) = (Grant::default(), Grant { can_download: true, ..Grant::default() });
        let setting = |grant, output| {
            let explained = rules.explain(grant, output)?;
            explained.split(' ').find(|word| word.starts_with("th:")).map(String::from)
        };
        assert_eq!(
            setting(&setup, "ok\ntouch: /x: Read-only file system").unwrap(),
            "th:sandbox-writes"
        );
        assert_eq!(
            setting(&gate, "connect ECONNREFUSED 127.0.0.1:5432").unwrap(),
            "th:sandbox-network"
        );
        assert_eq!(
            setting(&gate, "cat: /etc/key: No such file or directory").unwrap(),
            "th:sandbox-reads"
        );
        assert_eq!(setting(&setup, "Connection refused"), None);
        assert_eq!(setting(&gate, "cat: a.txt: No such file or directory"), None);
    }
}
