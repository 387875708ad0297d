use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Global, output};
use crate::workspace::Result;

/// Pass a human gate; the approval lasts until the node's files or dependencies change
#[derive(Args)]
pub struct Approve {
    /// The node
    id: String,
    /// Who approves
    #[arg(long, value_name = "NAME", value_parser = super::name, alias = "agent")]
    by: Option<String>,
}

impl Approve {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        global.workspace()?.approve(&self.id, self.by.as_deref())?;
        match global.json {
            true => output::json(&json!({ "ok": true, "id": self.id })),
            false => output::say(format!("approved {}", self.id)),
        }
        Ok(Exit::Fine)
    }
}
