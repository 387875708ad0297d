//! The phase that a job is in, which follows from its criteria.

use super::Workspace;
use super::goal::measure_goal;
use super::snapshot::Snapshot;
use crate::policy::criteria::{self, PhaseFacts, PhaseStatus};
use crate::proof::Assessment;

impl Workspace {
    /// `None` for a graph with no criteria.
    pub fn phase_status(
        &self,
        snapshot: &Snapshot,
        assessment: &Assessment,
        is_sealed: bool,
    ) -> Option<PhaseStatus> {
        snapshot.topology.criteria.first()?;
        let states: Vec<_> =
            assessment.iter().map(|assessed| (assessed.state, assessed.hold)).collect();
        let goal =
            measure_goal(Ok(self.clone()), None, Some(snapshot.topology.settings.goal_budget()));
        criteria::phase_status(
            &snapshot.topology,
            &PhaseFacts {
                states: &states,
                goal_chars: goal.ok().map(|goal| goal.chars),
                is_sealed,
            },
        )
    }
}
