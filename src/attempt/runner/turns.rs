//! Gives the worker its turns: the first, and one more each time that its work is handed back.

use std::sync::Arc;

use askama::Template;

use super::AttemptRunner;
use super::checks::WorkerCheckout;
use crate::agent::{Reply, TurnEnd, TurnRequest, guidance};
use crate::attempt::kept::apply_kept_work;
use crate::attempt::next_turn::turn_event;
use crate::attempt::outbox::{OUTBOX_FOLDER, Outbox};
use crate::attempt::plan::{Assignment, Attempt, TurnPrompt, WorkInput, WorkPrompt};
use crate::checkout::{self, AppliedDiff, Checkout, TurnDir, WorkStart};
use crate::event::Stage;
use crate::judge::Advice;
use crate::landing::Rejection;
use crate::model::{FaultKind, Setting};
use crate::proof;
use crate::workspace::{Error, Result};

/// What is the same for each of the worker's turns.
struct TurnSetting<'a> {
    dir: &'a TurnDir,
    outbox: Outbox,
    brief: String,
    /// `None` for work in place.
    checkout: Option<WorkerCheckout<'a>>,
}

impl AttemptRunner<'_> {
    /// Runs the worker. For work in a checkout, returns the tree that it started from.
    pub(super) fn work(
        &mut self,
        work: &WorkInput,
        plan: Option<&str>,
        advice: &Advice,
    ) -> Result<Option<String>, TurnEnd> {
        let Attempt { task, graph, assignment, .. } = self.attempt;
        let Assignment { worker, capabilities, .. } = assignment;
        self.output.last_asked = worker.executor.clone();
        let prepared = self.prepare_checkout()?;
        let (checkout, start) =
            prepared.as_ref().map(|(checkout, start)| (&**checkout, start)).unzip();
        let dir = match start {
            Some(start) => &start.dir,
            None => &TurnDir::in_workdir(&self.session.env.source, self.scratch_dir)?,
        };
        let folder = checkout::temporary_folder(&dir.scratch_dir).join(OUTBOX_FOLDER);
        let outbox = Outbox::create(folder, &task.node.id, checkout.map(|it| &it.index))?;
        let apply = || apply_kept_work(self.workspace, graph, &task.node, checkout, &outbox);
        let kept = (checkout.is_none() || self.goes_on_from_kept_work())
            .then(apply)
            .transpose()?
            .flatten();

        let (guidance, is_agent) =
            (guidance(worker.effort, capabilities), worker.executor.is_agent());
        let brief =
            WorkPrompt { task, work, plan, advice, guidance, is_agent, kept: kept.as_ref() };
        let brief = brief.render().map_err(Error::from)? + "\n";
        let own = checkout
            .zip(start)
            .map(|(it, start)| WorkerCheckout::new(it, start, &task.node, kept.is_some()));
        let setting = TurnSetting { dir, outbox, brief, checkout: own.transpose()? };
        let taken = self.take_turns(&setting, kept.as_ref());

        let Some((checkout, start)) = &prepared else { return taken.map(|()| None) };
        self.output.beyond.checkout = Some(Arc::clone(checkout));
        if self.output.diff.is_err() && !checkout.git.repository.has(&start.tree) {
            return Err(TurnEnd::fault(
                FaultKind::Crash,
                "git has pruned the snapshot that it began from",
            ));
        }
        taken.map(|()| Some(start.tree.clone()))
    }

    fn prepare_checkout(&self) -> Result<Option<(Arc<Checkout>, WorkStart)>, TurnEnd> {
        let Attempt { task, graph, base: Some(base), assignment, .. } = self.attempt else {
            return Ok(None);
        };
        let (session, source) = (self.session, &self.session.env.source);
        session.announce(Stage::Setup, &assignment.worker);
        let setup = graph.topology.settings.get(Setting::Setup);
        let setup = setup.map(|script| session.script(Stage::Setup, script, &assignment.worker));
        let checkout = source.check_out(base)?;
        let start =
            checkout::prepare_for_work(source, &checkout, &task.node, base, setup.as_ref())?;
        Ok(Some((checkout, start)))
    }

    /// A command with no turns starts each attempt from nothing, as a script that appends expects.
    fn goes_on_from_kept_work(&self) -> bool {
        let (node, Assignment { worker, stages, .. }) =
            (self.attempt.node(), &self.attempt.assignment);
        let is_just_repaired =
            node.repairs().next().is_some() && self.attempt.task.budget.spent == 0;
        let can_build_on_it = (worker.executor.is_agent() || stages.turns > 0) && !node.once;
        self.attempt.next_turn().is_some()
            || node.stopped_to_ask()
            || (can_build_on_it && !is_just_repaired)
    }

    fn take_turns(
        &mut self,
        setting: &TurnSetting,
        mut kept: Option<&AppliedDiff>,
    ) -> Result<(), TurnEnd> {
        let (attempt, allowed) = (self.attempt, self.attempt.assignment.stages.turns);
        let mut reason = attempt.next_turn().map(|next| next.reason.clone());
        if let Some(next) = attempt.next_turn() {
            let is_same_executor = next.started.agent == attempt.started.agent;
            self.reply.thread = next.session.clone().filter(|_| is_same_executor);
            self.reply.message.clone_from(&next.message);
        }
        loop {
            let is_for_review = matches!(reason, Some(Rejection::NeedsReview));
            if !is_for_review {
                let (node, turns_left) = (attempt.node(), allowed.saturating_sub(self.output.turn));
                let prompt =
                    reason.as_ref().map(|reason| TurnPrompt { node, reason, turns_left, kept });
                self.take_turn(setting, prompt)?;
            }
            self.output.messages = setting.outbox.read();
            // The work is read first, so that it is kept even if the notes cannot be.
            setting.checkout.iter().for_each(|checkout| self.read_work(checkout));
            self.workspace.keep_notes(
                &attempt.graph,
                &attempt.node().id,
                &self.output.messages.notes,
            )?;
            let Some(checkout) = &setting.checkout else { return Ok(()) };
            let is_claim =
                self.reply.answer == TurnEnd::Claim && self.output.messages.question.is_none();
            let problem = match kept.take().filter(|_| is_for_review) {
                _ if !is_claim || self.output.diff.is_err() => None,
                Some(AppliedDiff { conflicts, left_out }) => {
                    let paths = [&conflicts[..], left_out].concat();
                    (!paths.is_empty()).then_some(Rejection::Conflict(paths))
                }
                None if is_for_review => None,
                None => self.check_work(checkout)?,
            };
            match problem {
                Some(problem) if self.output.turn < allowed => {
                    self.output.turn += 1;
                    self.workspace.context.emit(turn_event(
                        &attempt.started,
                        self.output.turn,
                        &problem,
                    ));
                    reason = Some(problem);
                }
                problem => {
                    self.output.problem = problem;
                    return Ok(());
                }
            }
        }
    }

    /// `handed_back` is `None` for the attempt's first turn.
    fn take_turn(&mut self, setting: &TurnSetting, handed_back: Option<TurnPrompt>) -> Result<()> {
        let (TurnSetting { dir, outbox, brief, .. }, node) = (setting, self.attempt.node());
        let (session, worker) = (self.session, &self.attempt.assignment.worker);
        let commands =
            &[format!("topo verify {}", node.id), node.command().unwrap_or_default().to_owned()];
        let graph_file = || dir.graph.as_ref().and_then(|graph| proof::describe_file(graph).ok());
        let (graph_before, number) = (graph_file(), self.output.turn);
        let turn = |prompt: &str, resume: Option<&str>| {
            let (request, outbox) =
                (TurnRequest::new(Stage::Do, dir, prompt), Some(&*outbox.folder));
            session.turn(worker, &TurnRequest { commands, number, resume, outbox, ..request })
        };

        session.announce(Stage::Do, worker);
        let news = handed_back.map(|prompt| prompt.render()).transpose()?.map(|text| text + "\n");
        let resumed =
            news.as_ref().zip(self.reply.thread.as_ref()).map(|(news, id)| turn(news, Some(id)));
        // A client that has lost the session crashes. The worker then starts a new one.
        let is_lost = |reply: &Reply| matches!(&reply.answer, TurnEnd::Fault(it) if it.kind == FaultKind::Crash);
        let mut reply = resumed.filter(|reply| !is_lost(reply)).unwrap_or_else(|| match &news {
            Some(news) => turn(&format!("{brief}\n{news}"), None),
            None => turn(brief, None),
        });
        self.output.edited_the_graph |= graph_file() != graph_before;
        self.output.has_worked |= match &reply.answer {
            TurnEnd::Fault(fault) if !worker.executor.is_agent() => {
                fault.kind != FaultKind::CannotStart
            }
            TurnEnd::Fault(_) => reply.usage.tokens.is_none_or(|tokens| tokens.output > 0),
            _ => true,
        };
        let earlier = self.reply.denials.iter().filter(|denial| !reply.denials.contains(denial));
        reply.denials.extend(Vec::from_iter(earlier.cloned()));
        self.reply = reply;
        Ok(())
    }
}
