use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::assist;
use crate::cli::display::{self, ResultStream};
use crate::cli::executor_options::ExecutorArgs;
use crate::cli::output::{self, BOLD, DIM, Line};
use crate::cli::{Exit, GlobalArgs, context};
use crate::edit::imported::{self, Independence, NewOrder};
use crate::edit::{PlanWriter, WorkspaceLocation};
use crate::model::{Attribute, Id, Setting, text};
use crate::query::NodesWithoutGate;
use crate::system::paths::friendly;
use crate::workspace::{Error, Result, Snapshot, Workspace};

const DETAILS: &str = "The executor reads a copy of the project. The gates that it proposes are shell commands that \
will run with your rights, so none is run until you agree.";

/// Have an executor turn one sentence into a goal and a graph
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct PlanArgs {
    /// What the job is; with --gates, anything that the executor should know
    #[arg(required_unless_present = "gates")]
    objective: Option<String>,
    /// After `topo import`: propose missing gates and files, and inferred edges to drop
    #[arg(long, conflicts_with = "root")]
    gates: bool,
    /// Accept without asking: run the proposed gates, and drop the proposed edges
    #[arg(short, long)]
    yes: bool,
    /// The workspace's folder [default: that of a topology with no nodes, else topology/]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    executors: ExecutorArgs,
}

pub(super) fn run(args: PlanArgs, global: &GlobalArgs) -> Result<Exit> {
    if args.gates {
        return propose_gates(args, global);
    }
    let objective = args.objective.unwrap_or_default();
    if objective.trim().is_empty() {
        return Err(Error::usage("the objective is empty", "say in a sentence what the job is"));
    }
    let existing = match (&args.root, &global.file) {
        (Some(_), Some(_)) => {
            return Err(Error::usage("--root and --file both say where the plan goes", "give one"));
        }
        (Some(root), _) => global.workspace_at(Some(&root.join("topology.html"))).ok(),
        _ if global.file.is_some() || global.branch.is_some() => Some(global.workspace()?),
        _ => global.workspace().ok(),
    };
    let location = args.root.map_or(WorkspaceLocation::Here, WorkspaceLocation::At);
    let writer = PlanWriter::new(existing.as_ref(), location, global.workdir.clone(), &objective)?;
    if writer.own_goal.is_some() {
        output::note("GOAL.md has been edited, and stays as it is");
    }
    let approval = |workspace: &Workspace| {
        show_gates(&workspace.load()?, None, global.stream());
        Ok(args.yes || confirm_preflight(workspace))
    };
    let context = context().with_sink(global.stage_display());
    let executors = args.executors.into_options()?;
    let planning = assist::plan(&context, &objective, writer, &executors, &approval)?;

    let (snapshot, file) = (planning.workspace.load()?, friendly(planning.workspace.file()));
    let nodes = &snapshot.topology.nodes;
    let effort = snapshot.topology.settings.get(Setting::Effort).unwrap_or_default();
    if global.json {
        let gates = nodes.iter().map(|node| {
            json!({ "id": node.id, "verify": node.command(), "run": node.get(Attribute::Run) })
        });
        output::json(&json!({
            "ok": true, "file": file, "nodes": Vec::from_iter(gates),
            "verify": snapshot.topology.settings.get(Setting::Verify), "effort": effort,
            "setup": snapshot.topology.settings.get(Setting::Setup),
            "tidy": snapshot.topology.settings.get(Setting::Tidy),
            "criteria": snapshot.topology.criteria, "preflighted": planning.was_tried,
            "tokens": planning.usage.tokens, "cost": planning.usage.cost,
        }));
    } else {
        let tried = if planning.was_tried { "preflight holds" } else { "no gate has been run" };
        let count = text::plural(nodes.len(), "node");
        let usage = output::affix("; ", &planning.usage.to_string(), "");
        output::say(format!("{count} in {file}; effort {effort}; {tried}{usage}"));
    }
    let next =
        if planning.was_tried { "topo run" } else { "read the gates above, then `topo run`" };
    output::hint(next);
    Ok(Exit::Fine)
}

fn propose_gates(args: PlanArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?.with_sink(global.stage_display());
    let approval = |workspace: &Workspace, ids: &[Id]| {
        show_gates(&workspace.load()?, Some(ids), global.stream());
        Ok(args.yes || confirm_preflight(workspace))
    };
    let (guidance, executors) = (args.objective.as_deref(), args.executors.into_options()?);
    let gating = assist::propose_gates(&workspace, guidance, &executors, &approval)?;
    let (order, is_accepted) = propose_order(&workspace, &gating.independence, args.yes, global)?;

    let snapshot = workspace.load()?;
    let without_gate = NodesWithoutGate::of(&snapshot.topology);
    let left = snapshot.ids(without_gate.open);
    let ok = gating.withdrawn.is_empty() && (left.is_empty() || !gating.gated.is_empty());
    let dropped = order.iter().flat_map(|it| it.dropped.iter().map(move |dep| (&it.id, dep)));
    if global.json {
        let gated = gating.gated.iter().filter_map(|id| snapshot.dag.find(id.as_str()));
        let gated = gated.map(|at| snapshot.node(at));
        let gated = gated
            .map(|node| json!({ "id": node.id, "files": node.files, "verify": node.command() }));
        output::json(&json!({
            "ok": ok, "nodes": Vec::from_iter(gated), "withdrawn": gating.withdrawn,
            "without_gate": left, "verify": snapshot.topology.settings.get(Setting::Verify),
            "preflighted": !gating.is_untried, "given_files": gating.given_files,
            "needless_edges": Vec::from_iter(dropped.map(|(to, from)| json!({ "from": from, "to": to }))),
            "edges_dropped": is_accepted,
            "tokens": gating.usage.tokens, "cost": gating.usage.cost,
        }));
    } else {
        let count = text::plural(gating.gated.len(), "gate");
        let tried = if gating.is_untried { "; not run" } else { "; preflight holds" };
        let tried = if gating.gated.is_empty() { "" } else { tried };
        let usage = output::affix("; ", &gating.usage.to_string(), "");
        output::say(format!("{count} given{tried}{usage}"));
        output::say_if_any("given files", text::some(&gating.given_files));
        let label =
            if is_accepted { "edges dropped" } else { "edges kept, as you have not agreed" };
        output::say_if_any(label, text::some(dropped.map(|(id, dep)| format!("{id} → {dep}"))));
        output::say_if_any("failed preflight", text::some(&gating.withdrawn));
        output::say_if_any("open, with no gate", text::some(&left));
    }
    output::hint(match left.is_empty() {
        true if !without_gate.finished.is_empty() => {
            "`topo run`; for a seal, first `topo adopt --drop-finished`, as finished tasks have no gate"
        }
        true if gating.is_untried => "read the gates above, then `topo run`",
        true => "topo run",
        false => "for those, `topo set ID` with --verify 'COMMAND' or --gate human",
    });
    Ok(Exit::fine_if(ok))
}

/// Shows the edges that could be dropped, and drops them if the user agrees, which it returns.
fn propose_order(
    workspace: &Workspace,
    independence: &Independence,
    has_agreed: bool,
    global: &GlobalArgs,
) -> Result<(Vec<NewOrder>, bool)> {
    let order = imported::reorder(&workspace.load()?.topology, independence);
    for NewOrder { id, dropped, deps } in &order {
        let why = output::affix("  # need not wait for ", &dropped.join(", "), "");
        let command = format!("topo set {id} --deps {}", text::shell_word(&deps.join(" ")));
        global.stream().print(Line::new(BOLD, command).dim(why));
    }
    let question = "These changes let independent tasks run together";
    if !order.is_empty() && (has_agreed || display::confirm(question, &workspace.context.launcher))
    {
        return Ok((imported::drop_inferred_edges(workspace, independence)?, true));
    }
    Ok((order, false))
}

/// Prints every command that the graph would run, in full, because the user is asked to approve it.
pub(super) fn show_gates(snapshot: &Snapshot, only: Option<&[Id]>, stream: ResultStream) {
    let topology = &snapshot.topology;
    let command = |script: &str| {
        for line in text::printable(script).lines() {
            stream.print(Line::new(DIM, "    $ ").plain(line));
        }
    };
    for criterion in topology.criteria.iter().filter(|_| only.is_none()) {
        let line = Line::new(BOLD, &criterion.id).plain(format!("  {}", criterion.text));
        stream.print(line.dim(format!("  ({})", criterion.source)));
    }
    for node in topology.nodes.iter().filter(|node| only.is_none_or(|ids| ids.contains(&node.id))) {
        let after = output::affix("  (after ", &text::some(&node.deps), ")");
        let line = Line::new(BOLD, &node.id).plain(format!("  {}", node.title)).dim(after);
        stream.print(line.dim(if node.is_test_red() { "  (writes a failing test)" } else { "" }));
        node.get(Attribute::Run).as_deref().into_iter().chain(node.command()).for_each(command);
    }
    let names =
        [(Setting::Verify, "the whole"), (Setting::Setup, "th:setup"), (Setting::Tidy, "th:tidy")];
    for (setting, name) in
        names.into_iter().filter(|(it, _)| only.is_none() || *it == Setting::Verify)
    {
        if let Some(script) = topology.settings.get(setting) {
            stream.print(Line::new(BOLD, name));
            command(script);
        }
    }
}

pub(super) fn confirm_preflight(workspace: &Workspace) -> bool {
    display::confirm("Preflight will run these gates", &workspace.context.launcher)
}
