//! Finds out whether checkouts can be mounted, and lays out their mounts.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use super::caches::CachePlan;
use crate::system::mount::{Access, Mount, Mounts};
use crate::system::process::{ProcessEnd, ProcessSpec};
use crate::system::sandbox::SandboxRules;
use crate::system::{Launcher, ProcessView};

const PROBE_LIMIT: Duration = Duration::from_secs(30);
const TEMPORARY_VARIABLES: [&str; 5] =
    ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"];

/// Why checkouts cannot be mounted, and what would allow it.
pub struct NoMounts {
    pub why: String,
    pub fix: &'static str,
}

/// Mounts checkouts of the work tree at `top`.
#[derive(Clone)]
pub struct Mounter {
    bubblewrap: PathBuf,
    top: PathBuf,
    temp_root: PathBuf,
    sandbox: Option<(SandboxRules, CachePlan)>,
}

impl Mounter {
    /// Mounts an empty folder at `top` and runs a shell there, as a checkout would be used.
    pub fn probe(launcher: &Launcher, top: &Path, temp_root: &Path) -> Result<Self, NoMounts> {
        let no = |why: &str, fix| NoMounts { why: why.to_owned(), fix };
        if !cfg!(target_os = "linux") {
            return Err(no("only Linux can mount them", "run topo on Linux"));
        }
        let bubblewrap = which::which("bwrap")
            .map_err(|_| no("bubblewrap is not installed", "install the bubblewrap package"))?;
        let mounter = Self {
            bubblewrap,
            top: top.to_owned(),
            temp_root: temp_root.to_owned(),
            sandbox: None,
        };
        let tried = mounter.link_origin().and_then(|()| mounter.try_with(launcher, Vec::new()));
        let fix = "allow user namespaces, which containers and Ubuntu's AppArmor may deny";
        tried
            .map(|()| mounter)
            .map_err(|error| no(&format!("bubblewrap fails with \"{error}\""), fix))
    }

    /// A mounter whose checkouts are sandboxed, if a shell can start in one.
    pub fn with_sandbox(self, launcher: &Launcher, rules: SandboxRules) -> io::Result<Self> {
        let sandboxed = |has_overlays| {
            let caches = CachePlan::new(launcher, &self.top, &self.temp_root, has_overlays);
            let mounter = Self { sandbox: Some((rules.clone(), caches)), ..self.clone() };
            mounter.try_with(launcher, Vec::new()).map(|()| mounter)
        };
        sandboxed(true).or_else(|_| sandboxed(false))
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Whether overlays work here. They need bubblewrap 0.11, and a file system that supports them.
    pub fn has_overlays(&self, launcher: &Launcher) -> bool {
        let folders = ["lower", "upper", "work"].map(|it| self.temp_root.join("probe").join(it));
        let is_made = folders.iter().all(|folder| fs::create_dir_all(folder).is_ok());
        let [lower, upper, work] = folders;
        let overlay = Mount::new(&lower, &lower, Access::Overlay { upper, work });
        is_made && self.try_with(launcher, vec![overlay]).is_ok()
    }

    fn try_with(&self, launcher: &Launcher, others: Vec<Mount>) -> io::Result<()> {
        let (empty, home) = (self.temp_root.join("probe/top"), self.temp_root.join("probe/home"));
        fs::create_dir_all(&empty)?;
        self.private_folders(&home).iter().try_for_each(fs::create_dir_all)?;
        let view = self.view(&empty, &home, others);
        let spec = ProcessSpec::script(":", &self.top, PROBE_LIMIT);
        let output = launcher.with_view(&Arc::new(view)).run(spec)?;
        match output.ending {
            ProcessEnd::Exited(0) => Ok(()),
            ending => Err(io::Error::other(ending.describe(&output.tail))),
        }
    }

    /// The view that shows `checkout` at the project's path, with `others` on top. `home` is the
    /// checkout's private folder.
    pub fn view(&self, checkout: &Path, home: &Path, others: Vec<Mount>) -> ProcessView {
        let (Self { top, temp_root, .. }, mut view) = (self, ProcessView::default());
        let mut list = vec![Mount::new(checkout, top, Access::Writable)];
        if let Some((rules, caches)) = &self.sandbox {
            let (temporary, own_caches) = (temporary_folder(home), cache_folder(home));
            view.env.extend(caches.variables(&own_caches));
            list.push(Mount::in_place(temp_root, Access::ReadOnly));
            list.extend(
                view.env.iter().map(|(_, own)| Mount::in_place(own.as_ref(), Access::Writable)),
            );
            list.push(Mount::in_place(&temporary, Access::Writable));
            view.env
                .extend(TEMPORARY_VARIABLES.map(|name| (name.into(), temporary.clone().into())));
            // The project's parent may be the home, with what is hidden there, so it is left out.
            list.push(Mount::in_place(&self.origin(), Access::Empty { is_writable: false }));
            list.push(Mount::new(top, &self.reach(top), Access::ReadOnly));
            view.sandbox =
                Some(SandboxRules { caches: caches.overlays(&own_caches), ..rules.clone() });
        } else {
            list.extend(
                temp_root.starts_with(top).then(|| Mount::in_place(temp_root, Access::Writable)),
            );
            // The whole parent is shown, so that a path such as `$TOPO_ORIGIN/../notes` works.
            list.push(Mount::new(self.parent(), &self.origin(), Access::ReadOnly));
        }
        list.extend(others);
        ProcessView { mounts: Some(Mounts { bubblewrap: self.bubblewrap.clone(), list }), ..view }
    }

    /// The folders that the view of the checkout in `home` needs, and that each use must find empty.
    pub fn private_folders(&self, home: &Path) -> Vec<PathBuf> {
        let Some((_, caches)) = &self.sandbox else { return Vec::new() };
        [caches.folders(&cache_folder(home)), vec![temporary_folder(home)]].concat()
    }

    /// The path at which a process in a checkout finds the user's own file at `path`.
    pub fn reach(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(self.parent()) {
            Ok(name) if path.starts_with(&self.top) => self.origin().join(name),
            _ => path.to_owned(),
        }
    }

    /// Makes the paths of [`Self::reach`] work outside the mounts too, where topo's git reads them.
    fn link_origin(&self) -> io::Result<()> {
        fs::create_dir_all(self.origin())?;
        symlink(&self.top, self.reach(&self.top))
    }

    fn origin(&self) -> PathBuf {
        self.temp_root.join("origin")
    }

    fn parent(&self) -> &Path {
        self.top.parent().unwrap_or(&self.top)
    }
}

/// The folder beside `private` that a process may write to even in a sandbox, topo's or a client's.
pub fn temporary_folder(private: &Path) -> PathBuf {
    private.with_extension("tmp")
}

fn cache_folder(home: &Path) -> PathBuf {
    home.with_extension("caches")
}
