//! Asks a judge to plan a node before the work, and to score the plan of a high-risk node.

use askama::Template;

use super::ask::{Judge, NoAnswer};
use super::evidence::EvidenceSources;
use super::schemas::{AnswerSchema, MapAnswer, ScoreAnswer};
use crate::agent::{PromptInput, clip_prose, path_list};
use crate::model::Score;
use crate::model::markdown::fenced;
use crate::workspace::Result;

pub enum MapResult {
    Plan(String),
    FalsePremise(String),
}

#[derive(Template)]
#[template(path = "prompts/map.md")]
pub struct MapPrompt<'a> {
    pub task: &'a PromptInput,
}

#[derive(Template)]
#[template(path = "prompts/score.md")]
struct ScorePrompt<'a> {
    task: &'a PromptInput,
    plan: Option<&'a str>,
}

pub fn map(mut judge: Judge, task: &PromptInput) -> Result<MapResult, NoAnswer> {
    let git = judge.session.env.source.git()?;
    let sources = EvidenceSources { git, commits: vec![judge.commit.into()], texts: task.texts() };
    judge.ask(AnswerSchema::Map, &MapPrompt { task }, |mut map: MapAnswer| {
        match map.premise_holds {
            true if map.plan.trim().is_empty() => {
                Err("the premise holds, and there is no plan".into())
            }
            true => Ok(MapResult::Plan(clip_prose(map.plan))),
            false if map.reason.trim().is_empty() => Err("a false premise needs its reason".into()),
            // Evidence is optional, as something missing cannot be quoted. Any given must be real.
            false => sources
                .remove_invented(&mut map.evidence)
                .map_or(Ok(MapResult::FalsePremise(map.reason)), Err),
        }
    })
}

/// Scores a node. `plan` is paired with its author's name, as the score changes their trust.
pub fn score(
    mut judge: Judge,
    task: &PromptInput,
    plan: Option<(&str, &str)>,
) -> Result<Score, NoAnswer> {
    let (plan, author) = plan.unzip();
    judge.ask(AnswerSchema::Score, &ScorePrompt { task, plan }, |rated: ScoreAnswer| {
        Ok(Score::new(rated.cooperation, rated.defection, &rated.reason, author))
    })
}
