use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::hiring::HiringOptions;
use crate::cli::output::{self, BOLD, DIM, Line, PLAIN};
use crate::cli::watch::Commentary;
use crate::cli::{Exit, Global};
use crate::model::{Attribute, Setting, text};
use crate::run::{Watcher, judgement};
use crate::system::paths::friendly;
use crate::workspace::{Drawing, Error, Home, Result, Snapshot, Workspace};

const DETAILS: &str =
    "The executor reads a copy of the project. The gates that it proposes are shell commands that \
will run with your rights, so none is run until you agree.

Example:
  topo plan --yes 'Move every handler to the auth middleware' && topo run";

/// Have an executor turn one sentence into a goal and a graph
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct Plan {
    /// What the job is
    objective: String,
    /// Run the proposed gates without asking, and hand back those that prove nothing
    #[arg(short, long)]
    yes: bool,
    /// The workspace's folder [default: that of a topology with no nodes, else topology/]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    hiring: HiringOptions,
}

impl Plan {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        if self.objective.trim().is_empty() {
            return Err(Error::usage(
                "the objective is empty",
                "say in a sentence what the job is",
            ));
        }
        let existing = match (&self.root, &global.file) {
            (Some(_), Some(_)) => {
                return Err(Error::usage(
                    "--root and --file both say where the plan goes",
                    "give one",
                ));
            }
            (Some(root), _) => global.workspace_at(Some(&root.join("topology.html"))).ok(),
            (_, Some(_)) => Some(global.workspace()?),
            _ => global.workspace().ok(),
        };
        let drawing = Drawing::new(
            existing.as_ref(),
            self.root.map_or(Home::Here, Home::At),
            global.workdir.clone(),
            &self.objective,
        )?;
        if drawing.own_goal.is_some() {
            output::note("GOAL.md has been edited, and stays as it is");
        }
        let approval = |workspace: &Workspace| {
            show_gates(&workspace.load()?, global.json);
            Ok(self.yes || Commentary.may_go_on("Preflight will run these gates"))
        };
        let planning = judgement::plan(
            &self.objective,
            drawing,
            &self.hiring.into_hiring()?,
            &Commentary,
            &approval,
        )?;

        let (snapshot, file) = (planning.workspace.load()?, friendly(planning.workspace.file()));
        let nodes = &snapshot.topology.nodes;
        let effort = snapshot.topology.settings.get(Setting::Effort).unwrap_or_default();
        if global.json {
            let gates: Vec<_> = nodes.iter().map(|node| json!({ "id": node.id, "verify": node.command(), "run": node.get(Attribute::Run) })).collect();
            output::json(&json!({
                "ok": true, "file": file, "nodes": gates, "verify": snapshot.topology.settings.get(Setting::Verify),
                "effort": effort, "criteria": snapshot.topology.criteria, "preflighted": planning.was_tried, "tokens": planning.usage.tokens, "cost": planning.usage.cost,
            }));
        } else {
            let tried = if planning.was_tried { "preflight holds" } else { "no gate has been run" };
            let facts = [
                format!("{} in {file}", text::plural(nodes.len(), "node")),
                format!("effort {effort}"),
                tried.into(),
                planning.usage.to_string(),
            ];
            output::say(text::join(facts.iter().filter(|fact| !fact.is_empty()), "; "));
        }
        output::hint(if planning.was_tried {
            "topo run"
        } else {
            "read the gates above, then `topo run`"
        });
        Ok(Exit::Fine)
    }
}

/// Every command that the graph would run, whole: this is what the user is agreeing to.
fn show_gates(snapshot: &Snapshot, as_commentary: bool) {
    let print = |line: Line| if as_commentary { output::note(line) } else { output::say(line) };
    let command = |script: &str| {
        text::printable(script)
            .lines()
            .for_each(|line| print(Line::new(DIM, "    $ ").and(PLAIN, line)))
    };
    for criterion in &snapshot.topology.criteria {
        print(
            Line::new(BOLD, &criterion.id)
                .and(PLAIN, format!("  {}", criterion.text))
                .and(DIM, format!("  ({})", criterion.source)),
        );
    }
    for node in &snapshot.topology.nodes {
        let after = if node.deps.is_empty() {
            String::new()
        } else {
            format!("  (after {})", text::some(&node.deps))
        };
        print(Line::new(BOLD, &node.id).and(PLAIN, format!("  {}", node.title)).and(DIM, after));
        node.get(Attribute::Run).as_deref().into_iter().chain(node.command()).for_each(command);
    }
    if let Some(whole) = snapshot.topology.settings.get(Setting::Verify) {
        print(Line::new(BOLD, "the whole"));
        command(whole);
    }
}
