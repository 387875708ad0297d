use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs};
use crate::workspace::Result;

/// Bring the page up to date: its statuses, and the viewer that draws it
#[derive(Args)]
pub struct RenderArgs;

pub(super) fn run(_: RenderArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    let changed = workspace.render()?;
    let file = workspace.file().display().to_string();
    global.print(json!({ "file": file, "changed": changed }), file);
    Ok(Exit::Fine)
}
