//! Adds command groups and examples to the `--help` text that clap generates.

use clap::Command;

use super::examples;
use crate::model::text;

/// Each heading of `--help`, and how many of the commands, in order, come under it.
pub type Groups = &'static [(&'static str, usize)];

/// Returns `topo` with its commands listed in groups, and with examples in each command's help.
pub fn complete(topo: Command, headings: Groups) -> Command {
    let style = *topo.get_styles().get_header();
    let heading = |text: &str| format!("{style}{text}:{style:#}");
    let list =
        |(name, members): (_, Vec<_>)| format!("{}\n{}", heading(name), list(&topo, &members));
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n{}\n{{options}}{{after-help}}",
        text::join(groups(&topo, headings).into_iter().map(list), "\n"),
        heading("Options"),
    );
    with_examples(topo.help_template(template), "")
}

pub fn groups(topo: &Command, headings: Groups) -> Vec<(&'static str, Vec<&Command>)> {
    let mut commands = topo.get_subcommands();
    headings.iter().map(|&(name, size)| (name, commands.by_ref().take(size).collect())).collect()
}

/// Renders one group. Clap cannot list a subset, so this uses a copy with other commands hidden.
fn list(topo: &Command, members: &[&Command]) -> String {
    let width = topo.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let copy = topo.clone().mut_subcommands(|command| {
        let is_member = members.iter().any(|member| member.get_name() == command.get_name());
        let padded = format!("{:width$}", command.get_name());
        command.name(padded).hide(!is_member)
    });
    let mut copy = copy.disable_help_subcommand(true).help_template("{subcommands}");
    copy.render_help().ansi().to_string()
}

fn with_examples(command: Command, path: &str) -> Command {
    let command = command.mut_subcommands(|below| {
        let path = format!("{path} {}", below.get_name());
        with_examples(below, path.trim_start())
    });
    let examples = match examples::of(path) {
        [] => return command,
        [one] => format!("Example:\n  {one}"),
        several => format!("Examples:\n  {}", several.join("\n  ")),
    };
    let own = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let details = own.split_terminator("\n\n");
    command.after_help(text::join(details.chain([examples.as_str()]), "\n\n"))
}
