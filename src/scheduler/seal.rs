//! The end of a run: the seal, or the reason that there is none.

use super::last_review::LastReviewResult;
use super::rechecks::check_tools;
use super::{RunStop, Scheduler};
use crate::attempt::{self, StartOptions, StartRequest, StartResult};
use crate::event::{OutcomeKind, OutcomeReport, RunEnding, Stage};
use crate::gate::{self, FailureReason, GateSettings, SealResult};
use crate::landing;
use crate::model::{State, text};
use crate::policy::criteria;
use crate::proof::Assessment;
use crate::system::paths::friendly;
use crate::workspace::{Result, Snapshot};

/// A gate that passes by itself and fails in the seal would otherwise keep a run going for ever.
const MAX_SEALS: u32 = 3;

impl Scheduler<'_, '_> {
    /// Nothing is running, and nothing can be started. `None` if that may no longer be so.
    pub(super) fn finish(
        &mut self,
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<Option<RunStop>> {
        let left = (0..assessment.len()).filter(|&at| self.plan.wants(&snapshot.node(at).id));
        let left =
            left.filter(|&at| !matches!(assessment[at].state, State::Done | State::Killed)).count();
        if left > 0 {
            let why = format!("{} left, and none can go on", text::plural(left, "node"));
            return Ok((!self.retry_gates(snapshot, assessment)?)
                .then(|| RunStop::new(RunEnding::Stuck, why, "")));
        }
        if self.plan.shard.is_some() {
            let next = match &self.options.emit {
                Some(folder) => format!("topo land {}", text::shell_word(&friendly(folder))),
                None => "topo status".into(),
            };
            return Ok(Some(RunStop::new(
                RunEnding::Done,
                "the nodes that were asked for are done",
                next,
            )));
        }
        if snapshot.is_sealed(assessment, &mut snapshot.keys())? {
            return self.sealed(snapshot.topology.seal().map_or("", |seal| &seal.key)).map(Some);
        }
        // The seal would be refused, so the whole is not worth reviewing.
        let seal_result = SealResult {
            unserved: criteria::unserved(&snapshot.topology),
            ..SealResult::default()
        };
        if let Some((why, fix)) =
            seal_result.obstacle().filter(|_| !seal_result.unserved.is_empty())
        {
            return Ok(Some(RunStop::new(RunEnding::Stuck, format!("not sealed: {why}"), fix)));
        }
        match self.review_the_whole(snapshot)? {
            LastReviewResult::Passed => self.seal(),
            LastReviewResult::NotYet => Ok(None),
            LastReviewResult::Stopped(stop) => Ok(Some(stop)),
        }
    }

    fn seal(&mut self) -> Result<Option<RunStop>> {
        self.workspace.context.emit(Stage::Seal.event(None));
        let seal_result = gate::seal(self.workspace, false, GateSettings::default())?;
        check_tools(&seal_result.results)?;
        let Some((mut why, fix)) = seal_result.obstacle() else {
            return self.sealed(seal_result.key.as_deref().unwrap_or_default()).map(Some);
        };
        self.seals += 1;
        let whole = seal_result.whole.as_ref().filter(|run| FailureReason::of_run(run).is_some());
        if whole.is_none()
            && self.seals < MAX_SEALS
            && seal_result.done + seal_result.unfinished.len() > 0
        {
            self.gates_retried_at = None;
            return Ok(None);
        }
        if let Some(log) = whole.and_then(|run| run.log.as_ref()) {
            why += &format!(" (see {})", friendly(log));
        } else if !seal_result.changed.is_empty() {
            why += &format!(": {}", text::some(&seal_result.changed));
        }
        Ok(Some(RunStop::new(RunEnding::Stuck, format!("not sealed: {why}"), fix)))
    }

    fn sealed(&self, key: &str) -> Result<RunStop> {
        let (snapshot, scratch) =
            (self.workspace.load_quietly()?, self.run_lock.temp_root.path().join("branch"));
        // The job is sealed whatever becomes of this advice, so a failure here only leaves it general.
        let next = if self.workspace.landed(&snapshot).is_ok_and(|landed| landed.is_empty()) {
            "read the work, and commit it"
        } else if landing::has_work_to_branch(self.workspace, &snapshot, &scratch).unwrap_or(false)
        {
            "`topo branch NAME` makes a commit of each node's work"
        } else {
            "`topo report` describes the job"
        };
        Ok(RunStop::new(RunEnding::Sealed, text::clip(key, 19), next))
    }

    /// Tries the gates of the nodes that get no more workers, since the tree may have put them right.
    /// Says whether it has.
    fn retry_gates(&mut self, snapshot: &Snapshot, assessment: &Assessment) -> Result<bool> {
        if self.gates_retried_at.replace(self.landings) == Some(self.landings) {
            return Ok(false);
        }
        let hopeless = [State::Ready, State::Exhausted]
            .into_iter()
            .flat_map(|state| assessment.in_state(state));
        let hopeless = hopeless
            .map(|at| snapshot.node(at))
            .filter(|node| self.plan.wants(&node.id) && node.command().is_some());
        let nodes = hopeless.map(|node| (node.id.clone(), StartOptions::default())).collect();
        let request = StartRequest { nodes, gate_only: true, ..self.request() };
        let starts =
            attempt::open_attempts(self.workspace, &request, None, GateSettings::default())?.starts;
        let mut green: Vec<_> =
            starts.iter().filter(|(_, start)| matches!(start, StartResult::Green)).collect();
        green.sort_by_key(|(id, _)| *id);
        green.iter().for_each(|(id, _)| {
            self.report(OutcomeReport::new(id, OutcomeKind::Green, "its gate passes after all"))
        });
        Ok(!green.is_empty())
    }
}
