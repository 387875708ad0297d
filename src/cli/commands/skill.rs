use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::{Exit, Global, output};
use crate::interop::skill;
use crate::model::Scope;
use crate::system::paths::friendly;
use crate::workspace::Result;

/// Teach Claude Code and Codex when and how to use topo
#[derive(Args)]
pub struct Skill {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Write the skills into .claude/skills and .agents/skills, or bring them up to date
    Install(Target),
    /// Remove them
    Uninstall(Target),
}

#[derive(Args)]
struct Target {
    /// project or user
    #[arg(long, default_value = "project")]
    scope: Scope,
    /// Go ahead even if that loses edits to their files
    #[arg(long)]
    force: bool,
}

impl Skill {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let (deed, folders) = match self.action {
            Action::Install(to) => ("installed", skill::install(to.scope, to.force)?),
            Action::Uninstall(from) => ("removed", skill::uninstall(from.scope, from.force)?),
        };
        let folders: Vec<_> = folders.iter().map(|folder| friendly(folder)).collect();
        match folders.is_empty() {
            _ if global.json => output::json(&json!({ deed: folders })),
            true => output::say("nothing to change"),
            false => folders.iter().for_each(|folder| output::say(format!("{deed} {folder}"))),
        }
        Ok(Exit::Fine)
    }
}
