use clap::Args;

use crate::cli::{Exit, Global, brief, output};
use crate::workspace::Result;

/// Show a node: its brief, why it is in its state, and its history
#[derive(Args)]
pub struct Show {
    /// The node
    id: String,
}

impl Show {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let snapshot = workspace.load()?;
        let at = snapshot.find(&self.id)?;
        let mut keys = snapshot.keys();
        let brief = workspace.brief(&snapshot, &snapshot.assess(&mut keys)?, &mut keys, at)?;
        if global.json {
            output::json(&brief)
        } else {
            brief::print(&brief)
        }
        Ok(Exit::Fine)
    }
}
