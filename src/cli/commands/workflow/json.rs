use clap::Args;

use crate::agent::StageFlags;
use crate::cli::commands::report_if_stuck;
use crate::cli::{Exit, GlobalArgs, output};
use crate::workflow::{NodePrompts, Shards};
use crate::workspace::{Result, registry};

/// Print the frontier in shards, with each node's brief, paths and gate
#[derive(Args)]
#[command(after_help = "Exits 3 if the graph is stuck.")]
pub struct JsonArgs {
    /// Put N nodes in a shard, or more where they share paths [default: one shard]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shard: Option<u32>,
    /// Print the JSON Schema of the output instead
    #[arg(long, conflicts_with = "shard")]
    schema: bool,
}

pub(super) fn run(args: JsonArgs, global: &GlobalArgs) -> Result<Exit> {
    if args.schema {
        output::raw(format!("{:#}\n", Shards::schema()).as_bytes());
        return Ok(Exit::Fine);
    }
    let workspace = global.workspace()?;
    let (snapshot, registry) = (workspace.load()?, registry(Some(&workspace))?);
    let assessment = snapshot.assess(&mut snapshot.keys())?;
    let size = args.shard.map(|size| size as usize);
    output::json(&Shards::new(&workspace, &snapshot, &assessment, size, |node| {
        NodePrompts::new(&workspace, &snapshot, &registry, node, StageFlags::default())?.work()
    })?);
    Ok(report_if_stuck(&assessment))
}
