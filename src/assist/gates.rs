//! Asks an executor to make an imported plan ready to run, in batches: gates and files for the
//! nodes that have none, and the inferred edges that are not needed.

use askama::Template;
use serde_json::{Value, json};

use super::plan;
use super::start;
use crate::agent::{AgentSession, ExecutorOptions, ExecutorQuery, clip_prose};
use crate::edit::imported::{self, Independence};
use crate::edit::{self, Batch, GateProposal, spec};
use crate::judge::{AnswerSchema, GatesAnswer};
use crate::model::markdown::fenced;
use crate::model::{Id, Kind, Node, Setting, Usage, text};
use crate::query::needs_gate;
use crate::workspace::{Result, Snapshot, Workspace, refuse_within_attempt};

/// The most nodes that a model can study and answer for in one turn.
const BATCH_SIZE: usize = 25;
const NOTES_CHARS: usize = 4_000;

/// Asks whether the new gates of the given nodes may be run.
pub type ConfirmGates<'a> = &'a dyn Fn(&Workspace, &[Id]) -> Result<bool>;

#[derive(Default)]
pub struct ProposedGates {
    pub gated: Vec<Id>,
    /// Nodes that had a gate, and got their files.
    pub given_files: Vec<Id>,
    /// What the executor says of the inferred edges. None has been dropped yet.
    pub independence: Independence,
    /// Nodes whose last proposed gate failed preflight and was removed.
    pub withdrawn: Vec<Id>,
    /// Whether some of the gates have not been run.
    pub is_untried: bool,
    pub usage: Usage,
}

#[derive(Template)]
#[template(path = "prompts/gates.md")]
struct GatesPrompt<'a> {
    guidance: Option<&'a str>,
    goal: Option<String>,
    tasks: String,
    needs_whole: bool,
}

/// Proposes and saves gates a batch at a time, so an interrupt loses only the current batch.
pub fn propose_gates(
    workspace: &Workspace,
    guidance: Option<&str>,
    options: &ExecutorOptions,
    confirm: ConfirmGates,
) -> Result<ProposedGates> {
    refuse_within_attempt()?;
    let (first, mut result) = (workspace.load()?, ProposedGates::default());
    let open = first.ids((0..first.topology.nodes.len()).filter(|&at| is_asked_about(&first, at)));
    if open.is_empty() {
        return Ok(result);
    }
    let effort = options.effort.or(first.topology.effort(None));
    let query = ExecutorQuery::plain(&first.topology.settings, effort);
    let planner = &options.installed_candidates(&query)?[0];
    let (_temp_root, env) = start(&workspace.context, None, first.workdir()?, options)?;
    let workspace = &workspace.with_context(env.source.context.clone());
    let commit = env.source.capture(None)?;
    let session = AgentSession::new(&env, None, 1, options.max_cost, None);

    for batch in open.chunks(BATCH_SIZE) {
        let mut judge = plan::new_judge(&session, planner, &commit);
        let mut asked = batch.to_vec();
        while !asked.is_empty() {
            let snapshot = workspace.load()?;
            let question = question(workspace, &snapshot, &asked, guidance);
            let proposal = judge.ask(AnswerSchema::Gates, &question, |gates| {
                vetted(gates, &snapshot)
                    .map_err(|problems| plan::report_problems(&workspace.context, &problems))
            });
            let (proposal, independence) =
                proposal.map_err(|it| it.into_error("gates", planner))?;
            result.independence.extend(independence);
            let (mut before, with_gate): (Vec<_>, Vec<_>) =
                edit::accept_gates(workspace, &proposal)?
                    .into_iter()
                    .partition(|it| !it.has_gate());
            result.given_files.extend(with_gate.into_iter().map(|node| node.id));
            result.gated.extend(before.iter().map(|node| node.id.clone()));
            result.withdrawn.retain(|id| !result.gated.contains(id));

            // A gate that the plan itself stated has never been run either.
            let nodes = asked.iter().filter_map(|id| snapshot.dag.find(id.as_str()));
            let stated =
                nodes.map(|at| snapshot.node(at)).filter(|it| imported::has_imported_gate(it));
            for mut node in stated.cloned() {
                node.verify = None;
                before.push(node);
            }
            let ids: Vec<_> = before.iter().map(|node| node.id.clone()).collect();
            if ids.is_empty() {
                break;
            }
            if !confirm(workspace, &ids)? {
                result.is_untried = true;
                break;
            }

            let names: Vec<_> = ids.iter().map(Id::to_string).collect();
            let failed = plan::preflight(workspace, &names)?;
            if failed.is_empty() {
                break;
            }
            before.retain(|node| failed.iter().any(|failure| failure.id == node.id));
            edit::withdraw_gates(workspace, &before)?;
            result.gated.retain(|id| before.iter().all(|node| node.id != *id));
            result.withdrawn.extend(before.into_iter().map(|node| node.id));
            let now = workspace.load()?;
            asked.retain(|id| now.dag.find(id.as_str()).is_some_and(|at| needs_gate(now.node(at))));
            judge.refuse(plan::report_failures(&workspace.context, &failed));
            if judge.tries == 0 {
                break;
            }
        }
    }
    Ok(ProposedGates { usage: session.spent(), ..result })
}

/// Whether the node lacks a gate or files, or has a gate or an edge that nobody has looked at.
fn is_asked_about(snapshot: &Snapshot, at: usize) -> bool {
    let node = snapshot.node(at);
    let is_open_task = imported::is_unstarted(node) && node.kind == Kind::Task && !node.is_human();
    let has_inferred_edges = || !inferred_deps(snapshot, node).is_empty();
    needs_gate(node)
        || edit::lacks_files(node)
        || (is_open_task && (imported::has_imported_gate(node) || has_inferred_edges()))
}

/// The open nodes that `node` waits for only because of their place in its plan.
fn inferred_deps<'a>(snapshot: &'a Snapshot, node: &Node) -> Vec<&'a Id> {
    let deps =
        node.deps.iter().filter_map(|dep| snapshot.dag.find(dep)).map(|at| snapshot.node(at));
    let inferred = deps
        .filter(|dep| imported::is_unstarted(dep) && imported::is_inferred(node, dep.id.as_str()));
    inferred.map(|dep| &dep.id).collect()
}

fn question<'a>(
    workspace: &Workspace,
    snapshot: &Snapshot,
    batch: &[Id],
    guidance: Option<&'a str>,
) -> GatesPrompt<'a> {
    let nodes = batch.iter().filter_map(|id| snapshot.dag.find(id.as_str()));
    let describe = |(at, node): (usize, &Node)| {
        let spec = edit::own_spec(workspace, node).unwrap_or_default();
        let deps = snapshot.dag.deps(at).into_iter().take(text::SHORT_LIST);
        json!({
            "id": node.id, "title": node.title, "objective": node.objective, "files": node.files,
            "waits_for": Vec::from_iter(deps.map(|dep| &snapshot.node(dep).title)),
            "verify": node.command(), "inferred_after": inferred_deps(snapshot, node),
            "notes": text::clip(spec::notes_in(&spec).trim(), NOTES_CHARS),
        })
    };
    let tasks: Vec<_> = nodes.map(|at| (at, snapshot.node(at))).map(describe).collect();
    GatesPrompt {
        guidance,
        goal: edit::written_goal(workspace, &snapshot.topology.settings).map(clip_prose),
        tasks: format!("{:#}", Value::Array(tasks)),
        needs_whole: snapshot.topology.settings.get(Setting::Verify).is_none(),
    }
}

fn vetted(
    mut answer: GatesAnswer,
    snapshot: &Snapshot,
) -> Result<(GateProposal, Independence), Vec<String>> {
    let mut independence = Independence::new();
    for node in answer.nodes.iter_mut().filter_map(Value::as_object_mut) {
        let Some(named) = node.remove("independent_of").filter(|it| !it.is_null()) else {
            continue;
        };
        let named: Vec<String> = serde_json::from_value(named)
            .map_err(|_| ["independent_of has to be a list of ids".into()])?;
        snapshot.find_all(&named).map_err(|error| [error.to_string()])?;
        let id = node.get("id").and_then(Value::as_str).and_then(|id| id.parse().ok());
        independence.extend(id.filter(|_| !named.is_empty()).map(|id| (id, named)));
    }
    let batch = Batch::from_value(Value::Array(answer.nodes));
    let nodes = batch.map_err(|error| [error.to_string()])?.nodes;
    let mut proposal = GateProposal { nodes, whole: answer.verify };
    let problems = proposal.retain_valid(snapshot);
    if problems.is_empty() { Ok((proposal, independence)) } else { Err(problems) }
}
