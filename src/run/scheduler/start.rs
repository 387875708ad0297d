//! Starting the errands that have been chosen. Work is begun only after its gate has been tried.

use std::collections::HashMap;
use std::sync::Arc;

use super::dispatch::Need;
use super::{Scheduler, gates, tool_is_missing};
use crate::model::Id;
use crate::run::attempt::{Assignment, Attempt, Errand, Work};
use crate::run::dossier::Dossier;
use crate::run::{Event, Stage};
use crate::workspace::{Cause, Error, Opened, Opening, Report, Result, Start, Terms, Unobserved};

/// How many turns a node may have in one run that cost it no attempt.
const MOST_FREE_TURNS: u32 = 3;

impl Scheduler<'_, '_> {
    pub(super) fn start(
        &mut self,
        picked: Vec<(Id, (Need, Assignment))>,
        wave: Option<usize>,
    ) -> Result<()> {
        let mut opening = self.opening();
        for (id, (_, Assignment { doer, rigour, .. })) in
            picked.iter().filter(|(_, (need, _))| *need == Need::Work)
        {
            self.watcher.see(&Stage::Gate.event(Some(id)));
            opening.nodes.insert(
                id.clone(),
                Terms { agent: doer.executor.name().into(), is_reviewed: rigour.reviewers > 0 },
            );
        }
        let survey = self.survey.as_ref().filter(|_| self.plan.site.is_some());
        let Opened { mut starts, base, snapshot } =
            self.workspace.open_attempts(&opening, survey, &mut gates(&mut Unobserved))?;

        let mut attempts = Vec::new();
        for (id, (need, assignment)) in picked {
            let errand = match (need, starts.remove(&id).unwrap_or(Start::Passed)) {
                (Need::Score, _) => Errand::Score,
                (Need::Repair, _) => Errand::Repair,
                (_, Start::Work { verdict, fingerprint }) => Errand::Work(Work {
                    gate_is_green: verdict.is_good(),
                    gate_says: verdict.run.map(|run| run.tail).unwrap_or_default(),
                    conflict: self.memory(&id).conflict.clone(),
                    plan: self.memory(&id).plan.take(),
                    advice: self.memory(&id).advice.clone(),
                    fingerprint,
                }),
                (_, start) => {
                    self.went_without_worker(&id, &start)?;
                    continue;
                }
            };
            let Some(node) = snapshot.dag.find(id.as_str()).map(|at| snapshot.node(at)) else {
                continue;
            };
            let (task, graph) =
                (Dossier::new(self.workspace, &snapshot, node), Arc::clone(&snapshot.topology));
            attempts.push((
                need.is_paid(&assignment),
                Attempt { errand, task, graph, assignment, share: None, base: base.clone() },
            ));
        }

        let mut ways = attempts.iter().filter(|(is_paid, _)| *is_paid).count();
        for (is_paid, attempt) in attempts {
            let share = is_paid.then(|| self.purse.share(ways)).flatten();
            ways -= usize::from(is_paid);
            self.wave = self.wave.max(wave);
            self.spawn(Attempt { share, ..attempt })?;
        }
        if let Some(base) = base.filter(|_| !self.busy.is_empty()) {
            let width = self.plan.waves.iter().map(Vec::len).max().unwrap_or(0).min(self.plan.jobs);
            self.benches.warm(
                width,
                self.tenure.yard.path(),
                self.shop.lab()?,
                &base,
                self.threads,
            );
        }
        Ok(())
    }

    pub(super) fn opening(&self) -> Opening {
        let in_place = self.plan.site.is_none();
        Opening {
            nodes: HashMap::new(),
            runner: self.tenure.yard.lock(),
            in_place,
            gate_only: false,
        }
    }

    fn spawn(&mut self, attempt: Attempt) -> Result<()> {
        let bench = self.benches.take(self.tenure.yard.path());
        let (workspace, shop, sender, node) =
            (self.workspace, self.shop, self.channel.0.clone(), attempt.node().clone());
        let work = move || drop(sender.send(attempt.run(workspace, shop, bench.wait())));
        std::thread::Builder::new().spawn_scoped(self.threads, work).map_err(|error| {
            Error::refused(format!("cannot start an attempt: {error}"), "lower --jobs")
        })?;
        self.busy.insert(node.id.clone(), node);
        Ok(())
    }

    fn went_without_worker(&mut self, id: &Id, start: &Start) -> Result<()> {
        match start {
            Start::Green => {
                self.report(&Report::new(id, "green", "its gate passes, so it needs no worker"))
            }
            Start::Hollow => {
                self.report(&Report::new(
                    id,
                    "held",
                    "its gate is green before any work, and was never seen red",
                ));
            }
            Start::Hopeless(cause @ Cause::Protected(_)) => self.leave(id, cause.to_string()),
            Start::Hopeless(cause) => return Err(tool_is_missing(id, cause)),
            Start::Passed | Start::Work { .. } => {
                self.watcher.see(&Event::Outcome(&Report::new(
                    id,
                    "skipped",
                    "it is no longer ready",
                )));
            }
        }
        self.count_free_turn(id);
        Ok(())
    }

    pub(super) fn count_free_turn(&mut self, id: &Id) {
        let memory = self.memory(id);
        memory.free_turns += 1;
        if memory.free_turns > MOST_FREE_TURNS && memory.left.is_none() {
            self.leave(id, "it keeps coming back without an attempt that counts".into());
        }
    }

    pub(super) fn leave(&mut self, id: &Id, why: String) {
        self.report(&Report::new(id, "left", why.as_str()));
        self.memory(id).left = Some(why);
    }
}
