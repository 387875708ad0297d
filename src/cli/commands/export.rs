use clap::{Args, ValueEnum};

use crate::cli::{Exit, Global, output};
use crate::interop::export;
use crate::workspace::{Error, Result};

/// Print the graph, with its states, for another tool
#[derive(Args)]
pub struct Export {
    /// Graphviz, a Mermaid flowchart, or JSON
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Dot,
    Mermaid,
    Json,
}

impl Export {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        if global.json && self.format != Format::Json {
            return Err(Error::usage("--json asks for another format", "run `topo export json`"));
        }
        let workspace = global.workspace()?;
        let snapshot = workspace.load()?;
        let export = export::Export {
            snapshot: &snapshot,
            assessment: &snapshot.assess(&mut snapshot.keys())?,
        };
        match self.format {
            Format::Dot => output::raw(export.dot().to_string().as_bytes()),
            Format::Mermaid => output::raw(export.mermaid().to_string().as_bytes()),
            Format::Json => output::json(&export.json(&workspace)),
        }
        Ok(Exit::Fine)
    }
}
