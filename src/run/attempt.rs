//! One errand for one node, on a thread of its own: map, do and review; or score; or repair.

use std::sync::Arc;
use std::time::Instant;

use askama::Template;

use super::bench::Bench;
use super::dossier::{Dossier, manner, paths};
use super::executor::{Answer, Executor, GIVE_UP, Reply};
use super::judgement::advice::{self, Advice};
use super::judgement::map::{self, Mapped};
use super::judgement::review::{self, Case, Hearing, Subject};
use super::judgement::{Court, repair};
use super::place::Place;
use super::shop::{Shift, Shop, Task};
use super::{Hand, Rigour, Stage};
use crate::model::markdown::fenced;
use crate::model::{Dollars, FaultKind, Node, Score, Setting, Topology};
use crate::policy::capability::Capability;
use crate::proof;
use crate::system::git::Diff;
use crate::workspace::{Error, Replacement, Result, Survey, Workspace, new_log};

/// Who does an errand, and who judges it.
#[derive(Clone)]
pub struct Assignment {
    pub doer: Hand,
    pub judge: Hand,
    pub rigour: Rigour,
    pub capabilities: Vec<(String, Capability)>,
}

pub struct Attempt {
    pub errand: Errand,
    pub task: Dossier,
    /// The whole graph, as it was then.
    pub graph: Arc<Topology>,
    pub assignment: Assignment,
    pub share: Option<Dollars>,
    /// The commit to start from. Work in place has none.
    pub base: Option<String>,
}

pub enum Errand {
    Work(Work),
    Score,
    Repair,
}

pub struct Work {
    /// What the gate has just shown.
    pub gate_is_green: bool,
    pub gate_says: String,
    /// Why the last attempt would not merge, if that is what became of it.
    pub conflict: Option<String>,
    /// The plan that was scored, which is therefore the one to follow.
    pub plan: Option<String>,
    /// What was gathered for an earlier attempt, and is not paid for again.
    pub advice: Option<Advice>,
    /// See [`Work::InPlace`](crate::workspace::Work::InPlace).
    pub fingerprint: Option<String>,
}

/// What an errand has come to, beside its last reply.
pub struct Yield {
    /// Empty for work in place. An error means that the worker left its folder unreadable.
    pub diff: Result<Diff>,
    /// The worker has had its turn.
    pub has_worked: bool,
    /// It changed its copy of the graph, which comes to nothing.
    pub edited_the_graph: bool,
    pub plan: Option<String>,
    pub advice: Option<Advice>,
    pub hearing: Hearing,
    pub decision: Option<Decision>,
    /// Who was last asked, and so whose fault any fault is.
    pub last_asked: Executor,
}

/// The end of an errand that comes to no work.
pub enum Decision {
    FalsePremise(String),
    Score(Score),
    Repair(Result<Replacement, String>),
}

pub struct Finished {
    pub attempt: Attempt,
    pub bench: Bench,
    pub began: Instant,
    /// The worker's, with the usage of every stage. A judge that stops the errand replaces its answer.
    pub reply: Reply,
    pub yielded: Yield,
}

#[derive(Template)]
#[template(path = "prompts/do.md")]
pub struct ToDo<'a> {
    pub task: &'a Dossier,
    pub work: &'a Work,
    pub plan: Option<&'a str>,
    pub advice: &'a Advice,
    pub manner: String,
    pub is_agent: bool,
}

/// An errand that is under way.
struct Going<'a> {
    attempt: &'a Attempt,
    workspace: &'a Workspace,
    shift: &'a Shift<'a>,
    bench: &'a mut Bench,
    reply: Reply,
    yielded: Yield,
}

impl Attempt {
    pub fn node(&self) -> &Node {
        &self.task.node
    }

    pub fn number(&self) -> u32 {
        self.task.budget.spent.saturating_add(1)
    }

    /// Whoever has the main part in it.
    pub fn hand(&self) -> &Hand {
        match self.errand {
            Errand::Work(_) => &self.assignment.doer,
            Errand::Score | Errand::Repair => &self.assignment.judge,
        }
    }

    pub fn run(self, workspace: &Workspace, shop: &Shop, mut bench: Bench) -> Finished {
        let (began, id) = (Instant::now(), &self.node().id);
        let shift = Shift::new(
            shop,
            Some(id),
            self.number(),
            self.share,
            new_log(&workspace.worker_log(id)).ok(),
        );
        let yielded = Yield {
            diff: Ok(Diff::new()),
            has_worked: false,
            edited_the_graph: false,
            plan: None,
            advice: None,
            hearing: Hearing::default(),
            decision: None,
            last_asked: self.hand().executor.clone(),
        };
        let mut going = Going {
            attempt: &self,
            workspace,
            shift: &shift,
            bench: &mut bench,
            reply: Reply::new(Answer::Claim),
            yielded,
        };
        if let Err(answer) = going.go() {
            going.reply.answer = answer;
        }
        let Going { mut reply, yielded, .. } = going;
        let (spent, seconds) = (shift.spent(), began.elapsed().as_secs_f64().round() as u64);
        (reply.usage.tokens, reply.usage.cost, reply.usage.seconds) =
            (spent.tokens, spent.cost, Some(seconds));
        shift.announce(Stage::Queued, self.hand());
        drop(shift);
        Finished { attempt: self, bench, began, reply, yielded }
    }
}

impl Going<'_> {
    fn go(&mut self) -> Result<(), Answer> {
        let Attempt { errand, task, assignment, .. } = self.attempt;
        let Assignment { judge, rigour, capabilities, .. } = assignment;
        // Judges work in a copy even where the worker does not, so they need the tree as a commit.
        let needs_copy = self.attempt.base.is_none()
            && (rigour.is_judged()
                || capabilities.iter().any(|(_, capability)| capability.command.is_some())
                || !matches!(errand, Errand::Work(_)));
        let scratch = self.bench.corner.with_extension("survey");
        let survey =
            needs_copy.then(|| Survey::new(&self.shift.shop.lab()?.site, &scratch)).transpose()?;
        let copied = survey.as_ref().map(|survey| survey.commit(None)).transpose()?;
        let base = self.attempt.base.as_deref().or(copied.as_deref()).unwrap_or_default();
        let court = Court::new(
            self.shift,
            judge,
            base,
            self.bench.corner.with_extension("judge").join("one"),
        );

        let mut plan = match errand {
            Errand::Work(work) => work.plan.clone(),
            _ => None,
        };
        self.yielded.last_asked = judge.executor.clone();
        if rigour.map && plan.is_none() && !matches!(errand, Errand::Repair) {
            match map::map(court.clone(), task)? {
                Mapped::Plan(mapped) => {
                    (plan, self.yielded.plan) = (Some(mapped.clone()), Some(mapped))
                }
                Mapped::FalsePremise(reason) => {
                    self.yielded.decision = Some(Decision::FalsePremise(reason));
                    return Ok(());
                }
            }
        }
        self.yielded.decision = Some(match errand {
            Errand::Score => Decision::Score(map::score(
                court,
                task,
                plan.as_deref().map(|plan| (plan, judge.executor.name())),
            )?),
            Errand::Repair => Decision::Repair(repair::propose(court, self.workspace, task)?),
            Errand::Work(work) => {
                let advice = work.advice.clone().map_or_else(
                    || advice::gather(&court, task, capabilities, rigour.panels),
                    Ok,
                )?;
                self.yielded.advice = Some(advice.clone());
                let first = survey.as_ref().map(|survey| {
                    self.workspace.baseline(task.node.id.as_str(), base, &survey.site)
                });
                let before = self.work(work, plan.as_deref(), &advice)?.or(first.transpose()?);
                return self.review(before.as_deref().unwrap_or(base), survey.as_ref());
            }
        });
        Ok(())
    }

    /// The worker's turn. In a worktree, returns the tree that it began with.
    fn work(
        &mut self,
        work: &Work,
        plan: Option<&str>,
        advice: &Advice,
    ) -> Result<Option<String>, Answer> {
        let (
            Attempt {
                task, graph, base, assignment: Assignment { doer, capabilities, .. }, ..
            },
            shift,
        ) = (self.attempt, self.shift);
        self.yielded.last_asked = doer.executor.clone();
        let (place, before) = match base {
            Some(base) => {
                shift.announce(Stage::Setup, doer);
                let (place, tree) = Place::for_work(
                    shift,
                    doer,
                    self.bench,
                    &task.node,
                    base,
                    graph.settings.get(Setting::Setup),
                )?;
                (place, Some(tree))
            }
            None => (Place::in_the_workdir(shift.shop, &self.bench.corner)?, None),
        };
        let prompt = ToDo {
            task,
            work,
            plan,
            advice,
            manner: manner(doer.effort, capabilities),
            is_agent: doer.executor.is_agent(),
        }
        .render()
        .map_err(Error::from)?
            + "\n";
        let commands = [
            format!("topo verify {}", task.node.id),
            task.node.command().unwrap_or_default().to_owned(),
        ];
        let graph_file = || place.graph.as_ref().and_then(|graph| proof::describe_file(graph).ok());
        let as_given = graph_file();

        shift.announce(Stage::Do, doer);
        self.reply = shift.turn(
            doer,
            &Task {
                stage: Stage::Do,
                place: &place,
                prompt: &prompt,
                commands: &commands,
                schema: None,
                ways: 1,
            },
        );
        self.yielded.edited_the_graph = graph_file() != as_given;
        self.yielded.has_worked = match &self.reply.answer {
            Answer::Fault(fault) if !doer.executor.is_agent() => {
                fault.kind != FaultKind::CannotStart
            }
            Answer::Fault(_) => self.reply.usage.tokens.is_none_or(|tokens| tokens.output > 0),
            _ => true,
        };
        if let Some((before, worktree)) = before.as_ref().zip(self.bench.worktree.as_ref()) {
            let site = &shift.shop.lab()?.site;
            self.yielded.diff = site.work_since(&worktree.index, before, &task.node);
            if !self.yielded.has_worked {
                let work = self
                    .yielded
                    .diff
                    .as_ref()
                    .ok()
                    .and_then(|diff| self.workspace.work_in(site, diff.clone()).ok());
                self.yielded.has_worked = work.is_none_or(|work| !work.is_empty());
            }
            if self.yielded.diff.is_err() && !site.repository.has(before) {
                return Err(Answer::fault(
                    FaultKind::Crash,
                    "git has pruned the snapshot that it began from",
                ));
            }
        }
        Ok(before)
    }

    /// `survey` is of the workdir, if the work was done there.
    fn review(&mut self, before: &str, survey: Option<&Survey>) -> Result<(), Answer> {
        let Attempt { task, graph, assignment: Assignment { judge, rigour, .. }, .. } =
            self.attempt;
        let (true, Answer::Claim, Ok(diff)) =
            (rigour.reviewers > 0, &self.reply.answer, &self.yielded.diff)
        else {
            return Ok(());
        };
        let diff = survey.map_or_else(|| Ok(diff.clone()), |survey| survey.since(before))?;
        let diff = self.workspace.work_in(&self.shift.shop.lab()?.site, diff)?;
        // An empty diff has nothing to review. But in place, an earlier attempt's work may still be there.
        if diff.is_empty() && survey.is_none() {
            return Ok(());
        }
        let gate = task.node.command().map(|gate| (gate, graph.timeout_of(&task.node).duration()));
        let case = Case {
            subject: Subject::Task(task),
            before,
            diff: &diff,
            setup: graph.settings.get(Setting::Setup),
            gate,
        };
        self.yielded.last_asked = judge.executor.clone();
        self.yielded.hearing = review::hear(self.shift, judge, *rigour, &case, &self.bench.corner);
        let is_refuted = self.yielded.hearing.refutation().is_some();
        self.yielded.hearing.failure.take().filter(|_| !is_refuted).map_or(Ok(()), Err)
    }
}
