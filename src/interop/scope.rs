//! Where the agent clients look for their settings and skills.

use std::path::{Path, PathBuf};

use crate::model::{HookClient, SettingsScope};
use crate::system::paths;
use crate::workspace::{Error, Result, current_dir};

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The home folder, or the top of the project that the current directory is in.
fn top(scope: SettingsScope) -> Result<PathBuf> {
    match scope {
        SettingsScope::Project => {
            let here = current_dir()?;
            Ok(paths::git_work_tree(&here).map(Path::to_owned).unwrap_or(here))
        }
        SettingsScope::User => variable("HOME")
            .ok_or_else(|| Error::usage("HOME is not set", "set it, or use --scope project")),
    }
}

fn own_folder(client: HookClient, scope: SettingsScope) -> Result<PathBuf> {
    let (name, moved) = match client {
        HookClient::Claude => (".claude", variable("CLAUDE_CONFIG_DIR")),
        HookClient::Codex => (".codex", variable("CODEX_HOME")),
    };
    moved.filter(|_| scope == SettingsScope::User).map_or_else(|| Ok(top(scope)?.join(name)), Ok)
}

pub fn hooks_file(client: HookClient, scope: SettingsScope) -> Result<PathBuf> {
    Ok(own_folder(client, scope)?.join(match client {
        HookClient::Claude => "settings.json",
        HookClient::Codex => "hooks.json",
    }))
}

/// The skill folders: Claude Code's, and the one Codex shares with other clients. Each reads one.
pub fn skill_folders(scope: SettingsScope) -> Result<[PathBuf; 2]> {
    Ok([own_folder(HookClient::Claude, scope)?.join("skills"), top(scope)?.join(".agents/skills")])
}

/// A second skill folder that Codex reads. `topo` installs nothing there.
pub fn codex_skill_folder(scope: SettingsScope) -> Result<PathBuf> {
    Ok(own_folder(HookClient::Codex, scope)?.join("skills"))
}
