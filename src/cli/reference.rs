//! Generates `references/commands.md` from the same definitions as `--help`.

use clap::CommandFactory;

use super::Cli;

const PREFACE: &str = "# Commands

This page is `topo --help`, command by command. A test generates it; to refresh it, run
`UPDATE=1 cargo test --lib reference`.
";

fn generate() -> String {
    let mut topo = Cli::command().term_width(100).disable_help_subcommand(true);
    // Taken before the global options are copied into each command.
    let commands: Vec<_> = topo.get_subcommands().cloned().collect();
    let mut page = format!("{PREFACE}\n```text\n{}```\n", topo.render_help());
    for command in commands {
        let name = format!("topo {}", command.get_name());
        let help = command.bin_name(&name).term_width(100).disable_help_flag(true).render_help();
        page += &format!("\n## {name}\n\n```text\n{help}```\n");
    }
    page.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

#[test]
fn the_command_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/references/commands.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, generate()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generate(),
        "run `UPDATE=1 cargo test --lib reference`"
    );
}
