//! Asking for a node to be split.

use askama::Template;
use serde_json::Value;

use super::{Court, Shape, Unanswered};
use crate::model::markdown::fenced;
use crate::model::{Attribute, Usage, text};
use crate::policy::trust::Trust;
use crate::run::crew::Post;
use crate::run::dossier::{Dossier, paths};
use crate::run::shop::{Shift, Shop};
use crate::run::{Hiring, Stage, Watcher, pick};
use crate::workspace::{
    Error, MOST_NEW_NODES, Repaired, Replacement, Result, Survey, Workspace, new_log, new_yard,
    refuse_within_attempt,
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
struct ToRepair<'a> {
    task: &'a Dossier,
    history: String,
    most: usize,
}

/// A replacement that `workspace` would take, or else why there is none.
pub(in crate::run) fn propose(
    mut court: Court,
    workspace: &Workspace,
    task: &Dossier,
) -> Result<Result<Replacement, String>, Unanswered> {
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

    let question = ToRepair { task, history: history.join("\n"), most: MOST_NEW_NODES };
    let proposed = court.ask((Stage::Repair, Shape::Repair), &question, |value: Value| {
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
        Err(Unanswered::Refused(problem)) => {
            Ok(Err(format!("no repair that was offered would do: {}", text::clip(&problem, 500))))
        }
        proposed => proposed,
    }
}

/// `topo repair` with no file.
pub fn repair_by_executor(
    workspace: &Workspace,
    id: &str,
    hiring: &Hiring,
    watcher: &dyn Watcher,
) -> Result<(Repaired, Usage)> {
    refuse_within_attempt()?;
    let snapshot = workspace.load()?;
    let node = snapshot.node(snapshot.repairable(id)?);
    let judges = hiring.ready_roster(&Post::of(&snapshot.topology, Some(node)))?;
    let judge =
        pick::by_trust(judges.iter(), |hand| &hand.executor, &Trust::of(&snapshot.topology), None)
            .unwrap_or(&judges[0]);

    let (_deadline, yard) = (hiring.start_the_clock(), new_yard()?);
    let shop = Shop::new(Some(workspace), snapshot.workdir()?, yard.path(), hiring, watcher);
    let commit = workspace.survey(&Survey::new(&shop.lab()?.site, yard.path())?)?;
    let shift = Shift::new(
        &shop,
        Some(&node.id),
        1,
        hiring.max_cost,
        new_log(&workspace.worker_log(&node.id)).ok(),
    );
    let court = Court::new(&shift, judge, &commit, yard.path().join("court"));
    let replacement = propose(court, workspace, &Dossier::new(workspace, &snapshot, node))
        .map_err(|unanswered| unanswered.into_error("repair", judge))?
        .map_err(|why| {
            Error::refused(why, format!("write one yourself, for `topo repair {id} --from FILE`"))
        })?;
    Ok((workspace.repair(id, &replacement, Some(judge.executor.name()))?, shift.spent()))
}
