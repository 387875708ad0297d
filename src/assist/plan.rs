//! From one sentence to a workspace whose gates have been tried.

use askama::Template;
use serde_json::json;

use super::start;
use crate::agent::{AgentSession, ExecutorOptions, ExecutorQuery, clip_prose, criteria_text};
use crate::checkout::BaseBuilder;
use crate::edit::{Batch, PlanWriter, ProposedPlan};
use crate::event::Stage;
use crate::gate::{self, GateSettings, PreflightResult, PreflightStatus};
use crate::judge::{AnswerSchema, Judge, PlanAnswer};
use crate::model::markdown::fenced;
use crate::model::{Usage, text};
use crate::workspace::{Context, Error, Result, Workspace};

/// How many plans the executor may offer, whatever is wrong with them.
pub const PLAN_TRIES: u32 = 4;

/// Is shown each workspace that is drawn, and says whether its gates may be run.
pub type ConfirmPlan<'a> = &'a dyn Fn(&Workspace) -> Result<bool>;

pub struct PlanResult {
    pub workspace: Workspace,
    /// Whether its gates were run. If they were, preflight holds.
    pub was_tried: bool,
    pub usage: Usage,
}

#[derive(Template)]
#[template(path = "prompts/plan.md")]
struct PlanPrompt<'a> {
    objective: &'a str,
    own_goal: Option<String>,
    own_criteria: String,
    budget: u32,
}

pub fn plan(
    context: &Context,
    objective: &str,
    mut writer: PlanWriter,
    executor_options: &ExecutorOptions,
    approval: ConfirmPlan,
) -> Result<PlanResult> {
    let effort = writer.choose_effort(executor_options.effort, objective);
    let planner = &executor_options.installed_candidates(&ExecutorQuery {
        effort: Some(effort),
        ..ExecutorQuery::plain(writer.settings())
    })?[0];
    let (temp_root, env) = start(context, None, &writer.workdir, executor_options)?;
    let context = &env.source.context;
    let commit = BaseBuilder::new(env.source.git()?, temp_root.path())?.commit(None)?;
    let session = AgentSession::new(&env, None, 1, executor_options.max_cost, None);
    let mut judge = Judge {
        tries: PLAN_TRIES,
        ..Judge::new(&session, planner, &commit, temp_root.path().join("court"))
    };
    let question = PlanPrompt {
        objective,
        own_goal: writer.own_goal.clone().map(clip_prose),
        own_criteria: criteria_text(writer.own_criteria.iter()),
        budget: writer.settings().goal_budget(),
    };
    let report_problems = |problems: &[String]| report_problems(context, problems);

    loop {
        let planned = judge.ask(
            (Stage::Plan, AnswerSchema::Plan),
            &question,
            |PlanAnswer { goal, criteria, verify, nodes, hyperedges }| {
                let batch = Batch::from_value(
                    json!({ "criteria": criteria, "nodes": nodes, "hyperedges": hyperedges }),
                );
                let planned = ProposedPlan {
                    goal,
                    verify,
                    batch: batch.map_err(|error| report_problems(&[error.to_string()]))?,
                };
                match writer.problems(&planned) {
                    problems if problems.is_empty() => Ok(planned),
                    problems => Err(report_problems(&problems)),
                }
            },
        );
        let workspace = writer
            .write(context, &planned.map_err(|no_answer| no_answer.into_error("plan", planner))?)?;
        if !approval(&workspace)? {
            return Ok(PlanResult { workspace, was_tried: false, usage: session.spent() });
        }

        match preflight(&workspace, &[])? {
            None => return Ok(PlanResult { workspace, was_tried: true, usage: session.spent() }),
            Some(failed) if judge.tries > 0 => judge.refuse(failed.report_problems(context)),
            Some(failed) => {
                return Err(Error::refused(
                    format!(
                        "the plan is written, and fails preflight: {}",
                        text::some_joined(failed.problems(), "; ")
                    ),
                    failed.findings.first().map(PreflightResult::fix).unwrap_or_default(),
                ));
            }
        }
    }
}

/// Tells the user what the executor is about to be told.
pub fn report_problems(context: &Context, problems: &[String]) -> String {
    let message = format!("the plan was rejected: {}", text::some_joined(problems, "; "));
    context.notice(message);
    problems.join("\n")
}

/// The gates that had the wrong colour.
pub struct PreflightFailures {
    pub findings: Vec<PreflightResult>,
}

pub fn preflight(workspace: &Workspace, ids: &[String]) -> Result<Option<PreflightFailures>> {
    let context = &workspace.context;
    context.emit(Stage::Preflight.event(None));
    let mut findings = gate::preflight(workspace, ids, GateSettings::default())?;
    for doubt in findings.iter().filter(|finding| finding.status == PreflightStatus::Warn) {
        let message = format!(
            "for now, the gate of {} is {}; if that lasts, {}",
            doubt.id,
            doubt.problem(),
            doubt.fix()
        );
        context.notice(message);
    }
    findings.retain(|finding| finding.status == PreflightStatus::Fail);
    Ok((!findings.is_empty()).then_some(PreflightFailures { findings }))
}

impl PreflightFailures {
    fn problems(&self) -> Vec<String> {
        let problem = |it: &PreflightResult| format!("the gate of {} is {}", it.id, it.problem());
        self.findings.iter().map(problem).collect()
    }

    pub fn report_problems(&self, context: &Context) -> String {
        let output = |it: &PreflightResult| format!("\n{} printed:\n{}", it.id, it.run.tail);
        report_problems(context, &self.problems())
            + &self.findings.iter().map(output).collect::<String>()
    }
}
