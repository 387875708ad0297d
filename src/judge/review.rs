//! Reviewers, who can send work back and can never pass it.

use std::path::Path;

use askama::Template;

use super::ask::{Judge, NoAnswer, each_at_once};
use super::evidence::EvidenceSources;
use super::schemas::AnswerSchema;
use crate::agent::{AgentSession, ExecutorConfig, PromptInput, Stages, TurnEnd, path_list};
use crate::checkout::{CheckoutSlot, TurnDir};
use crate::edit::CheckedReview;
use crate::event::Stage;
use crate::model::markdown::fenced;
use crate::model::{FollowUp, Persona, ReviewVerdict, text};
use crate::system::git::Edit;
use crate::system::process::{ProcessEnd, ProcessSpec};
use crate::workspace::{Error, IoContext, Result, last_lines};

const MAX_DIFF_BYTES: u64 = 120_000;
const SKEPTICS: [&str; 3] = ["correctness", "gaming", "regressions"];
const LAYERS: [&str; 2] = ["balanced", "brutalist"];

/// A change, and what it is supposed to be.
pub struct ReviewInput<'a> {
    pub subject: ReviewSubject<'a>,
    /// The tree that `diff` was made to.
    pub before: &'a str,
    pub diff: &'a [Edit],
    /// For a clean re-run: `th:setup`, and the gate with its limit.
    pub setup: Option<&'a str>,
    pub gate: Option<(&'a str, std::time::Duration)>,
}

#[derive(Clone, Copy)]
pub enum ReviewSubject<'a> {
    Task(&'a PromptInput),
    /// The goal, and a line for each node.
    Whole(&'a str, &'a str),
}

#[derive(Default)]
pub struct ReviewResults {
    pub reviews: Vec<CheckedReview>,
    /// Why a reviewer gave no verdict. Unless another has refuted the work, it is still unreviewed.
    pub failure: Option<TurnEnd>,
}

/// Why reviewers have blocked some work.
#[derive(Clone)]
pub struct Refutation {
    pub objection: String,
    /// The reasoning and the evidence of the reviews that object.
    pub quotes: String,
    /// The reasoning of a critical security review, if there is one.
    pub critical: Option<String>,
}

#[derive(Template)]
#[template(path = "prompts/review.md")]
pub struct ReviewPrompt<'a> {
    pub lens: &'a str,
    pub task: Option<&'a PromptInput>,
    pub goal: &'a str,
    pub nodes: &'a str,
    pub earlier: &'a str,
    pub diff: &'a str,
}

impl ReviewResults {
    /// The review that sends the work back, if one does.
    pub fn refutation(&self) -> Option<&CheckedReview> {
        CheckedReview::refutation(&self.reviews)
    }

    /// What a blocked attempt's failure records, if any review blocks it.
    pub fn as_refutation(&self) -> Option<Refutation> {
        let objector = self.refutation()?;
        let objects = |other: &CheckedReview| {
            other.review.verdict == ReviewVerdict::Refuted || other.lens == objector.lens
        };
        Some(Refutation {
            objection: objector.objection(),
            quotes: self.digest(objects),
            critical: objector.is_critical().then(|| objector.review.reasoning.clone()),
        })
    }

    pub fn follow_ups(&self) -> Vec<FollowUp> {
        CheckedReview::follow_ups(&self.reviews)
    }

    /// What the reviewers said, for the next to read.
    pub fn digest(&self, is_wanted: impl Fn(&CheckedReview) -> bool) -> String {
        let one = |CheckedReview { review, lens, .. }: &CheckedReview| {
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
        text::join(self.reviews.iter().filter(|checked| is_wanted(checked)).map(one), "\n")
    }
}

/// `scratch_dir` is a path in the yard, beside which each reviewer gets a copy of the work.
pub fn review(
    session: &AgentSession,
    judge_config: &ExecutorConfig,
    stages: Stages,
    case: &ReviewInput,
    scratch_dir: &Path,
) -> ReviewResults {
    let mut review_results = ReviewResults::default();
    if let Err(no_answer) =
        run_reviews(session, judge_config, stages, case, scratch_dir, &mut review_results)
    {
        review_results.failure = Some(no_answer.into());
    }
    review_results
}

fn run_reviews(
    session: &AgentSession,
    judge_config: &ExecutorConfig,
    stages: Stages,
    case: &ReviewInput,
    scratch_dir: &Path,
    review_results: &mut ReviewResults,
) -> Result<(), NoAnswer> {
    let (git, room) = (session.env.source.git()?, scratch_dir.with_extension("court"));
    std::fs::create_dir_all(&room).writing(&room)?;
    let commit = git.repository.commit_diff(case.before, case.diff, &room).map_err(Error::from)?;
    let mut diff = git.repository.show(&commit, MAX_DIFF_BYTES, &room).map_err(Error::from)?;
    if diff.len() as u64 >= MAX_DIFF_BYTES {
        diff += "\n[It is cut off here. Read the rest in the files.]";
    }
    let (task, goal, nodes, texts) = match case.subject {
        ReviewSubject::Task(task) => (Some(task), "", "", task.texts()),
        ReviewSubject::Whole(goal, nodes) => (None, goal, nodes, vec![("GOAL.md", goal)]),
    };
    let sources =
        EvidenceSources { git, commits: vec![commit.clone(), case.before.to_owned()], texts };
    let review = |nth: usize, lens: &'static str, ways: usize, earlier: &str| {
        let mut judge = Judge {
            ways,
            ..Judge::new(session, judge_config, &commit, room.join(format!("r{nth}")))
        };
        let question = ReviewPrompt { lens, task, goal, nodes, earlier, diff: &diff };
        judge.ask((Stage::Review, AnswerSchema::Review), &question, |review| {
            check(
                CheckedReview { review, lens, agent: judge_config.executor.name().into() },
                &sources,
            )
        })
    };

    let lenses = lenses(stages);
    let verdicts = each_at_once(&lenses, |nth, lens| review(nth, lens, lenses.len(), ""));
    let mut failure = None;
    for verdict in verdicts {
        match verdict {
            Ok(checked) => review_results.reviews.push(checked),
            Err(no_answer) => failure = failure.or(Some(no_answer)),
        }
    }
    failure.map_or(Ok(()), Err)?;

    if stages.persona == Persona::Layered && review_results.refutation().is_none() {
        let rerun = run_clean(session, judge_config, case, &commit, &room)?;
        let earlier = format!("{}\n{rerun}", review_results.digest(|_| true));
        review_results.reviews.push(review(0, "grader", 1, &earlier)?);
    }
    Ok(())
}

/// Those of the reviewers who read side by side.
pub fn lenses(stages: Stages) -> Vec<&'static str> {
    match stages.persona {
        Persona::Skeptic => SKEPTICS.into_iter().cycle().take(stages.reviewers as usize).collect(),
        Persona::Layered => {
            LAYERS.into_iter().cycle().take(LAYERS.len().max(stages.reviewers as usize)).collect()
        }
        persona => vec![persona.as_str(); stages.reviewers as usize],
    }
}

/// What blocks work needs real evidence, and what lets it through may rest on nothing invented.
pub fn check(
    mut checked: CheckedReview,
    sources: &EvidenceSources,
) -> Result<CheckedReview, String> {
    let invented = sources.remove_invented(&mut checked.review.evidence);
    let blocks = checked.blocks();
    match invented {
        _ if blocks && !checked.review.evidence.is_empty() => Ok(checked),
        Some(invented) => Err(invented),
        None if blocks => {
            Err("that verdict needs evidence: at least one exact quote, with its file".into())
        }
        None => Ok(checked),
    }
}

/// Runs the gate where no cache or stray file of the worker's can help it. A new checkout may lack
/// something that is no fault of the work, so the result is for the grader to weigh.
fn run_clean(
    session: &AgentSession,
    judge_config: &ExecutorConfig,
    case: &ReviewInput,
    commit: &str,
    room: &Path,
) -> Result<String, NoAnswer> {
    let Some((gate, limit)) = case.gate else {
        return Ok("There is no whole gate to run again.".into());
    };
    let dir = TurnDir::in_checkout(
        &session.env.source,
        &mut CheckoutSlot::new(room.join("clean")),
        commit,
    )?;
    let set_up = |script| session.setup(script, judge_config).run(&session.env.source, &dir);
    case.setup.map(set_up).transpose().map_err(|error| NoAnswer::Stopped(error.into()))?;
    let finished = session
        .context()
        .launcher
        .run(ProcessSpec::script(gate, &dir.folder, limit))
        .reading(&dir.folder)?;
    let colour = match finished.ending {
        ProcessEnd::Interrupted => return Err(NoAnswer::Stopped(TurnEnd::Interrupted)),
        ProcessEnd::Exited(0) => "green",
        _ => "red",
    };
    Ok(format!(
        "In a clean checkout, the gate is {colour}.\n{}",
        last_lines(&finished.tail, &dir.folder)
    ))
}
