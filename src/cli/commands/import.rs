use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use serde_json::json;

use crate::cli::output::{self, BOLD, DOUBT, Line};
use crate::cli::{Exit, GlobalArgs, context};
use crate::edit::WorkspaceLocation;
use crate::interop::import::{
    self, FoundPlan, ImportError, ImportFormat, ImportOptions, ImportSummary, PlanInput,
};
use crate::model::text;
use crate::system::paths::friendly;
use crate::workspace::{Error, Result, Workspace, current_dir};

const DETAILS: &str = "\
Reads the plans of Kiro, OpenSpec, spec-kit, superpowers, GSD, Backlog.md, Task Master, beads and \
Ralph, a Markdown checklist, or what `topo export json` prints. It makes the topology if there is \
none, and runs no command. Importing again keeps your gates, receipts and edits.";

/// Bring in a plan from another tool
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct ImportArgs {
    /// The plan's file or folder, or - for stdin [default: list the project's plans]
    #[arg(value_name = "PATH")]
    plan: Option<PathBuf>,
    /// What it is [default: detected from its contents]
    #[arg(long, value_parser = formats(), requires = "plan")]
    format: Option<ImportFormat>,
    /// Which of a Task Master file's tags [default: master]
    #[arg(long, value_name = "NAME", requires = "plan")]
    tag: Option<String>,
    /// Leave out finished, cancelled and optional work
    #[arg(long, requires = "plan")]
    open_only: bool,
    /// Refuse a file with a duplicate or invalid id, a cycle or a dangling reference
    #[arg(long, requires = "plan")]
    strict: bool,
}

#[derive(Serialize)]
struct ImportReport<'a> {
    ok: bool,
    file: &'a str,
    #[serde(flatten)]
    summary: &'a ImportSummary,
}

fn formats() -> impl TypedValueParser<Value = ImportFormat> {
    let formats = ImportFormat::ALL.iter().map(|&format| {
        let value = clap::builder::PossibleValue::new(format.as_str());
        value.aliases(format.aliases().iter().copied())
    });
    PossibleValuesParser::new(formats).try_map(|word| word.parse())
}

pub(super) fn run(args: ImportArgs, global: &GlobalArgs) -> Result<Exit> {
    let ImportArgs { plan, format, tag, open_only, strict } = args;
    let project = project(global)?;
    let Some(plan) = plan else { return list(&import::find_plans(&project), global) };
    let read = || {
        let text = super::read_input(&plan)?;
        PlanInput::check_size(&text).map(|()| text).map_err(|fault| unreadable(&plan, fault))
    };
    let input = if plan == Path::new("-") {
        PlanInput::of_text(&read()?, Some(&project))
    } else if plan.is_dir() {
        PlanInput::of_folder(&plan, &project)
    } else {
        PlanInput::of_file(&plan, &read()?, &project)
    };
    let options = ImportOptions { format, tag, open_only, strict };
    let import = import::Import::read(input, &options).map_err(|fault| unreadable(&plan, fault))?;
    let (workspace, summary) = match new_location(global)? {
        Some(location) => import.create(&context(), &location, global.workdir.as_deref())?,
        None => {
            let workspace = global.workspace()?;
            let summary = import.add_to(&workspace)?;
            (workspace, summary)
        }
    };

    let file = friendly(workspace.file());
    let report = ImportReport { ok: true, file: &file, summary: &summary };
    global.print_with(report, || show(&summary, &file));
    output::hint("`topo open` draws it; `topo plan --gates` and then `topo run` get it done");
    Ok(Exit::Fine)
}

/// The folder in which a plan's paths start.
fn project(global: &GlobalArgs) -> Result<PathBuf> {
    let of_topology = || Some(global.workspace().ok()?.load().ok()?.workdir().ok()?.to_owned());
    global.workdir.clone().or_else(of_topology).map_or_else(current_dir, Ok)
}

fn list(plans: &[FoundPlan], global: &GlobalArgs) -> Result<Exit> {
    let command = |plan: &FoundPlan| {
        let path = friendly(&plan.path);
        format!(
            "topo import {}{}",
            if path.starts_with('-') { "./" } else { "" },
            text::shell_word(&path)
        )
    };
    let described = plans.iter().map(|plan| {
        let (size, error) = (plan.contents.as_ref().ok(), plan.contents.as_ref().err());
        json!({
            "path": friendly(&plan.path), "command": command(plan), "format": size.map(|it| it.format),
            "tasks": size.map(|it| it.tasks), "open": size.map(|it| it.open),
            "problem": error.map(|it| &it.problem),
        })
    });
    global.print_with(json!({ "ok": true, "plans": Vec::from_iter(described) }), || {
        for plan in plans {
            output::say(Line::new(BOLD, command(plan)).dim(match &plan.contents {
                Ok(it) => format!(
                    "  # {}: {}, {} open",
                    it.format,
                    text::plural(it.tasks, "task"),
                    it.open
                ),
                Err(error) => format!("  # {}", text::one_line(&error.problem)),
            }));
        }
        if plans.is_empty() {
            output::say("no plan is in any of the usual places");
            output::hint("name one with `topo import PATH`, or have one written with `topo plan`");
        }
    });
    Ok(Exit::Fine)
}

/// Where to create the topology. Returns `None` if one already exists.
fn new_location(global: &GlobalArgs) -> Result<Option<WorkspaceLocation>> {
    Ok(match global.named_file() {
        _ if global.branch.is_some() => None,
        Some(file) if file.is_file() || global.workspace().is_ok() => None,
        Some(file) if file.extension().is_some_and(|it| it == "html") => {
            Some(WorkspaceLocation::File(file))
        }
        Some(folder) => Some(WorkspaceLocation::At(folder)),
        None => Workspace::nearest(&current_dir()?).is_none().then_some(WorkspaceLocation::Here),
    })
}

fn unreadable(plan: &Path, ImportError { file, line, problem, fix }: ImportError) -> Error {
    let plan = file.as_deref().unwrap_or(plan);
    let name = if plan == Path::new("-") { "stdin".into() } else { friendly(plan) };
    let why = format!("cannot import {name}{}: {problem}", output::prefixed(", line ", line));
    Error::usage(why, format!("{fix}; nothing was written"))
}

fn show(summary: &ImportSummary, file: &str) {
    let ImportSummary { format, added, updated, unchanged, .. } = summary;
    let added = text::plural(added.len(), "node");
    let counts =
        format!("{added} added to {file}, {} updated, {unchanged} unchanged", updated.len());
    output::say(Line::new(BOLD, format!("{format}: ")).plain(counts));
    output::say_if_any("updated", text::join(updated, ", "));
    for (action, why, subjects) in summary.grouped() {
        let line = Line::new(DOUBT, format!("{action}: ")).plain(subjects.join(", "));
        output::say(line.dim(format!(" ({why})")));
    }
    if !updated.is_empty() || *unchanged > 0 {
        output::say_if_any("added", text::join(&summary.added, ", "));
    }
    output::say_if_any("removed from the plan", text::join(&summary.removed, ", "));
    for (label, inferred) in [("stated edges", false), ("inferred edges", true)] {
        let edges = summary.edges.iter().filter(|edge| edge.inferred == inferred);
        output::say_if_any(
            label,
            text::some(edges.map(|edge| format!("{} → {}", edge.to, edge.from))),
        );
    }
    let gates = summary.gates.iter().map(|gate| (format!("gate of {}", gate.id), &gate.verify));
    for (label, command) in gates.chain(summary.verify.iter().map(|it| ("whole gate".into(), it))) {
        output::say(Line::new(BOLD, format!("{label}: ")).plain(command));
    }
}
