//! Before any work: a plan for it, and for a high-risk node a rating of the plan.

use askama::Template;

use super::evidence::Sources;
use super::shapes::{Map, Rated};
use super::{Court, Shape, Unanswered};
use crate::model::Score;
use crate::model::markdown::fenced;
use crate::run::Stage;
use crate::run::dossier::{Dossier, paths, prose};

pub enum Mapped {
    Plan(String),
    FalsePremise(String),
}

#[derive(Template)]
#[template(path = "prompts/map.md")]
pub struct ToMap<'a> {
    pub task: &'a Dossier,
}

#[derive(Template)]
#[template(path = "prompts/score.md")]
struct ToScore<'a> {
    task: &'a Dossier,
    plan: Option<&'a str>,
}

pub fn map(mut court: Court, task: &Dossier) -> Result<Mapped, Unanswered> {
    let sources = Sources {
        site: &court.shift.shop.lab()?.site,
        commits: vec![court.commit.into()],
        texts: task.texts(),
    };
    court.ask((Stage::Map, Shape::Map), &ToMap { task }, |mut map: Map| match map.premise_holds {
        true if map.plan.trim().is_empty() => Err("the premise holds, and there is no plan".into()),
        true => Ok(Mapped::Plan(prose(map.plan))),
        false if map.reason.trim().is_empty() => Err("a false premise needs its reason".into()),
        // That something is missing cannot be quoted, so no evidence is demanded. What is given must be real.
        false => sources.sift(&mut map.evidence).map_or(Ok(Mapped::FalsePremise(map.reason)), Err),
    })
}

/// `plan` comes with the name of its author, whose trust the score moves.
pub fn score(
    mut court: Court,
    task: &Dossier,
    plan: Option<(&str, &str)>,
) -> Result<Score, Unanswered> {
    let (plan, author) = plan.unzip();
    court.ask((Stage::Score, Shape::Score), &ToScore { task, plan }, |rated: Rated| {
        Ok(Score::new(rated.cooperation, rated.defection, &rated.reason, author))
    })
}
