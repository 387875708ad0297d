use clap::Args;
use serde_json::json;

use crate::attempt;
use crate::cli::gates::{self, GateArgs};
use crate::cli::{Exit, GlobalArgs, output};
use crate::gate::{self, GateResult};
use crate::model::{State, text};
use crate::workspace::{Result, Snapshot, attempted_node};

/// Run gates, and record a receipt for each that passes
#[derive(Args)]
#[command(after_help = "Stale ancestors are rechecked first. \
        A named node's failure is an attempt; a recheck's is not.")]
pub struct VerifyArgs {
    /// The nodes
    #[arg(value_name = "ID", required_unless_present = "stale")]
    ids: Vec<String>,
    /// Who says that they are done
    #[arg(long, value_name = "NAME", value_parser = text::name)]
    agent: Option<String>,
    /// Recheck every stale or unproven node whose dependencies are done
    #[arg(long, conflicts_with_all = ["ids", "agent", "no_record"])]
    stale: bool,
    /// Only run the gates: recheck nothing, and write nothing
    #[arg(long, conflicts_with = "agent")]
    no_record: bool,
    #[command(flatten)]
    gates: GateArgs,
}

pub(super) fn run(args: VerifyArgs, global: &GlobalArgs) -> Result<Exit> {
    let (workspace, ids) = (global.workspace()?, super::ids(&args.ids)?);
    if args.stale {
        let (results, snapshot) =
            args.gates.run(&workspace, global.stream(), gate::verify_stale)?;
        return report_rechecks(global, &results, &snapshot);
    }
    let results = args.gates.run(&workspace, global.stream(), |workspace, settings| {
        match args.no_record || attempted_node().is_some() {
            true => gate::try_gates(workspace, &ids, settings),
            false => attempt::verify(workspace, &ids, args.agent.as_deref(), settings),
        }
    })?;
    Ok(report(global, &results))
}

fn report(global: &GlobalArgs, results: &[GateResult]) -> Exit {
    let ok = !gates::advise(results);
    if global.json {
        let results: Vec<_> = results.iter().map(GateResult::report).collect();
        output::json(&json!({ "ok": ok, "results": results }));
    }
    Exit::fine_if(ok)
}

pub(super) fn report_rechecks(
    global: &GlobalArgs,
    results: &[GateResult],
    snapshot: &Snapshot,
) -> Result<Exit> {
    if results.is_empty() && !global.json {
        output::say("no recheck is due");
    }
    let assessment = snapshot.assess(&mut snapshot.keys())?;
    for state in [State::Stale, State::Unproven] {
        let left = assessment.in_state(state);
        if !left.is_empty() {
            let ids = text::some(left.iter().map(|&at| &snapshot.node(at).id));
            output::note(format!("still {state}, missing a gate or a dependency: {ids}"));
        }
    }
    Ok(report(global, results))
}
