use clap::Args;
use serde_json::json;

use crate::cli::output::{self, BOLD, DIM, DOUBT, Line, say};
use crate::cli::{Exit, GlobalArgs};
use crate::model::Status;
use crate::policy::trust;
use crate::workspace::Result;

/// Show each agent's record, and the vetoes that stand
#[derive(Args)]
#[command(
    after_help = "E = exp(0.2 · Σ(C − D)) over its claims and scores. It is a heuristic that nobody has validated."
)]
pub struct TrustArgs;

pub(super) fn run(_: TrustArgs, global: &GlobalArgs) -> Result<Exit> {
    let topology = global.workspace()?.load()?.topology;
    let trust = trust::Trust::of(&topology);
    let mut agents: Vec<_> = trust.0.iter().collect();
    agents.sort_by(|a, b| b.1.e().total_cmp(&a.1.e()));
    let live = topology.nodes.iter().filter(|node| node.status != Status::Killed);
    let vetoes: Vec<_> = live.filter_map(|node| Some((&node.id, node.veto()?))).collect();

    if global.json {
        let agents = agents.iter().map(|(agent, tally)| {
            json!({
                "agent": agent, "e": tally.e(), "weight": trust.weight(agent),
                "cooperations": tally.cooperations, "defections": tally.defections,
                "last": tally.last,
            })
        });
        let vetoes = vetoes.iter().map(|(id, veto)| {
            let (cooperation, defection) = veto.ratings.unzip();
            json!({
                "id": id, "cooperation": cooperation, "defection": defection,
                "reason": veto.reason, "agent": veto.agent,
            })
        });
        let (agents, vetoes) = (Vec::from_iter(agents), Vec::from_iter(vetoes));
        output::json(&json!({ "global": trust.global(), "agents": agents, "vetoes": vetoes }));
        return Ok(Exit::Fine);
    }
    say(Line::new(BOLD, "global E: ").plain(format!("{:.3}", trust.global())));
    let widths = agents.iter().map(|(agent, _)| agent.chars().count());
    let width = widths.fold("agent".len(), usize::max).min(60);
    let header = format!("{:width$}        E  weight  cooperations  defections  last", "agent");
    match agents.is_empty() {
        true => say("no agent has a record yet"),
        false => say(Line::new(DIM, header)),
    }
    for (agent, tally) in agents {
        let (e, weight) = (tally.e(), trust.weight(agent));
        let counts = format!("{:12}  {:10}", tally.cooperations, tally.defections);
        let last = tally.last.as_deref().unwrap_or("-");
        say(format!("{agent:width$}  {e:7.3}  {weight:.4}  {counts}  {last}"));
    }
    for (id, veto) in vetoes {
        say(Line::new(DOUBT, "veto ").plain(format!("{id}: {}", veto.explanation())));
    }
    Ok(Exit::Fine)
}
