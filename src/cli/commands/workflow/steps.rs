//! The commands that a workflow runs for each node.

use std::path::Path;

use clap::{Args, ValueEnum};
use serde_json::json;

use crate::attempt::{AttemptEnd, StartResult};
use crate::cli::display::ResultStream;
use crate::cli::gates::GateArgs;
use crate::cli::{Exit, GlobalArgs, output};
use crate::edit::{CheckedReview, read_json};
use crate::landing::AttemptFailure;
use crate::model::{Outcome, text};
use crate::query;
use crate::workflow::{self, NodePrompts};
use crate::workspace::{Error, Result};

/// Check the working tree out for a ready node's worker, if its gate shows that it needs one
#[derive(Args)]
pub struct OpenCheckoutArgs {
    /// The node
    id: String,
    /// Also make a copy, for a mapper
    #[arg(long)]
    copy: bool,
    /// Let nothing land without a review through this lens. May be repeated
    #[arg(long, value_name = "LENS", value_parser = CheckedReview::LENSES)]
    lens: Vec<String>,
    #[command(flatten)]
    gates: GateArgs,
}

/// Fix the work in a checkout as what is to be landed, and say whether there is any
#[derive(Args)]
pub struct SubmitArgs {
    /// The node
    id: String,
    /// Also make a copy of the work and a diff of it, for reviewers
    #[arg(long)]
    copy: bool,
}

/// Check a verdict on the submitted work, given as JSON on stdin, and record it
#[derive(Args)]
pub struct ReviewArgs {
    /// The node
    id: String,
    /// Which of the reviews that are due this is
    #[arg(long, value_name = "LENS", value_parser = CheckedReview::LENSES)]
    lens: String,
    /// Who gave the verdict
    #[arg(long, value_name = "NAME", default_value = "reviewer", value_parser = text::name)]
    agent: String,
}

/// Remove a checkout and release its lease, keeping any diff that did not land
#[derive(Args)]
pub struct CloseArgs {
    /// The node
    id: String,
    /// Who holds the lease
    #[arg(long, value_name = "NAME", value_parser = text::name)]
    agent: String,
    /// Record that the attempt ended so, before any landing
    #[arg(long = "as", value_name = "ENDING", requires = "why")]
    ending: Option<CloseAs>,
    /// The reason to record
    #[arg(long, value_name = "TEXT", requires = "ending")]
    why: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CloseAs {
    GaveUp,
    FalseClaim,
    FalsePremise,
}

impl OpenCheckoutArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;

        let why =
            match self.gates.run(&workspace, ResultStream::Stderr, |workspace, settings| {
                workflow::open_checkout(workspace, &self.id, self.copy, &self.lens, settings)
            })? {
                StartResult::Work { .. } => None,
                StartResult::Green => Some("its gate is green, and it is now done".into()),
                StartResult::PassesBeforeWork => {
                    Some("its gate is green before any work, so it is held".into())
                }
                StartResult::CannotPass(cause) => Some(cause.to_string()),
                StartResult::Skipped => {
                    let snapshot = workspace.load_quietly()?;
                    let assessment = snapshot.assess(&mut snapshot.keys())?;
                    Some(query::why(&snapshot, &assessment, snapshot.find(&self.id)?, &[]))
                }
            };
        if let Some(why) = why {
            let why = format!("node \"{}\" gets no worker: {why}", self.id);
            return Err(Error::refused(why, format!("topo show {}", self.id)));
        }
        let snapshot = workspace.load_quietly()?;
        let id = &snapshot.node(snapshot.find(&self.id)?).id;
        let checkout =
            workflow::checkout_paths(&workspace, &snapshot.require_git("make worktrees")?, id);
        let (folder, copy) = (checkout.work.to_string_lossy(), checkout.copy.to_string_lossy());
        if global.json {
            output::json(
                &json!({ "ok": true, "folder": folder, "copy": self.copy.then_some(copy) }),
            );
        } else {
            output::say(folder);
        }
        Ok(Exit::Fine)
    }
}

impl SubmitArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        match workflow::submit_checkout(&global.workspace()?, &self.id, self.copy)? {
            changed if global.json => output::json(&json!({ "changed": changed })),
            true => output::say("there is work to land"),
            false => output::say("nothing has changed"),
        }
        Ok(Exit::Fine)
    }
}

impl ReviewArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        let said = crate::cli::commands::read_input(Path::new("-"))?;
        let review = read_json(&said).and_then(serde_json::from_value).map_err(|error| {
            Error::usage(format!("that is not a verdict: {error}"), "give one review, as JSON")
        })?;
        let lens =
            CheckedReview::LENSES.into_iter().find(|lens| *lens == self.lens).unwrap_or_default();
        let snapshot = workspace.load_quietly()?;
        let node = snapshot.node(snapshot.find(&self.id)?);
        NodePrompts::record_review(
            &workspace,
            &snapshot,
            node,
            CheckedReview { review, lens, agent: self.agent },
        )?;

        let review_status = workflow::review_status(&workspace, &node.id)?;
        match CheckedReview::refutation(&review_status.reviews).map(CheckedReview::objection) {
            refuted if global.json => output::json(&json!({
                "refuted": refuted, "due": review_status.due, "digest": NodePrompts::digest(review_status.reviews),
            })),
            Some(why) => output::say(why),
            None if review_status.due.is_empty() => output::say("the work may be landed"),
            None => output::say(format!("still due: {}", text::some(review_status.due.iter()))),
        }
        Ok(Exit::Fine)
    }
}

impl CloseArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let why = self.why.unwrap_or_default();
        let end = match self.ending {
            None => AttemptEnd::Abandoned,
            Some(CloseAs::GaveUp) => AttemptEnd::GaveUp(why),
            Some(CloseAs::FalseClaim) => {
                AttemptEnd::Failed(AttemptFailure::new(Outcome::FalseClaim, why))
            }
            Some(CloseAs::FalsePremise) => AttemptEnd::FalsePremise(why),
        };

        let workspace = global.workspace()?;
        workflow::close_checkout(&workspace, &self.id, &self.agent, end)?;
        let snapshot = workspace.load_quietly()?;
        let state = snapshot.assess(&mut snapshot.keys())?[snapshot.find(&self.id)?].state;
        match global.json {
            true => output::json(&json!({ "state": state })),
            false => output::say(format!("{} is {state}", self.id)),
        }
        Ok(Exit::Fine)
    }
}
