//! From one sentence to a workspace whose gates have been tried.

use askama::Template;
use serde_json::json;

use super::shapes::Plan;
use super::{Court, Shape};
use crate::model::markdown::fenced;
use crate::model::{Usage, text};
use crate::run::crew::Post;
use crate::run::dossier::{criteria, prose};
use crate::run::shop::{Shift, Shop};
use crate::run::{Event, Hiring, Stage, Watcher};
use crate::workspace::{
    Batch, Drawing, Error, Finding, Judgement, Planned, Result, Running, Survey, Unobserved,
    Workspace, new_yard,
};

/// How many plans the executor may offer, whatever is wrong with them.
pub(super) const TRIES: u32 = 4;

/// Is shown each workspace that is drawn, and says whether its gates may be run.
pub type Approval<'a> = &'a dyn Fn(&Workspace) -> Result<bool>;

pub struct Planning {
    pub workspace: Workspace,
    /// Whether its gates were run. If they were, preflight holds.
    pub was_tried: bool,
    pub usage: Usage,
}

#[derive(Template)]
#[template(path = "prompts/plan.md")]
struct ToPlan<'a> {
    objective: &'a str,
    own_goal: Option<String>,
    own_criteria: String,
    budget: u32,
}

pub fn plan(
    objective: &str,
    mut drawing: Drawing,
    hiring: &Hiring,
    watcher: &dyn Watcher,
    approval: Approval,
) -> Result<Planning> {
    let effort = drawing.choose_effort(hiring.effort, objective);
    let planner =
        &hiring.ready_roster(&Post { effort: Some(effort), ..Post::plain(drawing.settings()) })?[0];
    let (_deadline, yard) = (hiring.start_the_clock(), new_yard()?);
    let shop = Shop::new(None, &drawing.workdir, yard.path(), hiring, watcher);
    let commit = Survey::new(&shop.lab()?.site, yard.path())?.commit(None)?;
    let shift = Shift::new(&shop, None, 1, hiring.max_cost, None);
    let mut court =
        Court { tries: TRIES, ..Court::new(&shift, planner, &commit, yard.path().join("court")) };
    let question = ToPlan {
        objective,
        own_goal: drawing.own_goal.clone().map(prose),
        own_criteria: criteria(drawing.own_criteria.iter()),
        budget: drawing.settings().goal_budget(),
    };
    let hand_back = |problems: &[String]| hand_back(watcher, problems);

    loop {
        let planned = court.ask(
            (Stage::Plan, Shape::Plan),
            &question,
            |Plan { goal, criteria, verify, nodes, hyperedges }| {
                let batch = Batch::from_value(
                    json!({ "criteria": criteria, "nodes": nodes, "hyperedges": hyperedges }),
                );
                let planned = Planned {
                    goal,
                    verify,
                    batch: batch.map_err(|error| hand_back(&[error.to_string()]))?,
                };
                match drawing.problems(&planned) {
                    problems if problems.is_empty() => Ok(planned),
                    problems => Err(hand_back(&problems)),
                }
            },
        );
        let workspace =
            drawing.draw(&planned.map_err(|unanswered| unanswered.into_error("plan", planner))?)?;
        if !approval(&workspace)? {
            return Ok(Planning { workspace, was_tried: false, usage: shift.spent() });
        }

        match preflight(&workspace, &[], watcher)? {
            None => return Ok(Planning { workspace, was_tried: true, usage: shift.spent() }),
            Some(failed) if court.tries > 0 => court.refuse(failed.hand_back(watcher)),
            Some(failed) => {
                return Err(Error::refused(
                    format!(
                        "the plan is written, and fails preflight: {}",
                        text::some_joined(failed.problems(), "; ")
                    ),
                    failed.findings.first().map(Finding::fix).unwrap_or_default(),
                ));
            }
        }
    }
}

/// Tells the user what the executor is about to be told.
pub(super) fn hand_back(watcher: &dyn Watcher, problems: &[String]) -> String {
    let message = format!("the plan will not do: {}", text::some_joined(problems, "; "));
    watcher.see(&Event::Notice { message: &message });
    problems.join("\n")
}

/// The gates that had the wrong colour.
pub(super) struct Failed {
    pub findings: Vec<Finding>,
}

pub(super) fn preflight(
    workspace: &Workspace,
    ids: &[String],
    watcher: &dyn Watcher,
) -> Result<Option<Failed>> {
    watcher.see(&Stage::Preflight.event(None));
    let running = &mut Running { jobs: None, timeout: None, observer: &mut Unobserved };
    let mut findings = workspace.preflight(ids, running)?;
    for doubt in findings.iter().filter(|finding| finding.judgement == Judgement::Warn) {
        let message = format!(
            "for now, the gate of {} is {}; if that lasts, {}",
            doubt.id,
            doubt.problem(),
            doubt.fix()
        );
        watcher.see(&Event::Notice { message: &message });
    }
    findings.retain(|finding| finding.judgement == Judgement::Fail);
    Ok((!findings.is_empty()).then_some(Failed { findings }))
}

impl Failed {
    fn problems(&self) -> Vec<String> {
        let problem = |it: &Finding| format!("the gate of {} is {}", it.id, it.problem());
        self.findings.iter().map(problem).collect()
    }

    pub fn hand_back(&self, watcher: &dyn Watcher) -> String {
        let output = |it: &Finding| format!("\n{} printed:\n{}", it.id, it.run.tail);
        hand_back(watcher, &self.problems()) + &self.findings.iter().map(output).collect::<String>()
    }
}
