use clap::Args;

use crate::cli::{Exit, GlobalArgs};
use crate::workspace::Result;

/// Serve the graph to an agent as MCP tools, on stdin and stdout
#[derive(Args)]
pub struct McpArgs;

impl McpArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let global = global.clone();
        crate::mcp::serve(move || global.workspace()).map(|()| Exit::Fine)
    }
}
