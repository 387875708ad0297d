//! Lets package managers write to their caches in a sandbox, without changing the user's own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::system::Launcher;
use crate::system::mount::{Access, Mount};

struct Cache {
    /// The variable that moves it, if one does.
    variable: Option<&'static str>,
    default: &'static str,
    /// Whether it is better empty than read-only. One that holds what a build runs or links is not.
    can_start_empty: bool,
}

const fn cache(variable: &'static str, default: &'static str, can_start_empty: bool) -> Cache {
    Cache { variable: Some(variable), default, can_start_empty }
}

/// A folder comes before those that are usually inside it.
const CACHES: [Cache; 14] = [
    cache("XDG_CACHE_HOME", "~/.cache", false),
    cache("PIP_CACHE_DIR", "${XDG_CACHE_HOME:-~/.cache}/pip", true),
    cache("UV_CACHE_DIR", "${XDG_CACHE_HOME:-~/.cache}/uv", true),
    cache("GOCACHE", "${XDG_CACHE_HOME:-~/.cache}/go-build", true),
    cache("CCACHE_DIR", "${XDG_CACHE_HOME:-~/.cache}/ccache", true),
    cache("SCCACHE_DIR", "${XDG_CACHE_HOME:-~/.cache}/sccache", true),
    cache("npm_config_cache", "~/.npm", true),
    cache("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache", true),
    cache("CARGO_HOME", "~/.cargo", false),
    cache("GOPATH", "~/go", false),
    cache("GOMODCACHE", "${GOPATH:-~/go}/pkg/mod", false),
    cache("GRADLE_USER_HOME", "~/.gradle", false),
    Cache { variable: None, default: "~/.m2", can_start_empty: false },
    Cache {
        variable: None,
        default: "${XDG_DATA_HOME:-~/.local/share}/pnpm/store",
        can_start_empty: false,
    },
];

/// How each of the user's caches is shown to a checkout. One that is in neither list is read-only.
#[derive(Clone, Default)]
pub struct CachePlan {
    overlaid: Vec<PathBuf>,
    /// The variables that lead to an empty folder of the checkout's own.
    moved: Vec<&'static str>,
}

impl CachePlan {
    /// A cache in the work tree at `top` is part of each checkout already.
    pub fn new(launcher: &Launcher, top: &Path, temp_root: &Path, has_overlays: bool) -> Self {
        let (mut plan, mut private) = (Self::default(), vec![top.to_owned()]);
        for Cache { variable, default, can_start_empty } in CACHES {
            let named =
                variable.and_then(|name| launcher.variable(name)).filter(|it| !it.is_empty());
            let is_named = named.is_some();
            let Some(path) = named.map(|it| top.join(it)).or_else(|| launcher.expand(default))
            else {
                continue;
            };
            let real = path.canonicalize().ok().filter(|it| it.is_dir());
            let is_in = |folders: &[PathBuf]| {
                folders.iter().any(|it| real.as_ref().unwrap_or(&path).starts_with(it))
            };
            if is_in(&plan.overlaid) || is_in(&private[..if is_named { 1 } else { private.len() }])
            {
                continue;
            }
            match real {
                // The kernel refuses an overlay whose writes would go inside what it covers.
                Some(real) if has_overlays && !temp_root.starts_with(&real) => {
                    plan.overlaid.push(real)
                }
                Some(_) if !can_start_empty => {}
                _ => {
                    plan.moved.extend(variable);
                    private.push(path);
                }
            }
        }
        plan
    }

    /// The folders that [`Self::overlays`] and [`Self::variables`] name in `own`.
    pub fn folders(&self, own: &Path) -> Vec<PathBuf> {
        let of_overlays = (0..self.overlaid.len()).flat_map(|nth| layers(own, nth));
        of_overlays.chain(self.moved.iter().map(|name| own.join(name))).collect()
    }

    /// `own` is the folder that takes one checkout's writes.
    pub fn overlays(&self, own: &Path) -> Vec<Mount> {
        let overlay = |(nth, cache): (usize, &PathBuf)| {
            let [upper, work] = layers(own, nth);
            Mount::in_place(cache, Access::Overlay { upper, work })
        };
        self.overlaid.iter().enumerate().map(overlay).collect()
    }

    pub fn variables(&self, own: &Path) -> impl Iterator<Item = (OsString, OsString)> {
        self.moved.iter().map(move |name| (name.into(), own.join(name).into()))
    }
}

fn layers(own: &Path, nth: usize) -> [PathBuf; 2] {
    ["upper", "work"].map(|name| own.join(format!("{name}-{nth}")))
}
