//! Runs preflight and rechecks, and handles nodes that are no longer done.

use super::{Message, Scheduler, tool_is_missing};
use crate::checkout::{self, BaseBuilder};
use crate::event::{Event, OutcomeKind, OutcomeReport, Stage};
use crate::gate::{self, GateResult, GateStatus, PreflightResult, PreflightStatus};
use crate::model::{Id, State, text};
use crate::policy::criteria;
use crate::proof::Assessment;
use crate::query;
use crate::system::git::Edit;
use crate::workspace::{Error, Result, Snapshot};

impl Scheduler<'_, '_> {
    /// Runs the checks that must pass before any money is spent, and records the starting tree.
    pub(super) fn begin(&mut self) -> Result<()> {
        self.emit(Stage::Preflight.event(None));
        self.workspace.context.retrying(|| self.check_and_capture())?;
        self.resume_saved_work()
    }

    fn check_and_capture(&mut self) -> Result<()> {
        self.recall_earlier_runs()?;
        let (rechecks, snapshot) = gate::verify_unleased(self.workspace, self.gate_settings())?;
        self.queue.rechecks.extend(rechecks);
        self.note_states(&snapshot, &snapshot.assess(&mut snapshot.keys())?)?;
        let unserved = criteria::unserved(&snapshot.topology);
        if !unserved.is_empty() && self.plan.shard.is_none() {
            let unserved = text::some(unserved);
            self.notice(format!("this cannot end in a seal while no node serves {unserved}"));
        }
        for warning in query::path_warnings(&snapshot) {
            self.notice(warning.to_string());
        }
        let results = gate::preflight(self.workspace, &self.options.nodes, self.gate_settings())?;
        let with_status = |status| results.iter().filter(move |result| result.status == status);
        if let Some(first) = with_status(PreflightStatus::Fail).next() {
            let failed = with_status(PreflightStatus::Fail);
            let problems = failed.map(|result| format!("{} is {}", result.id, result.problem()));
            let why = format!("preflight failed: {}", text::some_joined(problems, "; "));
            return Err(Error::refused(why, first.fix()));
        }
        let doubtful = with_status(PreflightStatus::Warn).filter(|result| !result.unblocked);
        let doubtful = text::some(doubtful.map(|result| &result.id));
        if !doubtful.is_empty() {
            self.notice(format!(
                "these gates pass or fail unexpectedly, \
                 though their dependencies may yet change that: {doubtful}"
            ));
        }
        for pending in results.into_iter().filter_map(PreflightResult::into_pending) {
            let id = pending.result.id.clone();
            self.node_state(&id).gate_result = Some((pending, 0));
        }
        self.state.has_rechecked = true;
        let Some(bases @ BaseBuilder { git, .. }) = &self.bases else { return Ok(()) };
        let origin = self.state.origin.insert(checkout::commit_base(self.workspace, bases)?);
        // This only matters if the user prunes objects that they have just stopped using.
        let _ = git.repository.make_private(origin);
        // The copy is made now, so that a disk that is too small refuses the run before it begins.
        if self.plan.git.is_some() && !self.plan.waves.is_empty() {
            let (graph, _lock) = self.workspace.lock_shared()?;
            self.env.source.capture(Some(&graph))?;
        }
        let head = git.repository.resolve("HEAD")?;
        let start = self.workspace.baseline("_whole", head.as_ref().unwrap_or(origin), git)?;
        self.state.start = Some(start);
        self.leave_submodule_work(&snapshot)
    }

    /// Tells the gates' checkouts of the diffs that landed, and those that did not, before this run.
    fn recall_earlier_runs(&self) -> Result<()> {
        let Some((checkouts, git)) = self.gate_checkouts.zip(self.plan.git.as_ref()) else {
            return Ok(());
        };
        let (snapshot, _lock) = self.workspace.lock_shared()?;
        self.workspace
            .landed(&snapshot)?
            .iter()
            .for_each(|it| checkouts.note_landed(&it.landed.diff));
        let kept = self.workspace.kept_diffs(&snapshot);
        checkouts
            .note_unlanded(kept.flat_map(|patch| git.repository.paths_in_patch(&patch)).flatten());
        Ok(())
    }

    /// Reads the graph and its states. If rechecks are due, starts those and returns `None`.
    pub(super) fn assess(&mut self) -> Result<Option<(Snapshot, Assessment)>> {
        let (snapshot, _lock) = self.workspace.lock_shared()?;
        let assessment = snapshot.assess(&mut snapshot.keys())?;
        if !std::mem::take(&mut self.state.has_rechecked) && assessment.iter().any(|it| it.is_due())
        {
            let (workspace, settings) = (self.attempts, self.gate_settings());
            self.spawn(move || {
                Message::Rechecked(gate::verify_unleased(workspace, settings).map(|it| it.0))
            })?;
            self.state.is_rechecking = true;
            return Ok(None);
        }
        self.note_states(&snapshot, &assessment).map(|()| Some((snapshot, assessment)))
    }

    /// Reports the nodes that are no longer done, and the progress.
    fn note_states(&mut self, snapshot: &Snapshot, assessment: &Assessment) -> Result<()> {
        let done = snapshot.ids(assessment.in_state(State::Done));
        self.state.done_before.get_or_insert_with(|| done.iter().cloned().collect());

        let mut broken = Vec::new();
        for (node, assessed) in snapshot.topology.nodes.iter().zip(assessment.iter()) {
            if assessed.state != State::Done && !self.state.nodes.contains_key(&node.id) {
                continue;
            }
            let (landings, node_state) = (self.state.landings, self.node_state(&node.id));
            if assessed.state == State::Done {
                node_state.done_at.get_or_insert(landings);
                node_state.left = None;
            } else if let Some(failure) = node.failure().filter(|_| node.receipt().is_none())
                && let Some(done_at) = node_state.done_at.take()
            {
                broken.push((node.id.clone(), failure.clone(), done_at));
            } else if node.receipt().is_none()
                && node.command().is_some()
                && node_state.done_at.take().is_some()
                && node.objections().next().is_none()
            {
                let why = "it was done, and something has taken its receipt out of the graph";
                self.report(&node.id, OutcomeKind::Broken, why);
            }
        }
        for (id, failure, done_at) in broken {
            let cause = &failure.cause;
            let why = if self.may_redo(&id, done_at)? {
                format!("it was done, and its gate now fails: {cause}")
            } else {
                let why = format!(
                    "it was done, and broke through a change that topo did not land ({cause}), \
                     so it is left alone"
                );
                self.node_state(&id).left.insert(why).clone()
            };
            let report = OutcomeReport::new(&id, OutcomeKind::Broken, why);
            self.emit(Event::Outcome(OutcomeReport { tail: failure.tail, ..report }));
        }

        let live = |&at: &usize| {
            assessment[at].state != State::Killed && self.plan.wants(&snapshot.node(at).id)
        };
        let total = (0..assessment.len()).filter(live).count();
        let done = done.iter().filter(|id| self.plan.wants(id)).count();
        let progress = (done, total, self.state.attempts);
        if std::mem::replace(&mut self.state.progress, progress) != progress {
            self.emit(Event::Progress { done, total, usage: self.budget.spent.clone() });
        }
        check_tools(&std::mem::take(&mut self.queue.rechecks))
    }

    /// Whether this run's landings could have broken the node, and nothing else changed the tree.
    /// Work in place looks like anyone else's edits, so it is assumed to be the cause.
    fn may_redo(&self, id: &Id, done_at: usize) -> Result<bool> {
        let bases = self.bases.as_ref().filter(|_| self.plan.git.is_some());
        let Some((bases, origin)) = bases.zip(self.state.origin.as_ref()) else { return Ok(true) };
        let was_done_before = self.state.done_before.as_ref().is_some_and(|done| done.contains(id));
        let is_landed = |edit: &Edit| self.state.landed.get(&edit.path) == Some(&edit.after);
        Ok((was_done_before || done_at < self.state.landings)
            && checkout::changes_since(self.workspace, bases, origin)?.iter().all(is_landed))
    }
}

/// Fails if a recheck could not start its gate, so no agent redoes good work over a missing tool.
pub fn check_tools(results: &[GateResult]) -> Result<()> {
    results.iter().try_for_each(|result| match &result.status {
        GateStatus::Failed(cause) if result.recheck && cause.is_failure_to_start() => {
            Err(tool_is_missing(&result.id, cause))
        }
        _ => Ok(()),
    })
}
