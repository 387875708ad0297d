use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::interop::skill;
use crate::model::SettingsScope;
use crate::system::paths::friendly;
use crate::workspace::Result;

/// Teach Claude Code and Codex when and how to use topo
#[derive(Args)]
pub struct SkillArgs {
    #[command(subcommand)]
    action: SkillCommand,
}

#[derive(Subcommand)]
enum SkillCommand {
    /// Write the skills into .claude/skills and .agents/skills, or bring them up to date
    Install(SkillTarget),
    /// Remove them
    Uninstall(SkillTarget),
}

#[derive(Args)]
struct SkillTarget {
    /// project or user
    #[arg(long, default_value = "project")]
    scope: SettingsScope,
    /// Go ahead even if that loses edits to their files
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: SkillArgs, global: &GlobalArgs) -> Result<Exit> {
    let (verb, folders) = match args.action {
        SkillCommand::Install(to) => ("installed", skill::install(to.scope, to.force)?),
        SkillCommand::Uninstall(from) => ("removed", skill::uninstall(from.scope, from.force)?),
    };
    let folders: Vec<_> = folders.iter().map(|folder| friendly(folder)).collect();
    match folders.is_empty() {
        _ if global.json => output::json(&json!({ verb: folders })),
        true => output::say("nothing to change"),
        false => folders.iter().for_each(|folder| output::say(format!("{verb} {folder}"))),
    }
    Ok(Exit::Fine)
}
