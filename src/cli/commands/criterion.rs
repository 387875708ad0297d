use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::output::{self, ACTIVE, BAD, DIM, DOUBT, GOOD, Line, PLAIN, say};
use crate::cli::{Exit, GlobalArgs};
use crate::edit::{self, CriterionChanges, EditResult};
use crate::model::{CriterionSource, CriterionStatus, Id, text};
use crate::policy::criteria::{self, CriterionRow};
use crate::workspace::{Error, Result, Workspace};

const WIDEST_TEXT: usize = 60;
const DETAILS: &str = "A criterion's status is computed from the nodes that name it in --satisfies. One that no live node \
serves prevents the seal.";

/// Say what the ideal outcome is, and see how far it is met
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct CriterionArgs {
    #[command(subcommand)]
    action: Option<CriterionCommand>,
}

#[derive(Subcommand)]
enum CriterionCommand {
    /// Add one
    Add {
        /// What is true when it is met
        text: String,
        /// Its id [default: the next of c1, c2…]
        #[arg(long)]
        id: Option<Id>,
        #[command(flatten)]
        fields: CriterionFields,
    },
    /// Change one
    Set {
        id: String,
        /// What is true when it is met
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
        #[command(flatten)]
        fields: CriterionFields,
    },
    /// Relax a criterion. The report always shows why
    Adjust {
        id: String,
        /// Why
        #[arg(long, value_name = "TEXT", required_unless_present = "undo")]
        #[arg(allow_hyphen_values = true)]
        reason: Option<String>,
        /// Undo the adjustment
        #[arg(long, conflicts_with = "reason")]
        undo: bool,
    },
    /// Remove one, and take it out of the nodes that serve it
    Remove { id: String },
    /// Print the table of them all
    List,
}

#[derive(Args)]
struct CriterionFields {
    /// explicit, inferred or implicit; a new one is explicit unless this says otherwise
    #[arg(long)]
    source: Option<CriterionSource>,
    /// A capability for the nodes that serve it
    #[arg(long, value_name = "NAME")]
    capability: Option<String>,
    /// Accepted only to say why it is not.
    #[arg(long, hide = true)]
    status: Option<String>,
}

impl CriterionFields {
    fn into_changes(self, text: Option<String>) -> Result<CriterionChanges> {
        let Self { source, capability, status } = self;
        if status.is_some() {
            let why = "a criterion's status is computed from its nodes, and cannot be set";
            let fix = "prove those, or `topo criterion adjust ID --reason WHY`";
            return Err(Error::refused(why, fix));
        }
        if text.is_none() && source.is_none() && capability.is_none() {
            return Err(Error::usage("nothing to set", "give --text, --source or --capability"));
        }
        Ok(CriterionChanges { text, source, capability, adjusted: None })
    }
}

pub(super) fn run(args: CriterionArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    let (edited, done) = match args.action.unwrap_or(CriterionCommand::List) {
        CriterionCommand::List => return list(&workspace, global),
        CriterionCommand::Add { text, id, fields } => {
            let changes = fields.into_changes(Some(text))?;
            let (id, edited) = edit::add_criterion(&workspace, id.as_ref(), &changes)?;
            if global.json {
                let EditResult { changed, valid, .. } = edited;
                output::json(&json!({ "id": id, "changed": changed, "valid": valid }));
                return Ok(Exit::Fine);
            }
            (edited, format!("added {id}"))
        }
        CriterionCommand::Set { id, text, fields } => {
            let changes = fields.into_changes(text)?;
            (edit::set_criterion(&workspace, &id, &changes)?, format!("updated {id}"))
        }
        CriterionCommand::Adjust { reason: Some(reason), .. } if reason.trim().is_empty() => {
            let fix = "say why less will do; the report will show it";
            return Err(Error::usage("the reason is empty", fix));
        }
        CriterionCommand::Adjust { id, reason, undo } => {
            let adjusted = Some(reason.unwrap_or_default());
            let changes = CriterionChanges { adjusted, ..CriterionChanges::default() };
            let verb = if undo { "restored" } else { "adjusted" };
            (edit::set_criterion(&workspace, &id, &changes)?, format!("{verb} {id}"))
        }
        CriterionCommand::Remove { id } => {
            (edit::remove_criterion(&workspace, &id)?, format!("removed {id}"))
        }
    };
    Ok(super::report_edit(global, &edited, &done))
}

fn list(workspace: &Workspace, global: &GlobalArgs) -> Result<Exit> {
    let snapshot = workspace.load()?;
    let assessment = snapshot.assess(&mut snapshot.keys())?;
    let rows = criteria::table(&snapshot.topology, |at| assessment[at].state);
    global.print_with(json!({ "criteria": rows }), || print_table(&rows));
    Ok(Exit::Fine)
}

fn print_table(rows: &[CriterionRow]) {
    if rows.is_empty() {
        say("there are no criteria");
        return output::hint("topo criterion add 'WHAT IS TRUE WHEN THE JOB IS DONE'");
    }
    let cells = |CriterionRow { criterion, .. }: &CriterionRow| {
        let capability = criterion.capability.clone().unwrap_or("-".into());
        [criterion.id.to_string(), criterion.text.clone(), criterion.source.to_string(), capability]
    };
    let heads = ["#", "what ideal looks like", "source", "capability"].map(String::from);
    let widest = |nth: usize| {
        rows.iter().map(cells).chain([heads.clone()]).map(|cells| cells[nth].chars().count()).max()
    };
    let widths = [0, 1, 2, 3].map(|nth| widest(nth).unwrap_or(0).min(WIDEST_TEXT));
    let padded = |cells: &[String; 4]| {
        cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };

    say(Line::new(DIM, padded(&heads) + "status    nodes"));
    for row in rows {
        let style = match row.status {
            CriterionStatus::Done => GOOD,
            CriterionStatus::Active => ACTIVE,
            CriterionStatus::Blocked => BAD,
            CriterionStatus::Adjusted => DOUBT,
            CriterionStatus::Pending => PLAIN,
        };
        let nodes = if row.nodes.is_empty() { "(none)".into() } else { text::some(&row.nodes) };
        let status = format!("{:<10}", row.status);
        say(Line::new(PLAIN, padded(&cells(row))).and(style, status).plain(nodes));
        if let Some(reason) = &row.criterion.adjusted {
            say(Line::new(DIM, format!("{:1$}  because: {reason}", "", widths[0])));
        }
    }
}
