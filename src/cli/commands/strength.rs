use std::sync::Arc;

use clap::Args;

use crate::checkout::CheckoutFlags;
use crate::cli::display::GateDisplay;
use crate::cli::output::{self, BOLD, DIM, DOUBT, Line, say};
use crate::cli::{Exit, GlobalArgs};
use crate::gate;
use crate::model::{CheckoutKind, text};
use crate::strength::{self, DEFAULT_MAX_RUNS, Strength, StrengthOptions};
use crate::workspace::Result;

const DETAILS: &str = "An unnoticed hunk may be untested, needless, or a harmless refactor. \
No node changes its state, and the exit code does not depend on what is found.";
const SHOWN_LINES: usize = 6;

/// Take back each hunk of the landed work, and see whether a gate notices
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct StrengthArgs {
    /// The nodes [default: all that have landed work]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The most times that gates are run; the next call goes on from there
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_RUNS)]
    max_runs: usize,
    /// How many gates run at once [default: the cores, at most 4 and th:max-parallel]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// mounted at the project's own path, copied, or auto [default: th:checkout, else auto]
    #[arg(long, value_name = "KIND", env = "TOPO_CHECKOUT", hide_env_values = true)]
    checkout: Option<CheckoutKind>,
}

pub(super) fn run(args: StrengthArgs, global: &GlobalArgs) -> Result<Exit> {
    let display = Arc::new(GateDisplay::new(global.stream()));
    let workspace = global.workspace()?.with_sink(display.clone());
    let usual = gate::default_jobs(&workspace.load_quietly()?);
    let options = StrengthOptions {
        jobs: args.jobs.map_or(usual, |jobs| jobs as usize),
        max_runs: args.max_runs,
    };
    let flags = CheckoutFlags { kind: args.checkout, ..CheckoutFlags::default() };
    let strength = strength::measure_alone(&workspace, &super::ids(&args.ids)?, flags, options);
    display.finish();
    let strength = strength?;
    global.print_with(&strength, || print(&strength));
    if strength.capped {
        output::hint("run it again to go on, or raise --max-runs");
    }
    Ok(Exit::Fine)
}

fn print(strength: &Strength) {
    for node in &strength.nodes {
        say(Line::new(BOLD, &node.id).plain(format!("  {}", node.describe())));
        for hunk in &node.unnoticed {
            say(Line::new(DOUBT, "  unnoticed").plain(format!("  {hunk}")));
            hunk.diff
                .lines()
                .take(SHOWN_LINES)
                .for_each(|line| say(Line::new(DIM, format!("    {line}"))));
        }
    }
    say(Line::new(DIM, text::plural(strength.runs, "gate run")));
}
