use std::io::{self, IsTerminal};
use std::path::Path;

use clap::Args;

use crate::cli::fields::NodeArgs;
use crate::cli::{Exit, GlobalArgs};
use crate::edit::{self, Batch, NewNode, SpecNotes};
use crate::model::text;
use crate::workspace::{Error, Result};

const DETAILS: &str = r#"The JSON has the flags' names as keys; lists may be arrays:
  {"nodes": [{"id": "users", "files": ["app/users.py"], "verify": "pytest"}],
   "hyperedges": [{"id": "api", "kind": "fanout", "deps": ["auth"], "members": ["users"]}]}"#;

/// Add a node and its spec, or many nodes and hyperedges from JSON on stdin
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct AddArgs {
    /// The new node's id; without one, or with `-`, JSON is read from stdin
    id: Option<String>,
    /// For its spec: what the agent is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// For its spec: one point of acceptance; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    acceptance: Vec<String>,
    #[command(flatten)]
    fields: NodeArgs,
}

pub(super) fn run(args: AddArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    let has_flags =
        !args.fields.0.is_empty() || args.prompt.is_some() || !args.acceptance.is_empty();
    let batch = match args.id.filter(|id| id != "-") {
        Some(id) => {
            let prompt = args.prompt.unwrap_or_default();
            let notes = SpecNotes { prompt, acceptance: args.acceptance };
            let node = NewNode { id: id.parse()?, changes: args.fields.0, notes };
            Batch { nodes: vec![node], ..Batch::default() }
        }
        None if has_flags || io::stdin().is_terminal() => {
            let fix = "run `topo add ID [FLAGS]`, or `topo add < FILE.json` with no flags";
            return Err(Error::usage("no id was given", fix));
        }
        None => Batch::from_json(&super::read_input(Path::new("-"))?)?,
    };
    let edited = edit::add(&workspace, &batch)?;
    let nodes = batch.nodes.iter().map(|node| node.id.as_str());
    let added = nodes.chain(batch.hyperedges.iter().map(|hyperedge| hyperedge.id.as_str()));
    Ok(super::report_edit(global, &edited, &format!("added {}", text::some(added))))
}
