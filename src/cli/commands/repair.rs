use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use crate::assist;
use crate::cli::display::StageDisplay;
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::{Exit, GlobalArgs, output};
use crate::edit::{self, Replacement, read_json};
use crate::model::{Usage, text};
use crate::workspace::{Error, Result};

const DETAILS: &str = r#"The JSON is that of `topo add`, with an optional "reason". A new node with no deps waits for what the old one did.
The old node comes last, and keeps its id, gate and protected files; give it only to add to it."#;

/// Replace a node that cannot go on with smaller steps
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct RepairArgs {
    /// The node
    id: String,
    /// Take the subgraph from a JSON file, or - for stdin, and not from an executor
    #[arg(long, value_name = "FILE", conflicts_with = "hiring")]
    from: Option<PathBuf>,
    #[command(flatten)]
    executor_options: ExecutorArgs,
}

impl RepairArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        let (repaired, usage) = match &self.from {
            Some(file) => {
                (edit::repair(&workspace, &self.id, &read(file)?, None)?, Usage::default())
            }
            None => {
                let executor_options = self.executor_options.into_options()?;
                assist::repair_by_executor(
                    &workspace
                        .with_effort(executor_options.effort)
                        .with_sink(Arc::new(StageDisplay { as_json: global.json })),
                    &self.id,
                    &executor_options,
                )?
            }
        };
        if global.json {
            output::json(&repaired);
        } else {
            let after = if repaired.added.is_empty() {
                String::new()
            } else {
                format!(", after {}", text::join(&repaired.added, ", "))
            };
            let spent = format!("{} repairs spent", repaired.repairs);
            let facts =
                [format!("{} has fresh attempts{after}", repaired.id), spent, usage.to_string()];
            output::say(text::join(facts.iter().filter(|fact| !fact.is_empty()), "; "));
        }
        output::hint(repaired.added.first().map_or("topo run".into(), |first| {
            format!("read the new gates (`topo show {first}`), then `topo run`")
        }));
        Ok(Exit::Fine)
    }
}

fn read(file: &Path) -> Result<Replacement> {
    let value = read_json(&super::read_input(file)?);
    Replacement::from_value(value.map_err(|error| {
        Error::usage(
            format!("the JSON cannot be read: {error}"),
            "`topo schema repair` shows its shape",
        )
    })?)
}
