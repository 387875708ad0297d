//! Reviewers, who can send work back and can never pass it.

use std::path::Path;

use askama::Template;

use super::ask::each_at_once;
use super::evidence::Sources;
use super::{Court, Shape, Unanswered};
use crate::model::markdown::fenced;
use crate::model::{FollowUp, Persona, text};
use crate::run::bench::Bench;
use crate::run::dossier::{Dossier, paths};
use crate::run::executor::Answer;
use crate::run::place::Place;
use crate::run::shop::Shift;
use crate::run::{Hand, Rigour, Stage};
use crate::system::git::Edit;
use crate::system::process::{self, Ending};
use crate::workspace::{Error, Signed, last_lines};

const MOST_DIFF_BYTES: u64 = 120_000;
const SKEPTICS: [&str; 3] = ["correctness", "gaming", "regressions"];
const LAYERS: [&str; 2] = ["balanced", "brutalist"];

/// A change, and what it is supposed to be.
pub struct Case<'a> {
    pub subject: Subject<'a>,
    /// The tree that `diff` was made to.
    pub before: &'a str,
    pub diff: &'a [Edit],
    /// For a clean re-run: `th:setup`, and the gate with its limit.
    pub setup: Option<&'a str>,
    pub gate: Option<(&'a str, std::time::Duration)>,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Task(&'a Dossier),
    /// The goal, and a line for each node.
    Whole(&'a str, &'a str),
}

#[derive(Default)]
pub struct Hearing {
    pub reviews: Vec<Signed>,
    /// Why a reviewer gave no verdict. Unless another has refuted the work, it is still unreviewed.
    pub failure: Option<Answer>,
}

#[derive(Template)]
#[template(path = "prompts/review.md")]
pub struct ToReview<'a> {
    pub lens: &'a str,
    pub task: Option<&'a Dossier>,
    pub goal: &'a str,
    pub nodes: &'a str,
    pub earlier: &'a str,
    pub diff: &'a str,
}

impl Hearing {
    pub fn critical(&self) -> Option<&Signed> {
        self.reviews.iter().find(|signed| signed.is_critical())
    }

    /// The review that sends the work back, if one does.
    pub fn refutation(&self) -> Option<&Signed> {
        Signed::refutation(&self.reviews)
    }

    pub fn follow_ups(&self) -> Vec<FollowUp> {
        Signed::follow_ups(&self.reviews)
    }

    /// What the reviewers said, for the next to read.
    pub fn digest(&self, is_wanted: impl Fn(&Signed) -> bool) -> String {
        let one = |Signed { review, lens, .. }: &Signed| {
            let quotes = review.evidence.iter().map(|evidence| {
                format!(
                    "  {}: {} ({})",
                    evidence.file_line, evidence.quote, evidence.what_it_proves
                )
            });
            let lines = [format!("{lens}: {}: {}", review.verdict, review.reasoning)]
                .into_iter()
                .chain(quotes.take(4));
            text::join(lines.map(|line| text::clip(&text::one_line(&line), 1_000)), "\n")
        };
        text::join(self.reviews.iter().filter(|signed| is_wanted(signed)).map(one), "\n")
    }
}

/// `corner` is a path in the yard, beside which each reviewer gets a copy of the work.
pub fn hear(shift: &Shift, judge: &Hand, rigour: Rigour, case: &Case, corner: &Path) -> Hearing {
    let mut hearing = Hearing::default();
    if let Err(unanswered) = sit(shift, judge, rigour, case, corner, &mut hearing) {
        hearing.failure = Some(unanswered.into());
    }
    hearing
}

fn sit(
    shift: &Shift,
    judge: &Hand,
    rigour: Rigour,
    case: &Case,
    corner: &Path,
    hearing: &mut Hearing,
) -> Result<(), Unanswered> {
    let (site, room) = (&shift.shop.lab()?.site, corner.with_extension("court"));
    std::fs::create_dir_all(&room).map_err(|error| Error::unwritable(&room, &error))?;
    let commit = site.repository.commit_diff(case.before, case.diff, &room).map_err(Error::from)?;
    let mut diff = site.repository.show(&commit, MOST_DIFF_BYTES, &room).map_err(Error::from)?;
    if diff.len() as u64 >= MOST_DIFF_BYTES {
        diff += "\n[It is cut off here. Read the rest in the files.]";
    }
    let (task, goal, nodes, texts) = match case.subject {
        Subject::Task(task) => (Some(task), "", "", task.texts()),
        Subject::Whole(goal, nodes) => (None, goal, nodes, vec![("GOAL.md", goal)]),
    };
    let sources = Sources { site, commits: vec![commit.clone(), case.before.to_owned()], texts };
    let review = |nth: usize, lens: &'static str, ways: usize, earlier: &str| {
        let mut court =
            Court { ways, ..Court::new(shift, judge, &commit, room.join(format!("r{nth}"))) };
        let question = ToReview { lens, task, goal, nodes, earlier, diff: &diff };
        court.ask((Stage::Review, Shape::Review), &question, |review| {
            check(Signed { review, lens, agent: judge.executor.name().into() }, &sources)
        })
    };

    let lenses = lenses(rigour);
    let verdicts = each_at_once(&lenses, |nth, lens| review(nth, lens, lenses.len(), ""));
    let mut failure = None;
    for verdict in verdicts {
        match verdict {
            Ok(signed) => hearing.reviews.push(signed),
            Err(unanswered) => failure = failure.or(Some(unanswered)),
        }
    }
    failure.map_or(Ok(()), Err)?;

    if rigour.persona == Persona::Layered && hearing.refutation().is_none() {
        let rerun = run_clean(shift, judge, case, &commit, &room)?;
        let earlier = format!("{}\n{rerun}", hearing.digest(|_| true));
        hearing.reviews.push(review(0, "grader", 1, &earlier)?);
    }
    Ok(())
}

/// Those of the reviewers who read side by side.
pub fn lenses(rigour: Rigour) -> Vec<&'static str> {
    match rigour.persona {
        Persona::Skeptic => SKEPTICS.into_iter().cycle().take(rigour.reviewers as usize).collect(),
        Persona::Layered => {
            LAYERS.into_iter().cycle().take(LAYERS.len().max(rigour.reviewers as usize)).collect()
        }
        persona => vec![persona.as_str(); rigour.reviewers as usize],
    }
}

/// What blocks work needs real evidence, and what lets it through may rest on nothing invented.
pub fn check(mut signed: Signed, sources: &Sources) -> Result<Signed, String> {
    let invented = sources.sift(&mut signed.review.evidence);
    let blocks = signed.blocks();
    match invented {
        _ if blocks && !signed.review.evidence.is_empty() => Ok(signed),
        Some(invented) => Err(invented),
        None if blocks => {
            Err("that verdict needs evidence: at least one exact quote, with its file".into())
        }
        None => Ok(signed),
    }
}

/// Runs the gate where no cache or stray file of the worker's can help it. A new checkout may lack
/// something that is no fault of the work, so the result is for the grader to weigh.
fn run_clean(
    shift: &Shift,
    judge: &Hand,
    case: &Case,
    commit: &str,
    room: &Path,
) -> Result<String, Unanswered> {
    let Some((gate, limit)) = case.gate else {
        return Ok("There is no gate of the whole to run again.".into());
    };
    let place = Place::on(shift.shop, &mut Bench::new(room.join("clean")), commit)?;
    case.setup
        .map(|setup| place.set_up(shift, judge, setup))
        .transpose()
        .map_err(Unanswered::Stopped)?;
    let finished = process::shell(gate, &place.folder, limit, None)
        .map_err(|error| Error::unreadable(&place.folder, &error))?;
    let colour = match finished.ending {
        Ending::Interrupted => return Err(Unanswered::Stopped(Answer::Interrupted)),
        Ending::Exited(0) => "green",
        _ => "red",
    };
    Ok(format!(
        "In a clean checkout, the gate is {colour}.\n{}",
        last_lines(&finished.tail, &place.folder)
    ))
}
