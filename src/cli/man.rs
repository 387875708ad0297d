//! Generates the man pages from the same definitions as `--help`.

use std::io;

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::{Cli, help};

pub struct ManPage {
    pub name: String,
    pub roff: Vec<u8>,
}

/// Builds a page for `topo`, and one for each command at any depth.
pub fn pages(headings: help::Groups) -> io::Result<Vec<ManPage>> {
    let mut topo = help::complete(Cli::command().disable_help_subcommand(true), headings);
    topo.build();
    let (mut pages, mut pending) = (Vec::new(), vec![&topo]);
    while let Some(command) = pending.pop() {
        pending.extend(command.get_subcommands());
        pages.push(page(command, headings)?);
    }
    pages.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(pages)
}

fn page(command: &Command, headings: help::Groups) -> io::Result<ManPage> {
    // Use the usage line, because clap_mangen's synopsis lists every flag without its value.
    let usage = command.clone().render_usage().to_string().replacen("Usage:", "", 1);
    let man = Man::new(command.clone().override_usage(usage))
        // clap_mangen does not quote an empty date, so the next argument would be read as the date.
        .date("\"\"")
        .source(concat!("topo ", env!("CARGO_PKG_VERSION")));
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (examples, details): (Vec<_>, Vec<_>) =
        after_help.split_terminator("\n\n").partition(|text| text.starts_with("Example"));

    let mut roff = Vec::new();
    man.render_title(&mut roff)?;
    man.render_name_section(&mut roff)?;
    man.render_synopsis_section(&mut roff)?;
    description(command, &details).to_writer(&mut roff)?;
    commands(command, headings).to_writer(&mut roff)?;
    man.render_options_section(&mut roff)?;
    ending(command, &examples).to_writer(&mut roff)?;
    Ok(ManPage { name: man.get_filename(), roff })
}

fn description(command: &Command, details: &[&str]) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["DESCRIPTION"]).text([roman(about(command) + ".")]);
    for paragraph in details {
        prose(roff.control("PP", []), paragraph.lines());
    }
    roff
}

fn commands(command: &Command, headings: help::Groups) -> Roff {
    let mut roff = Roff::new();
    let list = |roff: &mut Roff, below: &Command| {
        let entry = [bold(title(below)), roman("(1)")];
        roff.control("TP", []).text(entry).text([roman(about(below))]);
    };
    if command.has_subcommands() {
        roff.control("SH", ["COMMANDS"]);
    }
    match parent(command) {
        Some(_) => command.get_subcommands().for_each(|below| list(&mut roff, below)),
        None => {
            for (heading, members) in help::groups(command, headings) {
                roff.control("SS", [heading]);
                members.into_iter().for_each(|below| list(&mut roff, below));
            }
        }
    }
    roff
}

fn ending(command: &Command, examples: &[&str]) -> Roff {
    let mut roff = Roff::new();
    for paragraph in examples {
        prose(roff.control("SH", ["EXAMPLES"]), paragraph.lines().skip(1));
    }
    if let Some(parent) = parent(command) {
        roff.control("SH", ["SEE ALSO"]).text([bold(parent), roman("(1)")]);
    }
    roff
}

/// Appends `lines` to the page. Indented lines are code, so roff must not rewrap them.
fn prose<'a>(roff: &mut Roff, lines: impl Iterator<Item = &'a str>) {
    for line in lines {
        match line.strip_prefix("  ") {
            Some(code) => roff.control("nf", []).text([roman(code)]).control("fi", []),
            None => roff.text([roman(line)]),
        };
    }
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// The title of a command's page, such as `topo-hook-install`.
fn title(command: &Command) -> &str {
    command.get_display_name().unwrap_or(command.get_name())
}

/// The title of the parent command's page. `topo` itself has none.
fn parent(command: &Command) -> Option<&str> {
    title(command).strip_suffix(command.get_name())?.strip_suffix('-')
}
