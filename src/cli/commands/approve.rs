use clap::Args;
use serde_json::json;

use crate::attempt;
use crate::cli::{Exit, GlobalArgs};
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

pub(super) fn run(args: ApproveArgs, global: &GlobalArgs) -> Result<Exit> {
    attempt::approve(&global.workspace()?, &args.id, args.by.as_deref())?;
    global.print(json!({ "ok": true, "id": args.id }), format!("approved {}", args.id));
    Ok(Exit::Fine)
}
