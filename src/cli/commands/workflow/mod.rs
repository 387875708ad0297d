mod claude;
mod github;
mod json;
mod steps;

use clap::{Args, Subcommand};

use crate::cli::{Exit, Global};
use crate::workspace::Result;

/// Print a workflow that fans the graph out, for another orchestrator to run
#[derive(Args)]
pub struct Workflow {
    #[command(subcommand)]
    target: Target,
}

#[derive(Subcommand)]
enum Target {
    Claude(claude::Claude),
    Github(github::Github),
    Json(json::Json),
    Open(steps::Open),
    Submit(steps::Submit),
    Review(steps::Review),
    Close(steps::Close),
}

impl Workflow {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        match self.target {
            Target::Claude(command) => command.run(global),
            Target::Github(command) => command.run(global),
            Target::Json(command) => command.run(global),
            Target::Open(command) => command.run(global),
            Target::Submit(command) => command.run(global),
            Target::Review(command) => command.run(global),
            Target::Close(command) => command.run(global),
        }
    }
}
