//! Ends a run: seals the graph, or says why it cannot be sealed.

use super::last_review::LastReviewResult;
use super::rechecks::check_tools;
use super::{RunStop, Scheduler};
use crate::attempt::{self, StartOptions, StartRequest, StartResult};
use crate::event::{OutcomeKind, RunEnding, Stage};
use crate::gate::{self, FailureReason, SealResult};
use crate::landing;
use crate::model::{Setting, State, text};
use crate::policy::criteria;
use crate::proof::Assessment;
use crate::system::paths::friendly;
use crate::workspace::{Result, Snapshot};

/// Caps tries to seal, or a gate that passes alone but fails in the seal would loop forever.
const MAX_SEALS: u32 = 3;
/// The cap while other files change in each try, as the temporary files of an editor or a server do.
const MAX_SEALS_IN_BUSY_TREE: u32 = 10;

impl Scheduler<'_, '_> {
    /// Decides how an idle run ends. Returns `None` if there may be more work after all.
    pub(super) fn finish(
        &mut self,
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<Option<RunStop>> {
        let wanted = (0..assessment.len()).filter(|&at| self.plan.wants(&snapshot.node(at).id));
        let is_left = |&at: &usize| !matches!(assessment[at].state, State::Done | State::Killed);
        let left = wanted.filter(is_left).count();
        if left > 0 {
            let why = format!("{} left, and none can go on", text::plural(left, "node"));
            if self.retry_gates(snapshot, assessment)? {
                return Ok(None);
            }
            self.measure_strength(snapshot)?;
            return Ok(Some(RunStop::new(RunEnding::Stuck, why, "")));
        }
        self.measure_strength(snapshot)?;
        if self.plan.shard.is_some() {
            let next = match &self.options.emit {
                Some(folder) => format!("topo land {}", text::shell_word(&friendly(folder))),
                None => "topo status".into(),
            };
            let why = "the nodes that were asked for are done";
            return Ok(Some(RunStop::new(RunEnding::Done, why, next)));
        }
        if snapshot.is_sealed(assessment, &mut snapshot.keys())? {
            return self.sealed(snapshot.topology.seal().map_or("", |seal| &seal.key)).map(Some);
        }
        // An unserved criterion prevents the seal, so the last review would be wasted.
        let unserved = criteria::unserved(&snapshot.topology);
        let result = SealResult { unserved, ..SealResult::default() };
        if let Some((why, fix)) = result.obstacle().filter(|_| !result.unserved.is_empty()) {
            return Ok(Some(RunStop::new(RunEnding::Stuck, format!("not sealed: {why}"), fix)));
        }
        if let Some(run) = self.fails_before_review()? {
            return self.fix_whole(run);
        }
        match self.review_the_whole(snapshot)? {
            LastReviewResult::Passed => self.seal(),
            LastReviewResult::NotYet => Ok(None),
            LastReviewResult::Stopped(stop) => Ok(Some(stop)),
        }
    }

    fn seal(&mut self) -> Result<Option<RunStop>> {
        self.emit(Stage::Seal.event(None));
        let result = gate::seal(self.workspace, false, self.gate_settings())?;
        check_tools(&result.results)?;
        let Some((mut why, fix)) = result.obstacle() else {
            return self.sealed(result.key.as_deref().unwrap_or_default()).map(Some);
        };
        if let Some(run) = result.whole.clone().filter(|run| FailureReason::of_run(run).is_some()) {
            return self.fix_whole(run);
        }
        self.state.seals += 1;
        let has_nodes = result.done + result.unfinished.len() > 0;
        let earlier = std::mem::replace(&mut self.state.changed_in_seal, result.changed.clone());
        let is_busy = !result.changed.is_empty() && result.changed != earlier;
        let most = if is_busy { MAX_SEALS_IN_BUSY_TREE } else { MAX_SEALS };
        if self.state.seals < most && has_nodes {
            self.state.gates_retried_at = None;
            return Ok(None);
        }
        if !result.changed.is_empty() {
            why += &format!(": {}", text::some(&result.changed));
        }
        Ok(Some(RunStop::new(RunEnding::Stuck, format!("not sealed: {why}"), fix)))
    }

    fn sealed(&self, key: &str) -> Result<RunStop> {
        let (snapshot, scratch) = (self.workspace.load_quietly()?, self.temp_root().join("branch"));
        // The seal is already recorded, so an error here only makes the advice less specific.
        let on_branch =
            self.plan.branch.as_ref().map(|name| {
                format!("`git log -p HEAD..{}` shows the work", text::shell_word(name))
            });
        let next = if let Some(on_branch) = &on_branch {
            on_branch
        } else if self.workspace.landed(&snapshot).is_ok_and(|landed| landed.is_empty()) {
            "read the work, and commit it"
        } else if landing::has_work_to_branch(self.workspace, &snapshot, &scratch).unwrap_or(false)
        {
            "`topo branch NAME` makes a commit of each node's work"
        } else {
            "`topo report` describes the job"
        };
        let is_outdated =
            self.gate_checkouts.is_some_and(|all| all.have_newer_environment(&snapshot, &[]));
        let next = match snapshot.topology.settings.get(Setting::Setup).filter(|_| is_outdated) {
            Some(setup) => format!(
                "the job changed the project's dependencies, so update your own environment with \
                 `{setup}`; then {next}"
            ),
            None => next.into(),
        };
        Ok(RunStop::new(RunEnding::Sealed, text::clip(key, 19), next))
    }

    /// Reruns the gates of nodes that get no more workers, since later landings may have fixed
    /// them. Returns whether any now passes.
    fn retry_gates(&mut self, snapshot: &Snapshot, assessment: &Assessment) -> Result<bool> {
        if self.state.gates_retried_at.replace(self.state.landings) == Some(self.state.landings) {
            return Ok(false);
        }
        let stuck = [State::Ready, State::Exhausted].map(|state| assessment.in_state(state));
        let stuck = stuck.into_iter().flatten().map(|at| snapshot.node(at));
        let stuck = stuck.filter(|node| self.plan.wants(&node.id) && node.command().is_some());
        let nodes = stuck.map(|node| (node.id.clone(), StartOptions::default())).collect();
        let request = StartRequest { nodes, gate_only: true, ..self.request() };
        let starts =
            attempt::open_attempts(self.workspace, &request, None, self.gate_settings())?.starts;
        let mut green: Vec<_> =
            starts.iter().filter(|(_, start)| matches!(start, StartResult::Green)).collect();
        green.sort_by_key(|(id, _)| *id);
        for (id, _) in &green {
            self.report(id, OutcomeKind::Green, "its gate passes after all");
        }
        Ok(!green.is_empty())
    }
}
