use clap::Args;
use serde_json::json;

use crate::attempt::{self, LeaseRequest};
use crate::cli::display::ResultStream;
use crate::cli::gates::GateArgs;
use crate::cli::{Exit, GlobalArgs, details, output};
use crate::model::{Span, State, text};
use crate::query;
use crate::workspace::Result;

const DETAILS: &str = "Due rechecks are done first. The pick is by priority, then by the longest remaining chain, and is \
never a node whose files overlap a live lease. With nothing to lease it exits 0, or 3 if the graph is stuck.";

/// Lease the best ready node to a worker, and print its brief
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct NextArgs {
    /// The worker's name
    #[arg(long, value_name = "NAME", value_parser = text::name)]
    agent: String,
    /// Lease these nodes, all or none, or renew the worker's leases on them
    #[arg(long, value_name = "IDS", num_args = 1..)]
    nodes: Vec<String>,
    /// How long the lease lasts
    #[arg(long, value_name = "TIME", default_value = LeaseRequest::TTL)]
    ttl: Span,
    #[command(flatten)]
    gates: GateArgs,
}

pub(super) fn run(args: NextArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    let request =
        LeaseRequest { agent: &args.agent, nodes: &super::ids(&args.nodes)?, ttl: args.ttl };
    let (leased, snapshot) =
        args.gates.run(&workspace, ResultStream::Stderr, |workspace, settings| {
            attempt::lease(workspace, &request, settings)
        })?;
    let mut keys = snapshot.keys();
    let assessment = snapshot.assess(&mut keys)?;
    let details =
        |&at: &usize| query::node_details(&workspace, &snapshot, &assessment, &mut keys, at);
    let nodes = leased.iter().map(details).collect::<Result<Vec<_>>>()?;

    global.print_with(json!({ "nodes": nodes }), || nodes.iter().for_each(details::print));
    if nodes.is_empty() {
        let (why, fix) = if assessment.is_stuck() {
            ("the graph is stuck", "`topo status` says what needs a person")
        } else if !assessment.in_state(State::Doing).is_empty() {
            ("what is left is leased, or waits on what is", "ask again when a lease ends")
        } else if assessment.iter().any(|assessed| assessed.remains()) {
            ("nothing that was asked for is ready", "`topo status` says what is left")
        } else {
            ("no work remains", "topo seal")
        };
        output::note(format!("nothing to lease: {why}"));
        output::hint(fix);
    }
    Ok(if assessment.is_stuck() { Exit::Stuck } else { Exit::Fine })
}
