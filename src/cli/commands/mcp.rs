use clap::Args;

use crate::cli::{Exit, GlobalArgs, context};
use crate::workspace::{Context, Result};

/// Serve the graph to an agent as MCP tools, on stdin and stdout
#[derive(Args)]
pub struct McpArgs;

pub(super) fn run(_: McpArgs, global: &GlobalArgs) -> Result<Exit> {
    let global = global.clone();
    let locate = move |context: &Context| global.locate(context, None);
    crate::mcp::serve(context(), locate).map(|()| Exit::Fine)
}
