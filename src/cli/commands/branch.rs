use clap::Args;

use crate::cli::output::{self, DIM, Line, PLAIN, say};
use crate::cli::{Exit, GlobalArgs};
use crate::landing;
use crate::model::text;
use crate::workspace::Result;

/// Write the landed work to a new branch, a commit for each node
#[derive(Args)]
#[command(
    after_help = "The branch starts at HEAD and leaves out your own uncommitted work. It is not checked out."
)]
pub struct BranchArgs {
    /// The new branch
    name: String,
}

impl BranchArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let branch = landing::make_branch(&global.workspace()?, &self.name)?;
        if global.json {
            output::json(&branch);
        } else {
            for commit in &branch.commits {
                say(Line::new(DIM, format!("{:.10} ", commit.commit)).and(PLAIN, &commit.subject));
            }
            say(format!(
                "{} has {}",
                branch.branch,
                text::plural(branch.commits.len(), "new commit")
            ));
        }
        if !branch.differs.is_empty() {
            output::warn(format!(
                "the gates saw changes that no node landed, and the branch lacks them: {}",
                text::some(&branch.differs)
            ));
        }
        output::hint(format!(
            "git log -p -{} {}",
            branch.commits.len(),
            text::shell_word(&branch.branch)
        ));
        Ok(Exit::Fine)
    }
}
