//! Generates `references/commands.md` from the same definitions as `--help`.

use clap::CommandFactory;

use super::{Cli, GROUPS, help};

const PREFACE: &str = "# Commands

This is `topo --help`. `topo COMMAND --help` has a command's flags and examples, and `topo man DIR` writes
the same as man pages.
";

fn generate() -> String {
    let mut topo =
        help::complete(Cli::command().term_width(100).disable_help_subcommand(true), GROUPS);
    let page = format!("{PREFACE}\n```text\n{}```\n", topo.render_help());
    page.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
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
