use std::path::PathBuf;

use annotate_snippets::Level;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output, problems};
use crate::model::text;
use crate::query;
use crate::workspace::{Error, ErrorKind, Result};

/// Check the graph, and print its build order and waves
#[derive(Args)]
pub struct ValidateArgs {
    /// The topology, or its folder
    #[arg(value_name = "FILE")]
    path: Option<PathBuf>,
}

pub(super) fn run(args: ValidateArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace_at(args.path.as_deref())?;
    let (snapshot, warnings) =
        query::validate(&workspace).inspect_err(|error| print_errors(error, global))?;
    let ids = |wave: Vec<usize>| {
        wave.into_iter().map(|at| snapshot.node(at).id.as_str()).collect::<Vec<_>>()
    };
    let waves: Vec<_> = snapshot.dag.waves(&snapshot.topology).into_iter().map(ids).collect();

    if global.json {
        output::json(&json!({
            "ok": true, "build_order": waves.concat(), "waves": waves,
            "errors": [], "warnings": warnings,
        }));
    } else {
        problems::underline(&Level::WARNING, workspace.file(), &warnings, problems::MAX_WARNINGS);
        output::say("OK");
        output::say(format!("build_order: {}", waves.concat().join(" ")));
        let waves = text::join(waves.iter().map(|wave| wave.join(" ")), " | ");
        output::say(format!("waves: {waves}"));
    }
    Ok(Exit::Fine)
}

fn print_errors(error: &Error, global: &GlobalArgs) {
    if let (ErrorKind::Invalid { errors, .. }, false) = (&error.kind, global.json) {
        output::say("FAIL");
        errors.iter().for_each(|error| output::say(format!("error: {}", error.message)));
    }
}
