use clap::Args;

use crate::cli::{Exit, GlobalArgs, details};
use crate::query;
use crate::workspace::Result;

/// Show a node: its brief, why it is in its state, and its history
#[derive(Args)]
pub struct ShowArgs {
    /// The node
    id: String,
}

pub(super) fn run(args: ShowArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    let (_, node) = query::load_cached(&workspace, |snapshot, keys| {
        let at = snapshot.find(&args.id)?;
        query::node_details(&workspace, snapshot, &snapshot.assess(keys)?, keys, at)
    })?;
    global.print_with(&node, || details::print(&node));
    Ok(Exit::Fine)
}
