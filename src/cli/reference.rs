//! Generates `references/commands.md` from the same definitions as `--help`.

use clap::{Command, CommandFactory};

use super::{Cli, GROUPS, help};

const PREFACE: &str = "# Commands

This page is `topo --help`, command by command. A test generates it; to refresh it, run
`UPDATE=1 cargo test --lib reference`.
";

fn generate() -> String {
    let mut topo =
        help::complete(Cli::command().term_width(100).disable_help_subcommand(true), GROUPS);
    // Copy the commands before `render_help` adds the global options to each of them.
    let commands: Vec<_> = topo.get_subcommands().cloned().collect();
    let mut page = format!("{PREFACE}\n```text\n{}```\n", topo.render_help());
    commands.into_iter().for_each(|command| describe(command, "topo", &mut page));
    page.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn describe(command: Command, parent: &str, page: &mut String) {
    let name = format!("{parent} {}", command.get_name());
    let below: Vec<_> = command.get_subcommands().cloned().collect();
    let command = command.bin_name(&name).term_width(100).disable_help_subcommand(true);
    let help = command.disable_help_flag(true).render_help();
    *page += &format!("\n## {name}\n\n```text\n{help}```\n");
    below.into_iter().for_each(|command| describe(command, &name, page));
}

#[test]
fn the_command_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/references/commands.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, generate()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == generate();
    assert!(is_current, "run `UPDATE=1 cargo test --lib reference`");
}
