use std::fmt;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use crate::cli::{Exit, GlobalArgs, output};
use crate::model::lazy_list::LazyList;
use crate::model::{State, text};
use crate::proof::{Assessment, Frontier, Sharding};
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

pub(super) fn run(args: FrontierArgs, global: &GlobalArgs) -> Result<Exit> {
    let (snapshot, assessment) =
        query::load_cached(&global.workspace_at(args.path.as_deref())?, Snapshot::assess)?;
    let sharding = match (args.shard, args.pack) {
        (None, false) => Sharding::None,
        (Some(size), false) => Sharding::Plain(size as usize),
        (size, true) => Sharding::Packed(size.unwrap_or(1) as usize),
    };
    let frontier = Frontier::new(&snapshot.topology, &snapshot.dag, &assessment, sharding);

    let id = |at: usize| snapshot.node(at).id.as_str();
    let ids = |nodes: &[usize]| nodes.iter().map(|&at| id(at)).collect::<Vec<_>>();
    let groups = |groups: &[Vec<usize>]| groups.iter().map(|group| ids(group)).collect::<Vec<_>>();
    let done = assessment.iter().filter(|assessed| assessed.satisfied).count();
    let total = assessment.len();
    // Where proof is optional, unproven nodes count as done, so they are not listed.
    let unsatisfied = |state| {
        let nodes = assessment.in_state(state).into_iter();
        nodes.filter(|&at| !assessment[at].satisfied).map(id).collect::<Vec<_>>()
    };
    let others = [State::Stale, State::Unproven, State::Doing, State::Held, State::Exhausted]
        .map(|state| (state, unsatisfied(state)));

    if global.json {
        let needs = |needs: Vec<&str>| to_raw_value(&needs).unwrap_or_default();
        output::json(&FrontierJson {
            ready: ids(&frontier.ready),
            clusters: groups(&frontier.clusters),
            isolate: ids(&frontier.isolate),
            blocked: LazyList(|| {
                blocked(&snapshot, &assessment, &frontier, needs)
                    .map(|(id, needs)| BlockedJson { id, needs })
            }),
            done,
            total,
            shards: groups(&frontier.shards),
            others: others.iter().map(|(state, ids)| (state.to_string(), json!(ids))).collect(),
        });
    } else {
        let line = |name: &str, text: String| {
            output::say(format!("{name}: {}", if text.is_empty() { "(none)" } else { &text }))
        };
        let clusters = frontier.clusters.iter().map(|cluster| ids(cluster).join(" "));
        line("ready", ids(&frontier.ready).join(" "));
        line("clusters", text::join(clusters, " | "));
        line("isolate", ids(&frontier.isolate).join(" "));
        output::stream(fmt::from_fn(|f| {
            f.write_str(if frontier.blocked.is_empty() { "blocked: (none)" } else { "blocked:" })?;
            blocked(&snapshot, &assessment, &frontier, |needs| needs.join(" "))
                .try_for_each(|(id, needs)| write!(f, " {id}(needs: {needs})"))?;
            writeln!(f)
        }));
        line("done", format!("{done}/{total}"));
        others.iter().for_each(|(state, ids)| output::say_if_any(state.as_str(), ids.join(" ")));
        if !matches!(sharding, Sharding::None) {
            line("shards", frontier.shards.len().to_string());
            frontier.shards.iter().for_each(|shard| line("shard", ids(shard).join(" ")));
        }
    }

    let is_exceeded = |&size: &u32| frontier.shards.iter().any(|shard| shard.len() > size as usize);
    if let Some(size) = args.shard.filter(is_exceeded) {
        let why = "they share paths and cannot be parted";
        output::note(format!("a shard has more than {size} nodes, because {why}"));
    }
    Ok(super::report_if_stuck(&assessment))
}

#[derive(Serialize)]
struct FrontierJson<'a, Blocked> {
    ready: Vec<&'a str>,
    clusters: Vec<Vec<&'a str>>,
    isolate: Vec<&'a str>,
    blocked: Blocked,
    done: usize,
    total: usize,
    shards: Vec<Vec<&'a str>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Serialize)]
struct BlockedJson<'a> {
    id: &'a str,
    needs: Box<RawValue>,
}

/// Each blocked node with what it needs, as `format` writes that. Thousands of nodes behind one
/// hyperedge need the same thousands, so a list is formatted only if it differs from the last.
fn blocked<'a, T: Clone>(
    snapshot: &'a Snapshot,
    assessment: &Assessment,
    frontier: &Frontier,
    format: impl Fn(Vec<&str>) -> T,
) -> impl Iterator<Item = (&'a str, T)> {
    let id = |at: usize| snapshot.node(at).id.as_str();
    let groups = frontier.blocked.chunk_by(|&one, &next| snapshot.dag.have_same_deps(one, next));
    groups.flat_map(move |group| {
        let needs = format(assessment.needs(&snapshot.dag, group[0]).into_iter().map(id).collect());
        group.iter().map(move |&at| (id(at), needs.clone()))
    })
}
