//! What a sandboxed process can reach.

use std::path::{Path, PathBuf};

use super::mount::{Access, Mount, Root};
use super::sandbox_hint::HintSearch;

/// The shared temporary folders, which hold the sockets of agents, terminals and daemons. A process
/// gets empty ones.
pub const SHARED_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/run"];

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
    fn gives_network(&self, grant: &Grant) -> bool {
        self.has_network || grant.can_download
    }

    pub(super) fn root(&self, grant: &Grant) -> Root {
        Root::ReadOnly { has_network: self.gives_network(grant) }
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

    /// The search for errors that these rules may cause in a process that has `grant`.
    pub(super) fn hint_search(&self, grant: &Grant) -> HintSearch {
        let is_granted = |path: &&PathBuf| {
            [&self.readable, &self.writable, &grant.writable, &grant.readable]
                .iter()
                .any(|it| it.contains(path))
        };
        let hidden = self.hidden.iter().filter(|it| !is_granted(it) && it.exists());
        HintSearch::new(hidden.cloned().collect(), !self.gives_network(grant))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_names_only_what_the_rules_and_the_grant_deny() {
        let rules = SandboxRules { hidden: vec!["/etc".into()], ..SandboxRules::default() };
        let (gate, setup) = (Grant::default(), Grant { can_download: true, ..Grant::default() });
        let reader = Grant { readable: vec!["/etc".into()], ..Grant::default() };
        for (grant, output, setting) in [
            (&setup, "ok\ntouch: /x: Read-only file system", Some("th:sandbox-writes")),
            (&gate, "connect ECONNREFUSED 127.0.0.1:5432", Some("th:sandbox-network")),
            (&gate, "cat: /etc/key: No such file or directory", Some("th:sandbox-reads")),
            (&reader, "cat: /etc/key: No such file or directory", None),
            (&setup, "Connection refused", None),
            (&gate, "cat: a.txt: No such file or directory", None),
        ] {
            let mut search = rules.hint_search(grant);
            search.push(output.as_bytes());
            let hint = search.finish().unwrap_or_default();
            assert_eq!(hint.split(' ').find(|word| word.starts_with("th:")), setting, "{output}");
        }
    }
}
