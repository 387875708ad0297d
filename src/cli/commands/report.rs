use askama::Template;
use clap::Args;

use crate::cli::{Exit, GlobalArgs, output};
use crate::model::text;
use crate::query;
use crate::workspace::Result;

/// Print an account of the job, in Markdown that is fit for a pull request
#[derive(Args)]
pub struct ReportArgs;

impl ReportArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let account = query::job_report(&global.workspace()?)?;
        match global.json {
            true => output::json(&account),
            false => {
                output::raw(format!("{}\n", text::printable(account.render()?.trim())).as_bytes())
            }
        }
        Ok(Exit::Fine)
    }
}
