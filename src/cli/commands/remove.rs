use clap::Args;

use crate::cli::{Exit, GlobalArgs, output};
use crate::edit;
use crate::model::text;
use crate::workspace::Result;

/// Remove nodes or hyperedges; specs stay, and so does the count of attempts spent
#[derive(Args)]
pub struct RemoveArgs {
    /// The nodes or hyperedges
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Remove a node even though others wait for it; they then wait for its dependencies instead
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: RemoveArgs, global: &GlobalArgs) -> Result<Exit> {
    let ids = super::ids(&args.ids)?;
    let edited = edit::remove(&global.workspace()?, &ids, args.force)?;
    let exit = super::report_edit(global, &edited, &format!("removed {}", text::some(&ids)));
    if !global.json {
        output::say_if_any("stranded, and now going on without it", text::some(&edited.stranded));
    }
    Ok(exit)
}
