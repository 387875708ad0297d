//! Turns the sandbox's settings into its rules, and refuses those that would not protect the project.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::document;
use crate::model::{Setting, Settings, list};
use crate::policy::clients::KnownClient;
use crate::system::git::Repository;
use crate::system::sandbox::{SHARED_FOLDERS, SandboxRules};
use crate::system::{Launcher, paths};
use crate::workspace::{Error, IoContext, Result};

/// Where credentials usually are. `~/.npmrc` and its like are left in, as an install needs the
/// registry that they name.
const CREDENTIALS: [&str; 30] = [
    "$SSH_AUTH_SOCK",
    "~/.ssh",
    "${GNUPGHOME:-~/.gnupg}",
    "~/.aws",
    "~/.azure",
    "~/.oci",
    "~/.kube",
    "~/.docker",
    "~/.netrc",
    "~/.git-credentials",
    "~/.git-credential-cache",
    "~/.pgpass",
    "~/.pypirc",
    "~/.vault-token",
    "~/.password-store",
    "~/.1password",
    "~/.mozilla",
    "~/.gem/credentials",
    "~/.terraform.d/credentials.tfrc.json",
    "${CARGO_HOME:-~/.cargo}/credentials",
    "${CARGO_HOME:-~/.cargo}/credentials.toml",
    "${XDG_CACHE_HOME:-~/.cache}/git/credential",
    "${XDG_CACHE_HOME:-~/.cache}/huggingface/token",
    "${XDG_CONFIG_HOME:-~/.config}/chromium",
    "${XDG_CONFIG_HOME:-~/.config}/gcloud",
    "${XDG_CONFIG_HOME:-~/.config}/gh",
    "${XDG_CONFIG_HOME:-~/.config}/git/credentials",
    "${XDG_CONFIG_HOME:-~/.config}/glab-cli",
    "${XDG_CONFIG_HOME:-~/.config}/google-chrome",
    "${XDG_DATA_HOME:-~/.local/share}/keyrings",
];

/// The rules for the checkouts of the work tree at `top`, apart from their caches.
pub fn rules(
    launcher: &Launcher,
    settings: &Settings,
    top: &Path,
    temp_root: &Path,
) -> Result<SandboxRules> {
    let listed = |setting| {
        let texts = list::outside_paths(settings.get(setting).unwrap_or_default());
        let texts = texts.map_err(|invalid| Error::bad_value(format!("th:{setting}"), invalid))?;
        Ok::<_, Error>(Vec::from_iter(texts.iter().filter_map(|text| launcher.expand(text))))
    };
    let own = project_folders(launcher, top);
    let writable = listed(Setting::SandboxWrites)?;
    writable.iter().try_for_each(|path| check_writable(path, &own))?;

    let of_clients =
        KnownClient::all().flat_map(|client| client.state.iter().chain(client.settings));
    let usual = Vec::from_iter(
        CREDENTIALS.iter().chain(of_clients).filter_map(|text| launcher.expand(text)),
    );
    // A file in a folder that is hidden must not reappear there as an empty one.
    let is_outermost =
        |path: &&PathBuf| usual.iter().all(|it| it == *path || !path.starts_with(it));
    let mut hidden = Vec::from_iter(usual.iter().filter(is_outermost).cloned());
    hidden.extend(listed(Setting::SandboxHide)?);
    if let Some(path) =
        hidden.iter().flat_map(|it| it.canonicalize()).find(|it| it.starts_with(top))
    {
        let why = format!("the sandbox cannot hide {}, which is in the project", path.display());
        return Err(Error::refused(why, "move it out of the project, or run with --no-sandbox"));
    }

    let mut readable = needed_in_shared_folders(launcher, top, own);
    readable.extend(listed(Setting::SandboxReads)?);
    let empty_file = temp_root.join("empty");
    fs::write(&empty_file, "").writing(&empty_file)?;
    let has_network = settings.flag(Setting::SandboxNetwork).unwrap_or(false);
    Ok(SandboxRules { writable, readable, hidden, has_network, caches: Vec::new(), empty_file })
}

/// The work tree, its git directory, and any that it borrows objects from.
fn project_folders(launcher: &Launcher, top: &Path) -> Vec<PathBuf> {
    let objects = Repository::at(launcher, top).and_then(|it| it.objects_dir().ok());
    let alternates =
        objects.as_ref().and_then(|it| document::read_text(&it.join("info/alternates")).ok());
    let borrowed = alternates
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(|line| Some(objects.as_ref()?.join(line)));
    let git_dirs = objects.iter().cloned().chain(borrowed).map(|objects| objects.join(".."));
    git_dirs
        .chain(paths::git_dir(top))
        .chain([top.to_owned()])
        .flat_map(|it| it.canonicalize())
        .collect()
}

fn check_writable(path: &Path, project_folders: &[PathBuf]) -> Result<()> {
    let refused = |why: String, fix| {
        Error::refused(format!("th:sandbox-writes lists {}, {why}", path.display()), fix)
    };
    let real = path
        .canonicalize()
        .map_err(|error| refused(format!("which cannot be opened: {error}"), "create it first"))?;
    match project_folders.iter().rfind(|own| own.starts_with(&real) || real.starts_with(own)) {
        Some(own) => Err(refused(
            format!("which would let a worker write in {}", own.display()),
            "list only folders that are apart from the project; a checkout is writable already",
        )),
        None => Ok(()),
    }
}

/// What a process cannot do without, and would lose with the shared folders.
fn needed_in_shared_folders(
    launcher: &Launcher,
    top: &Path,
    mut needed: Vec<PathBuf>,
) -> Vec<PathBuf> {
    needed.extend(top.parent().map(Path::to_owned).into_iter().chain(launcher.expand("~")));
    needed.extend(env::split_paths(&launcher.variable("PATH").unwrap_or_default()));
    needed.extend(env::current_exe().into_iter().chain(fs::canonicalize("/etc/resolv.conf")));
    let is_in_shared =
        |path: &Path| SHARED_FOLDERS.iter().any(|it| path.starts_with(it) && path != Path::new(it));
    needed.retain(|path| is_in_shared(path));
    needed.sort();
    needed.dedup_by(|inner, outer| inner.starts_with(outer));
    needed
}
