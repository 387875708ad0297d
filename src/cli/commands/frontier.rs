use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output};
use crate::model::State;
use crate::proof::{self, Sharding};
use crate::query;
use crate::workspace::{Result, Snapshot};

/// Print what can run now, and what can run together
#[derive(Args)]
#[command(
    after_help = "Exits 3 if work remains, and nothing is ready, being done, or due a recheck."
)]
pub struct FrontierArgs {
    /// The topology, or its folder
    #[arg(value_name = "FILE")]
    path: Option<PathBuf>,
    /// Divide the ready nodes into shards of N
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shard: Option<u32>,
    /// Keep nodes that share a path in one shard, even past N; longest remaining chain first
    #[arg(long)]
    pack: bool,
}

impl FrontierArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let (snapshot, assessment) =
            query::load_cached(&global.workspace_at(self.path.as_deref())?, Snapshot::assess)?;
        let sharding = match (self.shard, self.pack) {
            (None, false) => Sharding::None,
            (Some(size), false) => Sharding::Plain(size as usize),
            (size, true) => Sharding::Packed(size.unwrap_or(1) as usize),
        };
        let frontier =
            proof::Frontier::new(&snapshot.topology, &snapshot.dag, &assessment, sharding);

        let id = |at: usize| snapshot.node(at).id.as_str();
        let ids = |nodes: &[usize]| nodes.iter().map(|&at| id(at)).collect::<Vec<_>>();
        let groups =
            |groups: &[Vec<usize>]| groups.iter().map(|group| ids(group)).collect::<Vec<_>>();
        let (done, total) =
            (assessment.iter().filter(|assessed| assessed.satisfied).count(), assessment.len());
        // Where proof is optional, the unproven are counted as done.
        let unsatisfied = |state| {
            assessment
                .in_state(state)
                .into_iter()
                .filter(|&at| !assessment[at].satisfied)
                .map(id)
                .collect::<Vec<_>>()
        };
        let others = [State::Stale, State::Unproven, State::Doing, State::Held, State::Exhausted]
            .map(|state| (state, unsatisfied(state)));

        if global.json {
            let blocked: Vec<_> = frontier
                .blocked
                .iter()
                .map(|(at, needs)| json!({ "id": id(*at), "needs": ids(needs) }))
                .collect();
            let mut report = json!({
                "ready": ids(&frontier.ready),
                "clusters": groups(&frontier.clusters),
                "isolate": ids(&frontier.isolate),
                "blocked": blocked,
                "done": done,
                "total": total,
                "shards": groups(&frontier.shards),
            });
            others.iter().for_each(|(state, ids)| report[state.as_str()] = json!(ids));
            output::json(&report);
        } else {
            let line = |name: &str, text: String| {
                output::say(format!("{name}: {}", if text.is_empty() { "(none)" } else { &text }))
            };
            let blocked = frontier
                .blocked
                .iter()
                .map(|(at, needs)| format!("{}(needs: {})", id(*at), ids(needs).join(" ")));
            line("ready", ids(&frontier.ready).join(" "));
            line(
                "clusters",
                groups(&frontier.clusters)
                    .iter()
                    .map(|cluster| cluster.join(" "))
                    .collect::<Vec<_>>()
                    .join(" | "),
            );
            line("isolate", ids(&frontier.isolate).join(" "));
            line("blocked", blocked.collect::<Vec<_>>().join(" "));
            line("done", format!("{done}/{total}"));
            others
                .iter()
                .filter(|(_, ids)| !ids.is_empty())
                .for_each(|(state, ids)| line(state.as_str(), ids.join(" ")));
            if !matches!(sharding, Sharding::None) {
                line("shards", frontier.shards.len().to_string());
                frontier.shards.iter().for_each(|shard| line("shard", ids(shard).join(" ")));
            }
        }

        if let Some(size) = self
            .shard
            .filter(|&size| frontier.shards.iter().any(|shard| shard.len() > size as usize))
        {
            output::note(format!(
                "a shard has more than {size} nodes, because they share paths and cannot be parted"
            ));
        }
        if assessment.is_stuck() {
            output::hint("the graph is stuck; `topo status` says what needs a person");
            return Ok(Exit::Stuck);
        }
        Ok(Exit::Fine)
    }
}
