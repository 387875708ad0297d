//! One file for each command: its arguments, and what it prints.

mod add;
mod adopt;
mod approve;
mod branch;
mod completions;
mod config;
mod criterion;
mod demo;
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
mod man;
mod mcp;
mod next;
mod open;
mod plan;
mod preflight;
mod release;
mod remove;
mod render;
mod repair;
mod repeat;
mod report;
mod run;
mod schema;
mod score;
mod seal;
mod serve;
mod set;
mod show;
mod skill;
mod status;
mod trust;
mod validate;
mod verify;
mod workflow;

use std::io::{self, Read};
use std::path::Path;

use clap::Subcommand;

use super::output;
use super::{Exit, Global};
use crate::document::{self, MAX_BYTES, Source};
use crate::model::list;
use crate::model::text;
pub(super) use crate::model::text::name;
use crate::workspace::{Edited, Error, Result};

macro_rules! commands {
    ($($heading:literal: $($module:ident::$name:ident),+;)+) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($($name($module::$name),)+)+
        }

        /// Each heading of `--help`, and how many of the commands, in order, come under it.
        pub const GROUPS: &[(&str, usize)] = &[$(($heading, [$(stringify!($name)),+].len())),+];

        impl Command {
            pub(super) fn run(self, global: &Global) -> Result<Exit> {
                match self {
                    $($(Self::$name(command) => command.run(global),)+)+
                }
            }
        }
    };
}

commands! {
    "Writing a graph":
        init::Init, plan::Plan, import::Import, add::Add, set::Set, remove::Remove, config::Config, adopt::Adopt,
        goal::Goal, criterion::Criterion, effort::Effort;
    "Reading it":
        validate::Validate, frontier::Frontier, status::Status, show::Show, trust::Trust,
        report::Report, export::Export;
    "Proving":
        preflight::Preflight, verify::Verify, approve::Approve, seal::Seal;
    "Working":
        run::Run, repeat::Loop, land::Land, branch::Branch, repair::Repair, score::Score, exec::Exec,
        next::Next, release::Release;
    "Seeing":
        render::Render, open::Open, serve::Serve, demo::Demo;
    "Wiring":
        workflow::Workflow, hook::Hook, skill::Skill, mcp::Mcp, doctor::Doctor, schema::Schema,
        completions::Completions, man::Man;
}

/// Prints the result of an edit. `done` says what it did, if it did anything.
fn report_edit(global: &Global, edited: &Edited, done: &str) -> Exit {
    if global.json {
        output::json(edited);
    } else {
        output::say(if edited.changed { done } else { "nothing to change" });
    }
    edited.warnings.iter().take(text::SHORT_LIST).for_each(output::warn);
    if edited.warnings.len() > text::SHORT_LIST {
        output::note(format!("and {} more", edited.warnings.len() - text::SHORT_LIST));
    }
    if !edited.valid {
        output::hint("the file still has errors; `topo validate` lists them");
    }
    Exit::Fine
}

/// A text file in any encoding that a topology may have, or stdin if its name is `-`.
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
    Ok(Source::decode(bytes.map_err(|error| Error::unreadable(file, &error))?).text().to_owned())
}

/// A blank command would succeed at anything.
pub(super) fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text.to_owned()) }
}

/// Ids given as separate arguments, or as one list.
fn ids(arguments: &[String]) -> Result<Vec<String>> {
    let ids = list::ids(&list::concat(arguments))?;
    match ids.is_empty() && !arguments.is_empty() {
        true => Err(Error::usage("the list of ids is empty", "name at least one node")),
        false => Ok(ids),
    }
}
