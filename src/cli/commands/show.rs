use clap::Args;

use crate::cli::{Exit, GlobalArgs, details, output};
use crate::query;
use crate::workspace::Result;

/// Show a node: its brief, why it is in its state, and its history
#[derive(Args)]
pub struct ShowArgs {
    /// The node
    id: String,
}

impl ShowArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        let (_, brief) = query::load_cached(&workspace, |snapshot, keys| {
            let at = snapshot.find(&self.id)?;
            query::node_details(&workspace, snapshot, &snapshot.assess(keys)?, keys, at)
        })?;
        if global.json {
            output::json(&brief)
        } else {
            details::print(&brief)
        }
        Ok(Exit::Fine)
    }
}
