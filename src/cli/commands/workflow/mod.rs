mod claude;
mod github;
mod json;
mod steps;

use clap::{Args, Subcommand};

use crate::cli::{Exit, GlobalArgs};
use crate::workspace::Result;

/// Print a workflow that fans the graph out, for another orchestrator to run
#[derive(Args)]
pub struct WorkflowArgs {
    #[command(subcommand)]
    target: WorkflowCommand,
}

#[derive(Subcommand)]
enum WorkflowCommand {
    Claude(claude::ClaudeArgs),
    Github(github::GithubArgs),
    Json(json::JsonArgs),
    Open(steps::OpenCheckoutArgs),
    Submit(steps::SubmitArgs),
    Review(steps::ReviewArgs),
    Close(steps::CloseArgs),
}

impl WorkflowArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        match self.target {
            WorkflowCommand::Claude(command) => command.run(global),
            WorkflowCommand::Github(command) => command.run(global),
            WorkflowCommand::Json(command) => command.run(global),
            WorkflowCommand::Open(command) => command.run(global),
            WorkflowCommand::Submit(command) => command.run(global),
            WorkflowCommand::Review(command) => command.run(global),
            WorkflowCommand::Close(command) => command.run(global),
        }
    }
}
