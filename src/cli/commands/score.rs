use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::edit;
use crate::model::{Rating, Score, ScoreVerdict, text};
use crate::workspace::Result;

const DETAILS: &str = "A high-risk node is held until it has a score. If cooperation is not the greater, the node is vetoed \
until `topo repair` replaces it, or you lift the veto.";

/// Rate a node's plan, or lift a veto
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct ScoreArgs {
    /// The node
    id: String,
    /// How far the plan serves the goal, from 0 to 10
    #[arg(long, value_name = "N", required_unless_present = "lift", allow_negative_numbers = true)]
    cooperation: Option<Rating>,
    /// How far it gains at the goal's cost, from 0 to 10
    #[arg(long, value_name = "N", required_unless_present = "lift", allow_negative_numbers = true)]
    defection: Option<Rating>,
    /// Whose plan it is. The score moves their trust
    #[arg(long, value_name = "NAME", value_parser = text::name)]
    agent: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    #[arg(allow_hyphen_values = true)]
    reason: String,
    /// As the owner, overrule the veto that stands
    #[arg(long, conflicts_with_all = ["cooperation", "defection", "agent"])]
    lift: bool,
}

pub(super) fn run(args: ScoreArgs, global: &GlobalArgs) -> Result<Exit> {
    let ScoreArgs { id, reason, agent, .. } = args;
    let score = match args.cooperation.zip(args.defection) {
        Some((cooperation, defection)) => {
            Score::new(cooperation, defection, &reason, agent.as_deref())
        }
        None => Score::unrated(ScoreVerdict::Lifted, &reason),
    };
    edit::score(&global.workspace()?, &id, &score)?;
    let verdict = score.signal;
    global.print(json!({ "ok": true, "id": id, "verdict": verdict }), format!("{id}: {verdict}"));
    if score.signal == ScoreVerdict::Redirect {
        output::hint(format!(
            "`topo repair {id}` replaces the plan, and `topo score {id} --lift` overrules the veto"
        ));
    }
    Ok(Exit::Fine)
}
