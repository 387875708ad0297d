use clap::Args;

use crate::cli::fields::NodeArgs;
use crate::cli::{Exit, GlobalArgs, output};
use crate::edit;
use crate::model::text;
use crate::workspace::{Error, Result};

const DETAILS: &str = "A flag replaces the attribute's whole value, and '' removes it.";

/// Change a node
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct SetArgs {
    /// The node
    id: String,
    /// Accept its protected files as they are now
    #[arg(long)]
    repin: bool,
    #[command(flatten)]
    fields: NodeArgs,
}

pub(super) fn run(args: SetArgs, global: &GlobalArgs) -> Result<Exit> {
    if args.fields.0.is_empty() && !args.repin {
        return Err(Error::usage("nothing to set", "`topo set --help` lists the flags"));
    }
    let edited = edit::set(&global.workspace()?, &args.id, &args.fields.0, args.repin)?;
    let exit = super::report_edit(global, &edited, &format!("updated {}", args.id));
    if !edited.stranded.is_empty() {
        if !global.json {
            output::say(format!("stranded: {}", text::some(&edited.stranded)));
        }
        let fix = "change their deps, or kill them too";
        output::hint(format!("those cannot start while {} is killed: {fix}", args.id));
    }
    Ok(exit)
}
