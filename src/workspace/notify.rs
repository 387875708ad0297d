//! Runs `th:notify`, the owner's notification command. Its failure is only a warning.

use std::time::Duration;

use super::logs::last_lines;
use super::{GraphAssessment, Snapshot, Workspace};
use crate::document;
use crate::model::{Setting, text};
use crate::system::process::{ProcessEnd, ProcessSpec};

/// The file in `.topo` that holds the last phase announced.
pub const PHASE: &str = "phase";

/// The command's time limit. It gets this long even while topo is stopping, to report the stop.
const LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum NotifyEvent {
    Phase,
    Stop,
    Finish,
    Question,
}

impl Workspace {
    pub fn notify(&self, snapshot: &Snapshot, event: NotifyEvent, message: &str) {
        let settings = &snapshot.topology.settings;
        let Some(script) = settings.get(Setting::Notify) else { return };
        let project = settings.get(Setting::Project).unwrap_or("topo");
        let input = text::one_line(&format!("{project}: {message}")) + "\n";
        let folder = snapshot.workdir().unwrap_or(self.folder());
        let mut spec = ProcessSpec::script(script, folder, LIMIT);
        (spec.input, spec.grace) = (Some(input.as_str()), LIMIT);
        spec.command.env("TOPO_EVENT", ["phase", "stop", "finish", "question"][event as usize]);
        // The command is the owner's own, and needs their credentials and the network.
        let why = match self.context.launcher.needing_sandbox(false).run(spec) {
            Ok(finished) => match finished.ending {
                ProcessEnd::Exited(0) | ProcessEnd::Interrupted => return,
                ProcessEnd::TimedOut => "it timed out".into(),
                _ => last_lines(&finished.tail, folder),
            },
            Err(error) => error.to_string(),
        };
        self.context.warn(format!("th:notify failed. {why}").trim());
    }

    /// Returns a message if the phase differs from the last one notified. Needs the write lock.
    pub fn new_phase(&self, snapshot: &Snapshot, assessed: &GraphAssessment) -> Option<String> {
        snapshot.topology.settings.get(Setting::Notify)?;
        let status = self.phase_status(snapshot, &assessed.assessment, assessed.is_sealed)?;
        let (file, phase) = (self.own_scratch(PHASE), <&str>::from(status.phase));
        let is_new = document::read_text(&file).ok().as_deref() != Some(phase);
        (is_new && self.replace(&file, None, phase.as_bytes()).is_ok())
            .then(|| format!("phase {phase}; it lacks {}", status.lacks))
    }
}
