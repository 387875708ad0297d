use clap::Args;

use crate::cli::display::ResultStream;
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

impl AdoptArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;

        let AdoptResult { dropped, results, snapshot } = self.gates.run(
            &workspace,
            ResultStream::for_json(global.json),
            |workspace, settings| adopt(workspace, self.drop_finished, settings),
        )?;
        if !dropped.is_empty() {
            output::note(format!(
                "removed {}: {}",
                text::plural(dropped.len(), "finished node"),
                text::some(dropped)
            ));
        }
        output::note("proof is now required");
        super::verify::report_rechecks(global, &results, &snapshot)
    }
}
