use clap::Args;
use serde_json::json;

use crate::attempt;
use crate::cli::{Exit, GlobalArgs, output};
use crate::model::text;
use crate::workspace::Result;

/// End leases, so that their nodes are ready again; it costs no attempt
#[derive(Args)]
pub struct ReleaseArgs {
    /// The nodes [default: all that --agent holds]
    #[arg(value_name = "ID", required_unless_present = "agent")]
    ids: Vec<String>,
    /// Release only this worker's leases
    #[arg(long, value_name = "NAME", value_parser = text::name)]
    agent: Option<String>,
}

pub(super) fn run(args: ReleaseArgs, global: &GlobalArgs) -> Result<Exit> {
    let released =
        attempt::release(&global.workspace()?, &super::ids(&args.ids)?, args.agent.as_deref())?;
    match released.is_empty() {
        _ if global.json => output::json(&json!({ "released": released })),
        true => output::say("no lease to release"),
        false => output::say(format!("released {}", text::some(&released))),
    }
    Ok(Exit::Fine)
}
