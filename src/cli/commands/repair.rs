use std::path::{Path, PathBuf};

use clap::Args;

use crate::assist;
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::{Exit, GlobalArgs, output};
use crate::edit::{self, Replacement, read_json};
use crate::model::{Usage, text};
use crate::workspace::{Error, Result};

const DETAILS: &str = r#"The JSON is that of `topo add`, with an optional "reason". A new node with no deps waits for what the old one did.
The old node comes last, and keeps its id, gate and protected files; give it only to add to it."#;

/// Replace a node that cannot go on with smaller steps
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct RepairArgs {
    /// The node
    id: String,
    /// Take the subgraph from a JSON file, or - for stdin, and not from an executor
    #[arg(long, value_name = "FILE", conflicts_with = "hiring")]
    from: Option<PathBuf>,
    #[command(flatten)]
    executors: ExecutorArgs,
}

pub(super) fn run(args: RepairArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    let (repaired, usage) = match &args.from {
        Some(file) => (edit::repair(&workspace, &args.id, &read(file)?, None)?, Usage::default()),
        None => {
            let executors = args.executors.into_options()?;
            let workspace = workspace.with_effort(executors.effort);
            let workspace = workspace.with_sink(global.stage_display());
            assist::repair_by_executor(&workspace, &args.id, &executors)?
        }
    };
    let after = output::affix(", after ", &text::join(&repaired.added, ", "), "");
    let (id, repairs) = (&repaired.id, &repaired.repairs);
    let usage = output::affix("; ", &usage.to_string(), "");
    let line = format!("{id} has fresh attempts{after}; {repairs} repairs spent{usage}");
    global.print(&repaired, line);
    output::hint(repaired.added.first().map_or("topo run".into(), |first| {
        format!("read the new gates (`topo show {first}`), then `topo run`")
    }));
    Ok(Exit::Fine)
}

fn read(file: &Path) -> Result<Replacement> {
    let fix = "`topo schema repair` shows its shape";
    let unreadable = |error| Error::usage(format!("the JSON cannot be read: {error}"), fix);
    Replacement::from_value(read_json(&super::read_input(file)?).map_err(unreadable)?)
}
