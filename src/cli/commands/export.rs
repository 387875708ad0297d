use clap::{Args, ValueEnum};

use crate::cli::{Exit, GlobalArgs, output};
use crate::interop::export::Export;
use crate::workspace::{Error, Result};

/// Print the graph, with its states, for another tool
#[derive(Args)]
pub struct ExportArgs {
    /// Graphviz, a Mermaid flowchart, or JSON
    format: ExportFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ExportFormat {
    Dot,
    Mermaid,
    Json,
}

pub(super) fn run(args: ExportArgs, global: &GlobalArgs) -> Result<Exit> {
    if global.json && args.format != ExportFormat::Json {
        return Err(Error::usage("--json asks for another format", "run `topo export json`"));
    }
    let workspace = global.workspace()?;
    let snapshot = workspace.load()?;
    let assessment = snapshot.assess(&mut snapshot.keys())?;
    let export = Export { snapshot: &snapshot, assessment: &assessment };
    match args.format {
        ExportFormat::Dot => output::stream(export.dot()),
        ExportFormat::Mermaid => output::stream(export.mermaid()),
        ExportFormat::Json => output::json(&export.json(&workspace)),
    }
    Ok(Exit::Fine)
}
