use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::workspace::Result;

/// Bring the page up to date: its statuses, and the viewer that draws it
#[derive(Args)]
pub struct RenderArgs;

impl RenderArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        let changed = workspace.render()?;
        let file = workspace.file().display().to_string();
        if global.json {
            output::json(&json!({ "file": file, "changed": changed }))
        } else {
            output::say(file)
        }
        Ok(Exit::Fine)
    }
}
