use clap::Args;

use crate::cli::gates::{GateArgs, ResultStream};
use crate::cli::{Exit, GlobalArgs, output};
use crate::gate::GateSettings;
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
        let operation = |running: &mut GateSettings| adopt(&workspace, self.drop_finished, running);
        let AdoptResult { dropped, verdicts, snapshot } =
            self.gates.run(ResultStream::data_unless(global.json), operation)?;
        if !dropped.is_empty() {
            output::note(format!(
                "removed {}: {}",
                text::plural(dropped.len(), "finished node"),
                text::some(dropped)
            ));
        }
        output::note("proof is now required");
        super::verify::report_rechecks(global, &verdicts, &snapshot)
    }
}
