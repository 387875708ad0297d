use askama::Template;
use clap::Args;

use crate::cli::{Exit, GlobalArgs, output};
use crate::model::text;
use crate::query;
use crate::workspace::Result;

/// Print an account of the job, in Markdown that is fit for a pull request
#[derive(Args)]
pub struct ReportArgs;

pub(super) fn run(_: ReportArgs, global: &GlobalArgs) -> Result<Exit> {
    let report = query::job_report(&global.workspace()?)?;
    match global.json {
        true => output::json(&report),
        false => output::raw((text::printable(report.render()?.trim()) + "\n").as_bytes()),
    }
    Ok(Exit::Fine)
}
