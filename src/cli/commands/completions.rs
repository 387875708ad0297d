use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::cli::{Cli, Exit, GlobalArgs, output};
use crate::workspace::{Error, Result};

/// Print a completion script for a shell
#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell
    shell: Shell,
}

pub(super) fn run(args: CompletionsArgs, global: &GlobalArgs) -> Result<Exit> {
    if global.json {
        return Err(Error::usage("a completion script has no JSON form", "leave out --json"));
    }
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "topo", &mut script);
    output::raw(&script);
    Ok(Exit::Fine)
}
