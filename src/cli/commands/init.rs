use crate::cli::context;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::edit::{InitOptions, WorkspaceLocation};
use crate::model::{Setting, Settings};
use crate::workspace::{Error, Result};

const DETAILS: &str = "\
The workdir is the current directory, unless --workdir names another.
The last line printed is the workspace's path.";

/// Make a workspace: topology.html, GOAL.md, FINDINGS.md, REVIEW.md, nodes/ and maps/
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct InitArgs {
    /// The project's name [default: the workdir's]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The job, in a line
    #[arg(long, value_name = "TEXT")]
    arc: Option<String>,
    /// The workspace's folder, in place of the mode's
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// in-repo: topology/; tmpdir: $TMPDIR/<project>_hypergraph; inline: print the topology and create nothing
    #[arg(long, value_enum, default_value = "in-repo", hide_possible_values = true)]
    mode: InitMode,
    /// Set th:max-parallel, a cap on how many gates run at once by default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_parallel: Option<u32>,
    /// Set th:goal-budget, in characters [default: 4000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    goal_budget: Option<u32>,
    /// Set th:executor
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
    /// Set th:codex-model
    #[arg(long, value_name = "NAME")]
    codex_model: Option<String>,
    /// Replace a graph that has nodes; a copy is kept as .topo/replaced.html
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum InitMode {
    InRepo,
    Tmpdir,
    Inline,
}

impl InitArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        if global.file.is_some() {
            return Err(Error::usage(
                "`init` makes a workspace, and takes no --file",
                "name its folder with --root DIR",
            ));
        }
        let mut settings = Settings::default();
        for (setting, value) in [
            (Setting::Project, self.project),
            (Setting::Arc, self.arc),
            (Setting::MaxParallel, self.max_parallel.map(|count| count.to_string())),
            (Setting::GoalBudget, self.goal_budget.map(|count| count.to_string())),
            (Setting::Executor, self.executor),
            (Setting::CodexModel, self.codex_model),
        ] {
            settings.set(setting, &value.unwrap_or_default());
        }
        let init = InitOptions { settings, workdir: global.workdir.clone(), force: self.force };
        let home = match (self.mode, self.root) {
            (InitMode::Inline, None) if !self.force => return inline(&init, global),
            (InitMode::Inline, _) => {
                return Err(Error::usage(
                    "--mode inline creates nothing, so it takes no --root or --force",
                    "leave those out",
                ));
            }
            (_, Some(root)) => WorkspaceLocation::At(root),
            (InitMode::InRepo, None) => WorkspaceLocation::Here,
            (InitMode::Tmpdir, None) => WorkspaceLocation::Temporary,
        };
        let (workspace, kept) = init.create(&context(), &home)?;

        kept.iter().for_each(|name| output::note(format!("kept {name}, which has been edited")));
        let is_findable = matches!(home, WorkspaceLocation::Here);
        let flag = if is_findable {
            String::new()
        } else {
            format!(" (with -f {}, or TOPO_FILE set to it)", workspace.folder().display())
        };
        output::hint(format!(
            "write GOAL.md, then `topo add ID --files PATHS --verify 'COMMAND'`{flag}"
        ));
        match global.json {
            true => output::json(
                &json!({ "workspace": workspace.folder().display().to_string(), "kept": kept }),
            ),
            false => output::say(workspace.folder().display().to_string()),
        }
        Ok(Exit::Fine)
    }
}

fn inline(init: &InitOptions, global: &GlobalArgs) -> Result<Exit> {
    let page = init.inline()?;
    output::note("inline: no workspace was created; save this topology wherever you like");
    match global.json {
        true => output::json(&json!({ "workspace": null, "topology": page })),
        false => output::raw(page.as_bytes()),
    }
    Ok(Exit::Fine)
}
