use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::interop::hook::settings::{ClientSettings, Hooks};
use crate::interop::hook::{self, Payload, StopDecision};
use crate::model::{HookClient, SettingsScope};
use crate::query;
use crate::system::paths::friendly;
use crate::workspace::{Result, Workspace, attempted_node};

/// Keep your own agent working on the graph until it is sealed or stuck
#[derive(Args)]
pub struct HookArgs {
    #[command(subcommand)]
    action: HookCommand,
}

#[derive(Subcommand)]
enum HookCommand {
    /// Print the settings that add both hooks to a client, or with --apply add them
    Install(HookTarget),
    /// Say whether a client's settings have the hooks, or with --apply take them out
    Uninstall(HookTarget),
    /// The Stop hook: send the agent back while there is work. It never exits 2
    Stop,
    /// The SessionStart hook: print the goal and the frontier
    Start,
}

#[derive(Args)]
struct HookTarget {
    /// project or user
    #[arg(long, default_value = "project")]
    scope: SettingsScope,
    /// claude or codex
    #[arg(long, default_value = "claude")]
    client: HookClient,
    /// Change the file, and keep the old one as a .bak
    #[arg(long)]
    apply: bool,
}

pub(super) fn run(args: HookArgs, global: &GlobalArgs) -> Result<Exit> {
    match args.action {
        HookCommand::Install(target) => target.install(global)?,
        HookCommand::Uninstall(target) => target.uninstall(global)?,
        HookCommand::Stop => answer(global, stop),
        HookCommand::Start => answer(global, |workspace, _| start(workspace, global)),
    }
    Ok(Exit::Fine)
}

impl HookTarget {
    fn install(&self, global: &GlobalArgs) -> Result<()> {
        let workspace = global.file.as_ref().map(|_| global.own_workspace()).transpose()?;
        let hooks = Hooks::new(self.client, workspace.as_ref().map(Workspace::file))?;
        let mut settings = ClientSettings::read(self.client, self.scope)?;
        settings.add(&hooks)?;
        if !self.apply {
            output::raw(format!("{:#}\n", hooks.snippet()).as_bytes());
            output::hint(format!("add --apply to merge this into {}", friendly(&settings.file)));
            return Ok(());
        }
        self.finish(global, &settings, "added the hooks to")?;
        if settings.disables_hooks() {
            output::warn("the file sets disableAllHooks, so they will not run");
        }
        if self.client == HookClient::Codex {
            output::hint("trust the project and both hooks in Codex, or it skips them in silence");
        }
        Ok(())
    }

    fn uninstall(&self, global: &GlobalArgs) -> Result<()> {
        let mut settings = ClientSettings::read(self.client, self.scope)?;
        settings.remove();
        if self.apply {
            return self.finish(global, &settings, "took the hooks out of");
        }
        self.finish(global, &settings, "would take the hooks out of")?;
        if settings.is_changed() {
            output::hint("add --apply to do it");
        }
        Ok(())
    }

    fn finish(&self, global: &GlobalArgs, settings: &ClientSettings, verb: &str) -> Result<()> {
        let (file, changed) = (friendly(&settings.file), self.apply && settings.is_changed());
        let backup = if changed { settings.save()? } else { None }.as_deref().map(friendly);
        let kept = output::prefixed("; the old file is ", backup.as_ref());
        let line = match settings.is_changed() {
            true => format!("{verb} {file}{kept}"),
            false => format!("nothing to change in {file}"),
        };
        global.print(json!({ "file": file, "changed": changed, "backup": backup }), line);
        Ok(())
    }
}

/// Runs a hook. Hooks run in every agent session, so a missing graph is ignored. Errors are only
/// warnings, so that they never block the agent.
fn answer(global: &GlobalArgs, reply: impl FnOnce(&Workspace, &Payload) -> Result<()>) {
    let piped = (!io::stdin().is_terminal()).then(|| super::read_input(Path::new("-")).ok());
    let payload = Payload::read(&piped.flatten().unwrap_or_default());
    let nearest = || {
        let mut folders = payload.folders().chain(std::env::current_dir());
        folders.find_map(|folder: PathBuf| Workspace::nearest(&folder))
    };
    let Some(file) = global.named_file().or_else(nearest) else { return };
    let replied = global.workspace_at(Some(&file)).and_then(|found| reply(&found, &payload));
    if let Err(error) = replied {
        output::warn(error.message);
    }
}

fn stop(workspace: &Workspace, payload: &Payload) -> Result<()> {
    match hook::decide(workspace, payload)? {
        StopDecision::Block(why) => output::json(&json!({ "decision": "block", "reason": why })),
        StopDecision::Allow(why) => output::note(format!("free to stop: {why}")),
    }
    Ok(())
}

/// Prints the briefing, except to a worker: it has its own prompt, and the frontier would mislead.
fn start(workspace: &Workspace, global: &GlobalArgs) -> Result<()> {
    if attempted_node().is_none() {
        let briefing = hook::briefing(workspace, &query::graph_summary(workspace)?);
        let context = json!({ "hookEventName": "SessionStart", "additionalContext": briefing });
        let print = || briefing.lines().for_each(output::say);
        global.print_with(json!({ "hookSpecificOutput": context }), print);
    }
    Ok(())
}
