//! The commands that a workflow runs for each node.

use clap::{Args, ValueEnum};
use serde_json::json;

use crate::cli::gates::{GateOptions, Verdicts};
use crate::cli::{Exit, Global, output};
use crate::model::{Hold, Outcome};
use crate::workspace::{self, Error, Result, Setback, Start};

/// Check the working tree out for a ready node's worker, if its gate shows that it needs one
#[derive(Args)]
pub struct Open {
    /// The node
    id: String,
    /// Also make a copy, for a mapper
    #[arg(long)]
    copy: bool,
    #[command(flatten)]
    gates: GateOptions,
}

/// Fix the work in a checkout as what is to be landed, and say whether there is any
#[derive(Args)]
pub struct Submit {
    /// The node
    id: String,
    /// Also make a copy of the work and a diff of it, for reviewers
    #[arg(long)]
    copy: bool,
}

/// Remove a checkout and release its lease, keeping any diff that did not land
#[derive(Args)]
pub struct Close {
    /// The node
    id: String,
    /// Who holds the lease
    #[arg(long, value_name = "NAME", value_parser = crate::cli::commands::name)]
    agent: String,
    /// Record that the attempt ended so, before any landing
    #[arg(long = "as", value_name = "ENDING", requires = "why")]
    ending: Option<Ending>,
    /// The reason to record
    #[arg(long, value_name = "TEXT", requires = "ending")]
    why: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Ending {
    GaveUp,
    FalseClaim,
    Refuted,
    Critical,
    FalsePremise,
}

impl Open {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let open = |running: &mut workspace::Running| {
            workspace.open_checkout(&self.id, self.copy, running)
        };
        let why = match self.gates.run(Verdicts::AreCommentary, open)? {
            Start::Work { .. } => None,
            Start::Green => Some("its gate is green, and it is now done".into()),
            Start::Hollow => Some("its gate is green before any work, so it is held".into()),
            Start::Hopeless(cause) => Some(cause.to_string()),
            Start::Passed => Some("it is not ready".into()),
        };
        if let Some(why) = why {
            let why = format!("node \"{}\" gets no worker: {why}", self.id);
            return Err(Error::refused(why, format!("topo show {}", self.id)));
        }
        let snapshot = workspace.load_quietly()?;
        let id = &snapshot.node(snapshot.find(&self.id)?).id;
        let checkout = workspace.checkout(&snapshot.site_to("make worktrees")?, id);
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

impl Submit {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        match global.workspace()?.submit_checkout(&self.id, self.copy)? {
            changed if global.json => output::json(&json!({ "changed": changed })),
            true => output::say("there is work to land"),
            false => output::say("nothing has changed"),
        }
        Ok(Exit::Fine)
    }
}

impl Close {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let (outcome, hold) = match self.ending {
            None => (None, None),
            Some(Ending::GaveUp) => (Some(Outcome::GaveUp), None),
            Some(Ending::FalseClaim) => (Some(Outcome::FalseClaim), None),
            Some(Ending::Refuted) => (Some(Outcome::Refuted), None),
            Some(Ending::Critical) => (Some(Outcome::Refuted), Some(Hold::Security)),
            Some(Ending::FalsePremise) => (None, Some(Hold::FalsePremise)),
        };
        let why = self.why.as_deref().unwrap_or_default();
        let setback = outcome.map(|outcome| Setback::new(outcome, why));
        let held = hold.map(|hold| workspace::Close::Held(hold, why));
        let endings: Vec<_> =
            held.into_iter().chain(setback.as_ref().map(workspace::Close::Failed)).collect();

        let workspace = global.workspace()?;
        workspace.close_checkout(&self.id, &self.agent, &endings)?;
        let snapshot = workspace.load_quietly()?;
        let state = snapshot.assess(&mut snapshot.keys())?[snapshot.find(&self.id)?].state;
        match global.json {
            true => output::json(&json!({ "state": state })),
            false => output::say(format!("{} is {state}", self.id)),
        }
        Ok(Exit::Fine)
    }
}
