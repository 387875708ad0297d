use clap::Args;

use crate::cli::gates::GateArgs;
use crate::cli::{Exit, GlobalArgs, output};
use crate::interop::adopt::{AdoptResult, adopt};
use crate::model::text;
use crate::workspace::Result;

/// Require proof in a file that has none, and run the gates of what it calls done
#[derive(Args)]
#[command(after_help = "This runs commands from the file. Read its gates first.")]
pub struct AdoptArgs {
    /// Remove the nodes that are called done and have no gate, as imported ones are
    #[arg(long)]
    drop_finished: bool,
    #[command(flatten)]
    gates: GateArgs,
}

pub(super) fn run(args: AdoptArgs, global: &GlobalArgs) -> Result<Exit> {
    let AdoptResult { dropped, results, snapshot } =
        args.gates.run(&global.workspace()?, global.stream(), |workspace, settings| {
            adopt(workspace, args.drop_finished, settings)
        })?;
    if !dropped.is_empty() {
        let count = text::plural(dropped.len(), "finished node");
        output::note(format!("removed {count}: {}", text::some(dropped)));
    }
    output::note("proof is now required");
    super::verify::report_rechecks(global, &results, &snapshot)
}
