use clap::Args;

use crate::cli::gates::{GateOptions, Verdicts};
use crate::cli::{Exit, Global, output};
use crate::workspace::Result;

/// Require proof in a file that has none, and run the gates of what it calls done
#[derive(Args)]
#[command(after_help = "This runs commands from the file. Read its gates first.")]
pub struct Adopt {
    #[command(flatten)]
    gates: GateOptions,
}

impl Adopt {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let (verdicts, snapshot) = self
            .gates
            .run(Verdicts::data_unless(global.json), |running| workspace.adopt(running))?;
        output::note("proof is now required");
        super::verify::report_rechecks(global, &verdicts, &snapshot)
    }
}
