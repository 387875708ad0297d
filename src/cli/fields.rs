//! The flags that `add` and `set` share: one for each attribute of a node.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::edit::NodeChanges;
use crate::model::{Attribute, list};
use crate::workspace::Result;

pub struct NodeArgs(pub NodeChanges);

const STORED: &str = "Kept for the tools and people that read the graph";

/// A flag's heading, value name and help text.
type FlagHelp = (&'static str, &'static str, &'static str);

fn describe(attribute: Attribute) -> FlagHelp {
    use Attribute::*;
    match attribute {
        Status => ("Node", "STATUS", "killed, blocked or todo; also done, where proof is optional"),
        Reason => ("Node", "TEXT", "Why it is killed or blocked"),
        Kind => ("Node", "KIND", "task; check (a gate, no planned work); milestone (neither)"),
        Deps => ("Node", "IDS", "The nodes that it waits for"),
        Blocks => ("Node", "IDS", "The nodes that wait for it"),
        Spec => ("Node", "PATH", "Its spec, from the topology's folder"),
        Priority => ("Node", "0-4", "0 is handed out first [default: 2]"),
        Isolate => ("Node", "BOOL", "Let it run beside other such nodes that share its files"),
        Files => ("Proof", "PATHS", "What it writes or deletes"),
        Inputs => ("Proof", "PATHS", "Other files that its proof depends on"),
        Artifacts => ("Proof", "PATHS", "What must exist for a pass"),
        Protect => ("Proof", "PATHS", "Tests and scripts that its work must not change"),
        Verify => {
            ("Proof", "COMMAND", "The gate: a shell command that exits 0 when the work is done")
        }
        Gate => (
            "Proof",
            "TYPE",
            "test-green, test-red, golden-diff, intentional-diff, forgeability or human",
        ),
        GateIn => ("Proof", "PLACE", "tree, if a run must not run its gate in a checkout"),
        Lock => ("Proof", "NAMES", "What its gate cannot share with another, such as db"),
        Tests => {
            ("Proof", "on|off", "off, to judge its gate by its exit code alone [default: th:tests]")
        }
        Preflight => ("Proof", "COLOUR", "The gate's colour before the work: red, green or skip"),
        Once => ("Proof", "BOOL", "Once proven, never recheck it"),
        Timeout => ("Proof", "TIME", "How long its gate may run, as in 90s or 10m"),
        MaxAttempts => {
            ("Proof", "N", "How many failures it takes before it is no longer handed out")
        }
        Run => ("Work", "COMMAND", "A command that does the work, in place of an agent"),
        Type => (STORED, "LABEL", "What sort of work it is"),
        Track => (STORED, "LABEL", "The part of the job that it belongs to"),
        Risk => ("Work", "RISK", "low, med or high; a high-risk node waits for a score"),
        Executor => ("Work", "NAME", "The client that does it, such as claude, codex or gemini"),
        Model => ("Work", "NAME", "The model that does it"),
        CodexModel => ("Work", "NAME", "The same, when the client is Codex"),
        Effort => ("Work", "LEVEL", "trivial, quick, standard, thorough or determined"),
        Capability => ("Work", "NAMES", "Capabilities for its worker; `topo effort` lists them"),
        Satisfies => ("Node", "IDS", "The criteria that it serves"),
    }
}

impl Args for NodeArgs {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str, (heading, value, help): FlagHelp| {
            Arg::new(name).long(name).value_name(value).help(help).help_heading(heading)
        };
        let prose = |name, help| option(name, ("Node", "TEXT", help)).allow_hyphen_values(true);
        let flag = |&attribute: &Attribute| {
            let help @ (_, value, _) = describe(attribute);
            let arg = option(attribute.as_str(), help);
            match attribute {
                Attribute::Tests => arg.value_parser(["on", "off", ""]).hide_possible_values(true),
                _ if attribute.is_flag() => arg.num_args(0..=1).default_missing_value("true"),
                _ if attribute.is_list() => arg.action(ArgAction::Append),
                _ => arg.allow_hyphen_values(matches!(value, "TEXT" | "COMMAND")),
            }
        };
        command
            .arg(prose("title", "A few words that name the task"))
            .arg(prose("objective", "What is true when it is done"))
            .args(Attribute::ALL.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for NodeArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |attribute: &Attribute| {
            let given: Vec<&String> = matches.get_many(attribute.as_str())?.collect();
            let value = if let [one] = given[..] { one.clone() } else { list::concat(&given) };
            Some((*attribute, value))
        };
        Ok(Self(NodeChanges {
            title: matches.get_one("title").cloned(),
            objective: matches.get_one("objective").cloned(),
            attributes: Attribute::ALL.iter().filter_map(value).collect(),
        }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|fields| *self = fields)
    }
}
