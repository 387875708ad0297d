//! Converting a file whose "done" is typed into one where it is proven.

use super::transaction::Purpose;
use super::{Error, Result, Running, Snapshot, Verdict, Workspace, workdir_setting};
use crate::graph;
use crate::model::{FORMAT_VERSION, Place, Setting, text};

impl Workspace {
    /// Requires proof from now on, puts in the viewer, and runs the gates of what is called done.
    pub fn adopt(&self, running: &mut Running) -> Result<(Vec<Verdict>, Snapshot)> {
        self.update(Purpose::Render, |before, draft| {
            let workdir = before.scope.workdir()?;
            let settings = &mut draft.topology.settings;
            if self.workdir.is_some() || settings.get(Setting::Workdir).is_none() {
                settings.set(Setting::Workdir, &workdir_setting(self.folder(), workdir));
            }
            settings.set(Setting::Version, &FORMAT_VERSION.to_string());
            settings.set(Setting::Proof, "required");

            let errors = graph::check(&draft.topology, &before.dag);
            let gateless = errors.iter().filter_map(|error| match error.place {
                Place::Node(at) => Some(&before.node(at).id),
                _ => None,
            });
            match errors.is_empty() {
                true => Ok(()),
                false => Err(Error::refused(
                    format!(
                        "nothing was changed: \
                        proof cannot be required while these have no gate: {}",
                        text::some(gateless)
                    ),
                    "for each, `topo set ID` with --verify 'COMMAND', \
                     --gate human, --kind milestone or --status blocked",
                )),
            }
        })?;
        self.verify_stale(running)
    }
}
