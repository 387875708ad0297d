//! `topo repair` with an executor.

use super::start;
use crate::agent::{self, AgentSession, ExecutorOptions, ExecutorQuery, PromptInput};
use crate::checkout::{self, BaseBuilder};
use crate::edit::{self, RepairResult};
use crate::judge::{Judge, propose};
use crate::model::Usage;
use crate::policy::trust::Trust;
use crate::workspace::{Error, Result, Workspace, new_log, refuse_within_attempt};

/// `topo repair` with no file.
pub fn repair_by_executor(
    workspace: &Workspace,
    id: &str,
    executor_options: &ExecutorOptions,
) -> Result<(RepairResult, Usage)> {
    refuse_within_attempt()?;
    let snapshot = workspace.load()?;
    let node = snapshot.node(edit::repairable(&snapshot, id)?);
    let judges = executor_options
        .installed_candidates(&ExecutorQuery::of(&snapshot.topology, Some(node)))?;
    let judge_config = agent::by_trust(
        judges.iter(),
        |config| &config.executor,
        &Trust::of(&snapshot.topology),
        None,
    )
    .unwrap_or(&judges[0]);

    let (temp_root, env) =
        start(&workspace.context, Some(workspace), snapshot.workdir()?, executor_options)?;
    let workspace = &workspace.with_context(env.source.context.clone());
    let commit =
        checkout::commit_base(workspace, &BaseBuilder::new(env.source.git()?, temp_root.path())?)?;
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
    Ok((
        edit::repair(workspace, id, &replacement, Some(judge_config.executor.name()))?,
        session.spent(),
    ))
}
