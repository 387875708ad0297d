//! Limits work to one wave at a time, and asks the owner at checkpoints.

use std::collections::HashMap;

use super::{RunStop, Scheduler};
use crate::event::RunEnding;
use crate::model::{Autostart, FrontierMode, Id, Node, Setting, text};
use crate::workspace::Snapshot;

impl Scheduler<'_, '_> {
    /// Asks the owner, if `th:autostart` requires it here. Returns a stop if they decline.
    pub(super) fn checkpoint(
        &mut self,
        snapshot: &Snapshot,
        wave: Option<usize>,
        ready: &[&Node],
    ) -> Option<RunStop> {
        let ids = || text::some(ready.iter().map(|node| &node.id));
        let autostart = snapshot.topology.settings.word::<Autostart>(Setting::Autostart);
        let (question, next) = match autostart {
            Autostart::GateOnce if !self.run_lock.was_agreed() => (
                format!("the first work is ready to start: {}", ids()),
                "look the graph over, then `topo run --yes`",
            ),
            Autostart::PerWave if self.state.wave.is_some() && wave > self.state.wave => (
                format!("a wave has ended, and the next is ready: {}", ids()),
                "`topo run` does the next wave, and `topo run --yes` all of them",
            ),
            _ => return None,
        };
        if !self.options.yes && !self.owner.confirm(&question, &self.workspace.context.launcher) {
            let why = format!("th:autostart is {autostart}, and {question}");
            return Some(RunStop::new(RunEnding::Stopped, why, next));
        }
        self.run_lock.note_agreement();
        self.state.wave = self.state.wave.max(wave);
        None
    }
}

/// If waves run one at a time, removes the nodes of later waves from `ready` and returns the
/// current wave. A stuck node delays only its own dependents.
pub fn keep_to_one_wave<'a>(
    snapshot: &Snapshot,
    ready: &mut Vec<&Node>,
    running: impl Iterator<Item = &'a Id>,
) -> Option<usize> {
    let settings = &snapshot.topology.settings;
    if settings.word::<FrontierMode>(Setting::FrontierMode) == FrontierMode::Stream
        && settings.word::<Autostart>(Setting::Autostart) != Autostart::PerWave
    {
        return None;
    }
    let waves = snapshot.dag.waves(&snapshot.topology).into_iter().enumerate();
    let wave_of: HashMap<_, _> = waves
        .flat_map(|(wave, nodes)| nodes.into_iter().map(move |at| (&snapshot.node(at).id, wave)))
        .collect();
    let running = running.filter_map(|id| wave_of.get(id));
    let open = running.chain(ready.iter().filter_map(|node| wave_of.get(&node.id))).min().copied();
    ready.retain(|node| wave_of.get(&node.id).copied() == open);
    open
}
