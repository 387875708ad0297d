//! Reads the work after a turn, and runs the cheap checks on it: scope, `th:tidy`, then the gate.
//!
//! They decide only whether the worker gets another turn, and whether reviewers are paid. The
//! landing checks everything again.

use super::AttemptRunner;
use crate::agent::TurnEnd;
use crate::attempt::plan::{Assignment, Attempt};
use crate::checkout::{
    self, BeyondDiff, Checkout, RestorePoint, SetupError, WorkStart, WorkerTree,
};
use crate::event::Stage;
use crate::gate;
use crate::landing::{self, Rejection};
use crate::model::{Node, Setting, manifest};
use crate::system::TempRoot;
use crate::system::git::{Diff, Edit};
use crate::workspace::{IoContext, Result};

pub(super) struct WorkerCheckout<'a> {
    checkout: &'a Checkout,
    start: &'a WorkStart,
    /// The earlier work that the worker was given, if it was given any.
    given: Option<Diff>,
}

impl<'a> WorkerCheckout<'a> {
    pub fn new(
        checkout: &'a Checkout,
        start: &'a WorkStart,
        node: &Node,
        has_kept_work: bool,
    ) -> Result<Self> {
        let read = || checkout::work_since(&checkout.git, &checkout.index, &start.tree, node);
        Ok(Self { checkout, start, given: has_kept_work.then(read).transpose()? })
    }
}

impl AttemptRunner<'_> {
    pub(super) fn read_work(&mut self, own: &WorkerCheckout) {
        self.output.diff = self.diff_of(own);
        let work = |diff: &[Edit]| checkout::without_bookkeeping(&self.attempt.graph, diff);
        let given = work(own.given.as_deref().unwrap_or_default());
        self.output.is_unchanged = self.output.diff.as_ref().is_ok_and(|diff| work(diff) == given);
        self.output.has_worked |= !self.output.is_unchanged;
    }

    fn diff_of(&mut self, WorkerCheckout { checkout, start, .. }: &WorkerCheckout) -> Result<Diff> {
        let (Checkout { git, index, .. }, node) = (checkout, self.attempt.node());
        checkout.relink_worktrees()?;
        let diff = checkout::work_since(git, index, &start.tree, node)?;
        if self.reply.answer != TurnEnd::Claim {
            return Ok(diff);
        }
        self.output.beyond = BeyondDiff::find(git, index, node, &diff, Some(start.began))?;
        let (graph, context) = (&self.attempt.graph, &self.workspace.context);
        let context = context.with_launcher(context.launcher.with_mark(self.scratch_dir));
        std::fs::create_dir_all(self.scratch_dir).writing(self.scratch_dir)?;
        landing::without_gate_leftovers(graph, node, checkout, &context, diff, self.scratch_dir)
    }

    /// Returns the first thing that would stop the work from landing, if a check finds one.
    pub(super) fn check_work(
        &mut self,
        own: &WorkerCheckout,
    ) -> Result<Option<Rejection>, TurnEnd> {
        let Attempt { graph, assignment: Assignment { stages, .. }, .. } = self.attempt;
        let (node, tidy) = (self.attempt.node(), graph.topology.settings.get(Setting::Tidy));
        let mut diff =
            checkout::without_bookkeeping(graph, self.output.diff.as_deref().unwrap_or_default());
        let marked = own
            .given
            .as_ref()
            .map(|_| checkout::with_conflict_markers(own.checkout, &own.start.tree, &diff));
        if let Some(marked) = marked.filter(|marked| !marked.is_empty()) {
            return Ok(Some(Rejection::Conflict(marked)));
        }
        // A `once` step is reviewed whatever a check says, since it cannot be taken up again.
        let is_worth_checking =
            !node.once && (self.output.turn < stages.turns || stages.reviewers > 0);
        if !is_worth_checking && tidy.is_none() {
            return Ok(None);
        }
        if let Some(failure) =
            landing::out_of_scope(graph, &own.checkout.git, node, &diff, self.scratch_dir)?
        {
            return Ok(is_worth_checking.then_some(Rejection::Failed(failure)));
        }
        if let Some(script) = tidy.filter(|_| !diff.is_empty()) {
            diff = self.tidy(own, script, &diff)?;
        }
        if !is_worth_checking || node.gate_needs_tree() {
            return Ok(None);
        }
        // Gates and reviews take a while, and a run that is killed meanwhile would lose the work.
        self.workspace.keep_diff(graph, &node.id, &diff, self.scratch_dir)?;
        let before = RestorePoint::new(own.checkout, node, &diff, self.scratch_dir)?;
        let problem = self.try_gate(own, &diff);
        TempRoot::kill_marked(&own.checkout.gate_mark());
        before.restore_all()?;
        problem
    }

    /// Runs `th:tidy`, and returns the work as it leaves it. Its failure is for the gates to judge.
    fn tidy(&mut self, own: &WorkerCheckout, script: &str, work: &[Edit]) -> Result<Diff, TurnEnd> {
        let (Checkout { git, index, .. }, node) = (own.checkout, self.attempt.node());
        self.session.announce(Stage::Tidy, &self.attempt.assignment.worker);
        let before = RestorePoint::new(own.checkout, node, work, self.scratch_dir)?;
        if let Some((why, _)) = self.run_script(own, Stage::Tidy, script)? {
            self.workspace
                .context
                .notice(format!("th:tidy failed on the work for {}: {why}", node.id));
        }
        before.restore_all_but_work()?;
        let mut tidied = checkout::work_since(git, index, &own.start.tree, node)?;
        tidied.retain(|edit| work.iter().any(|own| own.path == edit.path));
        self.output.diff = Ok(tidied.clone());
        Ok(tidied)
    }

    fn try_gate(&self, own: &WorkerCheckout, work: &[Edit]) -> Result<Option<Rejection>, TurnEnd> {
        let Attempt { graph, assignment, .. } = self.attempt;
        self.session.announce(Stage::Gate, &assignment.worker);
        let has_new_dependencies =
            work.iter().any(|edit| manifest::declares_dependencies(&edit.path));
        if let Some(script) =
            graph.topology.settings.get(Setting::Setup).filter(|_| has_new_dependencies)
            && let Some((why, tail)) = self.run_script(own, Stage::Setup, script)?
        {
            return Ok(Some(Rejection::broken_setup(&why, tail)));
        }
        let tree = WorkerTree::new(own.checkout, self.workspace, graph);
        let failure = gate::try_gate_in(self.workspace, graph, self.attempt.node(), &tree)?;
        Ok(failure.map(|(cause, run)| Rejection::red(&cause, run.tail)))
    }

    /// Runs one of the project's scripts. If it fails, returns why, and the end of its output.
    fn run_script(
        &self,
        own: &WorkerCheckout,
        stage: Stage,
        script: &str,
    ) -> Result<Option<(String, String)>, TurnEnd> {
        let script = self.session.script(stage, script, &self.attempt.assignment.worker);
        match script.run(&self.session.env.source, &own.start.dir) {
            Ok(()) => Ok(None),
            Err(SetupError::Failed { why, tail }) => Ok(Some((why, tail))),
            Err(error) => Err(error.into()),
        }
    }
}
