use clap::Args;

use crate::cli::gates::{GateOptions, Verdicts};
use crate::cli::{Exit, Global, output};
use crate::model::text;
use crate::workspace::{Adopted, Result, Running};

/// Require proof in a file that has none, and run the gates of what it calls done
#[derive(Args)]
#[command(after_help = "This runs commands from the file. Read its gates first.")]
pub struct Adopt {
    /// Remove the nodes that are called done and have no gate, as imported ones are
    #[arg(long)]
    drop_finished: bool,
    #[command(flatten)]
    gates: GateOptions,
}

impl Adopt {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let adopt = |running: &mut Running| workspace.adopt(self.drop_finished, running);
        let Adopted { dropped, verdicts, snapshot } =
            self.gates.run(Verdicts::data_unless(global.json), adopt)?;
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
