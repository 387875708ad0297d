//! One file for each command: its arguments, and what it prints.

mod add;
mod adopt;
mod answer;
mod approve;
mod archive;
mod ask;
mod branch;
mod completions;
mod config;
mod criterion;
mod demo;
mod diff;
mod doctor;
mod effort;
mod exec;
mod export;
mod frontier;
mod goal;
mod hook;
mod import;
mod init;
mod land;
mod log;
mod man;
mod mcp;
mod next;
mod note;
mod open;
mod plan;
mod preflight;
mod release;
mod remove;
mod render;
mod repair;
mod repeat;
mod report;
mod revise;
mod run;
mod schema;
mod score;
mod seal;
mod serve;
mod set;
mod show;
mod skill;
mod status;
mod strength;
mod trust;
mod validate;
mod verify;
mod workflow;

use std::io::{self, Read};
use std::path::Path;

use clap::Subcommand;

use super::{Exit, GlobalArgs, output};
use crate::document::{self, MAX_BYTES};
use crate::edit::EditResult;
use crate::model::{list, text};
use crate::proof::Assessment;
use crate::workspace::{Error, IoContext, Result};

macro_rules! commands {
    ($($heading:literal: $($name:ident($module:ident::$args:ident)),+;)+) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($($name($module::$args),)+)+
        }

        pub const GROUPS: super::help::Groups = &[$(($heading, [$(stringify!($name)),+].len())),+];

        impl Command {
            pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
                match self {
                    $($(Self::$name(args) => $module::run(args, global),)+)+
                }
            }
        }
    };
}

commands! {
    "Everyday":
        Plan(plan::PlanArgs), Run(run::RunArgs), Status(status::StatusArgs), Show(show::ShowArgs),
        Answer(answer::AnswerArgs), Report(report::ReportArgs), Branch(branch::BranchArgs);
    "Get started":
        Demo(demo::DemoArgs), Doctor(doctor::DoctorArgs), Init(init::InitArgs),
        Import(import::ImportArgs), Adopt(adopt::AdoptArgs);
    "Edit the graph":
        Add(add::AddArgs), Set(set::SetArgs), Remove(remove::RemoveArgs), Config(config::ConfigArgs),
        Criterion(criterion::CriterionArgs), Goal(goal::GoalArgs), Effort(effort::EffortArgs),
        Validate(validate::ValidateArgs);
    "Watch a run":
        Serve(serve::ServeArgs), Log(log::LogArgs), Open(open::OpenArgs), Render(render::RenderArgs);
    "Unstick a run":
        Approve(approve::ApproveArgs), Repair(repair::RepairArgs), Score(score::ScoreArgs),
        Land(land::LandArgs);
    "Review and revise":
        Diff(diff::DiffArgs), Strength(strength::StrengthArgs), Trust(trust::TrustArgs),
        Revise(revise::ReviseArgs), Archive(archive::ArchiveArgs);
    "Do tasks yourself":
        Preflight(preflight::PreflightArgs), Frontier(frontier::FrontierArgs), Next(next::NextArgs),
        Verify(verify::VerifyArgs), Release(release::ReleaseArgs), Note(note::NoteArgs),
        Ask(ask::AskArgs), Seal(seal::SealArgs);
    "Work without a graph":
        Loop(repeat::LoopArgs), Exec(exec::ExecArgs);
    "Connect other tools":
        Skill(skill::SkillArgs), Hook(hook::HookArgs), Mcp(mcp::McpArgs),
        Workflow(workflow::WorkflowArgs), Export(export::ExportArgs), Schema(schema::SchemaArgs),
        Completions(completions::CompletionsArgs), Man(man::ManArgs);
}

impl Command {
    /// Fails if `--branch` is given to a command that has no use for a job.
    pub(super) fn check_branch(&self, global: &GlobalArgs) -> Result<()> {
        use Command::*;
        let reads_no_job = matches!(
            self,
            Init(_)
                | Archive(_)
                | Demo(_)
                | Loop(_)
                | Exec(_)
                | Skill(_)
                | Schema(_)
                | Completions(_)
                | Man(_)
        );
        match reads_no_job && global.branch.is_some() {
            true => Err(Error::usage("this command does not work on a job", "leave out --branch")),
            false => Ok(()),
        }
    }
}

/// Prints the result of an edit. `done` is the message for an edit that changed something.
fn report_edit(global: &GlobalArgs, edited: &EditResult, done: &str) -> Exit {
    global.print(edited, if edited.changed { done } else { "nothing to change" });
    edited.warnings.iter().take(text::SHORT_LIST).for_each(output::warn);
    if edited.warnings.len() > text::SHORT_LIST {
        output::note(format!("and {} more", edited.warnings.len() - text::SHORT_LIST));
    }
    if !edited.valid {
        output::hint("the file still has errors; `topo validate` lists them");
    }
    Exit::Fine
}

fn report_if_stuck(assessment: &Assessment) -> Exit {
    if !assessment.is_stuck() {
        return Exit::Fine;
    }
    output::hint("the graph is stuck; `topo status` says what needs a person");
    Exit::Stuck
}

/// Reads a text file, or stdin for `-`, in any encoding that a topology may have.
fn read_input(file: &Path) -> Result<String> {
    let mut piped = Vec::new();
    let bytes = match file == Path::new("-") {
        true => io::stdin()
            .take(MAX_BYTES + 1)
            .read_to_end(&mut piped)
            .and_then(|length| document::check_size(length as u64))
            .map(|()| piped),
        false => document::read_file(file),
    };
    bytes.and_then(document::decode_text).reading(file)
}

/// Parses ids that are given as separate arguments or as one list.
fn ids(arguments: &[String]) -> Result<Vec<String>> {
    let ids = list::ids(&list::concat(arguments))?;
    match ids.is_empty() && !arguments.is_empty() {
        true => Err(Error::usage("the list of ids is empty", "name at least one node")),
        false => Ok(ids),
    }
}
