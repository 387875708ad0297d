use clap::Args;
use serde_json::json;

use crate::attempt;
use crate::cli::{Exit, GlobalArgs, output};
use crate::model::text;
use crate::workspace::Result;

/// Pass a human gate; the approval lasts until the node's files or dependencies change
#[derive(Args)]
pub struct ApproveArgs {
    /// The node
    id: String,
    /// Who approves
    #[arg(long, value_name = "NAME", value_parser = text::name, alias = "agent")]
    by: Option<String>,
}

impl ApproveArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        attempt::approve(&global.workspace()?, &self.id, self.by.as_deref())?;
        match global.json {
            true => output::json(&json!({ "ok": true, "id": self.id })),
            false => output::say(format!("approved {}", self.id)),
        }
        Ok(Exit::Fine)
    }
}
