//! Diffs that have been merged and not yet published, as layers on the user's tree.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::leftovers::Leftovers;
use super::submission::Submission;
use crate::checkout::{StagedFiles, TrialFiles};
use crate::gate::{GateResult, PendingResult};
use crate::model::{Id, Pattern};
use crate::queue::Ticket;
use crate::system::git::{Diff, Edit, Index, Repository};
use crate::system::paths;
use crate::workspace::{FileStates, Result, names};

/// One diff, merged onto the layers beneath it. A new merge makes a new layer, so what gates have
/// found with this one never outlives any of those.
pub struct Layer {
    pub ticket: Ticket,
    pub submission: Arc<Submission>,
    /// The files that the node declares, or else those that it wrote.
    pub files: Vec<Pattern>,
    pub edits: Diff,
    pub staged: StagedFiles,
    /// The edited files as the merge found them, so that a later change is not overwritten.
    pub merged_with: FileStates,
    pub leftovers: Leftovers,
    /// The done or queued nodes whose keys the edits change.
    pub rechecks: Vec<Id>,
    pub found: Mutex<Findings>,
}

/// What gates have found on the prefix that ends with a layer.
#[derive(Default)]
pub struct Findings {
    pub passes: Vec<PendingResult>,
    /// The files that those gates changed.
    pub outputs: Vec<StagedFiles>,
    /// The failures of the last probe, and how long the layer's own gate took, in seconds.
    pub probe_failures: Vec<GateResult>,
    pub gate_seconds: f64,
}

/// The user's tree with some layers, lowest first.
#[derive(Clone, Default)]
pub struct Prefix(pub(super) Vec<Arc<Layer>>);

impl Layer {
    pub fn node(&self) -> &Id {
        &self.submission.node
    }

    /// What the user should know about ignored files, once the layer is published.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let (node, Leftovers { removed, staying, .. }) = (self.node(), &self.leftovers);
        let written = self.submission.beyond_diff().map_or(&[][..], |beyond| &beyond.ignored);
        let notices = [
            (!written.is_empty()).then(|| {
                format!(
                    "{node} also wrote these, which git ignores, so they did not land: {}. \
                     Name in its files any that should",
                    names(written)
                )
            }),
            (!removed.is_empty()).then(|| {
                format!("{node} also removed these, which git ignores: {}", names(removed))
            }),
            (!staying.is_empty()).then(|| {
                format!("{node} removed {}, but the ignored files there stay", names(staying))
            }),
        ];
        notices.into_iter().flatten()
    }

    pub fn found(&self) -> MutexGuard<'_, Findings> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        let outputs = std::mem::take(&mut self.found().outputs);
        outputs.iter().chain([&self.staged]).for_each(|files| _ = paths::remove_all(&files.folder));
    }
}

impl Prefix {
    /// Leaves out the layers that are in the user's tree by now. The caller holds the landing lock.
    pub fn unpublished(&self) -> Self {
        let is_queued = |layer: &&Arc<Layer>| !layer.submission.is_published.load(Ordering::SeqCst);
        Self(self.0.iter().filter(is_queued).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn diffs(&self) -> impl Iterator<Item = (Ticket, &Id)> {
        self.0.iter().map(|layer| (layer.ticket, layer.node()))
    }

    pub fn nodes(&self) -> HashSet<Id> {
        self.0.iter().map(|layer| layer.node().clone()).collect()
    }

    /// The last edit to each path, with its layer.
    pub(super) fn last_edits(&self) -> BTreeMap<&Path, (&Edit, &Layer)> {
        let edits =
            self.0.iter().flat_map(|layer| layer.edits.iter().map(move |edit| (edit, &**layer)));
        edits.map(|(edit, layer)| (&*edit.path, (edit, layer))).collect()
    }

    /// Makes the edits in `index`, which holds the user's tree.
    pub(super) fn apply_to(&self, index: &Index) -> Result<()> {
        Ok(index.set(
            self.last_edits().into_iter().map(|(path, (edit, _))| (path, edit.after.as_ref())),
        )?)
    }

    /// Commits the layers on top of `base`, a commit of the user's tree.
    pub fn commit(&self, repository: &Repository, base: String, scratch: &Path) -> Result<String> {
        let edits = Vec::from_iter(self.last_edits().into_values().map(|(edit, _)| edit.clone()));
        match edits.is_empty() {
            true => Ok(base),
            false => Ok(repository.commit_diff(&base, &edits, scratch)?),
        }
    }

    /// The layers' files and their gates' outputs, in the order in which they are applied.
    pub fn trial_files(&self) -> TrialFiles {
        let files = |layer: &Arc<Layer>| {
            [vec![layer.staged.clone()], layer.found().outputs.clone()].concat()
        };
        TrialFiles {
            node: self.0.last().map(|layer| layer.node().clone()),
            files: self.0.iter().flat_map(files).collect(),
            folders: Vec::from_iter(self.folders().cloned()),
            needs_checkout: false,
        }
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().flat_map(|layer| layer.submission.folders())
    }
}
