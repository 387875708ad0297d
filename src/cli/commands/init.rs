use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, context, output};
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
    /// Replace a graph that has nodes. It is kept as .topo/replaced.html, and its state is moved aside
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum InitMode {
    InRepo,
    Tmpdir,
    Inline,
}

pub(super) fn run(args: InitArgs, global: &GlobalArgs) -> Result<Exit> {
    if global.file.is_some() {
        let why = "`init` makes a workspace, and takes no --file";
        return Err(Error::usage(why, "name its folder with --root DIR"));
    }
    let mut settings = Settings::default();
    for (setting, value) in [
        (Setting::Project, args.project),
        (Setting::Arc, args.arc),
        (Setting::MaxParallel, args.max_parallel.map(|count| count.to_string())),
        (Setting::GoalBudget, args.goal_budget.map(|count| count.to_string())),
        (Setting::Executor, args.executor),
        (Setting::CodexModel, args.codex_model),
    ] {
        settings.set(setting, &value.unwrap_or_default());
    }
    let init = InitOptions { settings, workdir: global.workdir.clone(), force: args.force };
    let location = match (args.mode, args.root) {
        (InitMode::Inline, None) if !args.force => return inline(&init, global),
        (InitMode::Inline, _) => {
            let why = "--mode inline creates nothing, so it takes no --root or --force";
            return Err(Error::usage(why, "leave those out"));
        }
        (_, Some(root)) => WorkspaceLocation::At(root),
        (InitMode::InRepo, None) => WorkspaceLocation::Here,
        (InitMode::Tmpdir, None) => WorkspaceLocation::Temporary,
    };
    let (workspace, kept) = init.create(&context(), &location)?;

    kept.iter().for_each(|name| output::note(format!("kept {name}, which has been edited")));
    let folder = workspace.folder().display().to_string();
    let flag = match location {
        WorkspaceLocation::Here => String::new(),
        _ => format!(" (with -f {folder}, or TOPO_FILE set to it)"),
    };
    let add = "`topo add ID --files PATHS --verify 'COMMAND'`";
    output::hint(format!("write GOAL.md, then {add}{flag}"));
    global.print(json!({ "workspace": folder, "kept": kept }), folder);
    Ok(Exit::Fine)
}

fn inline(init: &InitOptions, global: &GlobalArgs) -> Result<Exit> {
    let page = init.inline()?;
    output::note("inline: no workspace was created; save this topology wherever you like");
    let report = json!({ "workspace": null, "topology": page });
    global.print_with(report, || output::raw(page.as_bytes()));
    Ok(Exit::Fine)
}
