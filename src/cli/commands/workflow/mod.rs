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

pub(super) fn run(args: WorkflowArgs, global: &GlobalArgs) -> Result<Exit> {
    match args.target {
        WorkflowCommand::Claude(args) => claude::run(args, global),
        WorkflowCommand::Github(args) => github::run(args, global),
        WorkflowCommand::Json(args) => json::run(args, global),
        WorkflowCommand::Open(args) => steps::open(args, global),
        WorkflowCommand::Submit(args) => steps::submit(args, global),
        WorkflowCommand::Review(args) => steps::review(args, global),
        WorkflowCommand::Close(args) => steps::close(args, global),
    }
}
