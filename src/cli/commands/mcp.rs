use clap::Args;

use crate::cli::{Exit, Global};
use crate::workspace::Result;

/// Serve the graph to an agent as MCP tools, on stdin and stdout
#[derive(Args)]
pub struct Mcp;

impl Mcp {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let global = global.clone();
        crate::mcp::serve(move || global.workspace()).map(|()| Exit::Fine)
    }
}
