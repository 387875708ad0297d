//! Asking for a node to be split.

use askama::Template;
use serde_json::Value;

use super::{AnswerSchema, Judge, NoAnswer};
use crate::model::markdown::fenced;
use crate::model::{Attribute, Usage, text};
use crate::policy::trust::Trust;
use crate::run::dossier::{PromptInput, paths};
use crate::run::env::{AgentEnv, AgentSession};
use crate::run::node_executors::ExecutorQuery;
use crate::run::{ExecutorOptions, Stage, Watcher, pick};
use crate::workspace::{
    BaseBuilder, Error, MOST_NEW_NODES, RepairResult, Replacement, Result, Workspace, new_log,
    new_temp_root, refuse_within_attempt,
};

/// These choose what runs, and so how closely it is watched.
const THE_OWNERS: [Attribute; 5] = [
    Attribute::Run,
    Attribute::Executor,
    Attribute::Model,
    Attribute::CodexModel,
    Attribute::Capability,
];

#[derive(Template)]
#[template(path = "prompts/repair.md")]
struct RepairPrompt<'a> {
    task: &'a PromptInput,
    history: String,
    most: usize,
}

/// A replacement that `workspace` would take, or else why there is none.
pub(in crate::run) fn propose(
    mut judge: Judge,
    workspace: &Workspace,
    task: &PromptInput,
) -> Result<Result<Replacement, String>, NoAnswer> {
    let node = &task.node;
    let attempts = node.attempts().map(|attempt| attempt.outcome.as_str());
    let mut history = vec![format!(
        "Attempts: {}",
        node.attempts().next().map_or("none".into(), |_| text::join(attempts, ", "))
    )];
    history.extend(node.repairs().map(|repair| {
        format!("An earlier repair added {}: {}", text::some(&repair.added), repair.reason)
    }));
    history.extend(node.veto().map(|veto| format!("Its plan was vetoed ({}).", veto.grounds())));
    history.extend(task.failure().map(|failure| format!("The last failure: {failure}")));

    let question = RepairPrompt { task, history: history.join("\n"), most: MOST_NEW_NODES };
    let proposed = judge.ask((Stage::Repair, AnswerSchema::Repair), &question, |value: Value| {
        let replacement = Replacement::from_value(value).map_err(|error| error.to_string())?;
        let mut given = replacement.batch.nodes.iter().flat_map(|new| &new.changes.attributes);
        if let Some((attribute, _)) = given.find(|(attribute, _)| THE_OWNERS.contains(attribute)) {
            return Err(format!("only the owner may set a node's {attribute}"));
        }
        match (replacement.batch.nodes.is_empty(), replacement.reason.trim()) {
            (true, "") => Err("it has neither nodes nor a reason".into()),
            (true, reason) => Ok(Err(format!("no repair would help: {}", text::clip(reason, 500)))),
            _ => workspace
                .try_repair(node.id.as_str(), &replacement)
                .map(|()| Ok(replacement))
                .map_err(|error| error.to_string()),
        }
    });
    match proposed {
        Err(NoAnswer::Refused(problem)) => {
            Ok(Err(format!("no repair that was offered would do: {}", text::clip(&problem, 500))))
        }
        proposed => proposed,
    }
}

/// `topo repair` with no file.
pub fn repair_by_executor(
    workspace: &Workspace,
    id: &str,
    executor_options: &ExecutorOptions,
    watcher: &dyn Watcher,
) -> Result<(RepairResult, Usage)> {
    refuse_within_attempt()?;
    let snapshot = workspace.load()?;
    let node = snapshot.node(snapshot.repairable(id)?);
    let judges = executor_options
        .installed_candidates(&ExecutorQuery::of(&snapshot.topology, Some(node)))?;
    let judge_config = pick::by_trust(
        judges.iter(),
        |config| &config.executor,
        &Trust::of(&snapshot.topology),
        None,
    )
    .unwrap_or(&judges[0]);

    let (_deadline, temp_root) = (executor_options.start_the_clock(), new_temp_root()?);
    let env = AgentEnv::new(
        Some(workspace),
        snapshot.workdir()?,
        temp_root.path(),
        executor_options,
        watcher,
    );
    let commit =
        workspace.base_builder(&BaseBuilder::new(&env.source()?.git, temp_root.path())?)?;
    let session = AgentSession::new(
        &env,
        Some(&node.id),
        1,
        executor_options.max_cost,
        new_log(&workspace.worker_log(&node.id)).ok(),
    );
    let judge = Judge::new(&session, judge_config, &commit, temp_root.path().join("court"));
    let replacement = propose(judge, workspace, &PromptInput::new(workspace, &snapshot, node))
        .map_err(|no_answer| no_answer.into_error("repair", judge_config))?
        .map_err(|why| {
            Error::refused(why, format!("write one yourself, for `topo repair {id} --from FILE`"))
        })?;
    Ok((workspace.repair(id, &replacement, Some(judge_config.executor.name()))?, session.spent()))
}
