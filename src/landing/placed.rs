//! Places a prefix in the user's tree, with an undo log for rolling it back.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::blame::passes_in;
use super::branch::commit_message;
use super::jobs::{Answer, JobRun, Stop, Unless};
use super::layer::{Layer, Prefix};
use super::merge::take_later_changes;
use super::rejection::Rejection;
use crate::checkout::StagedFiles;
use crate::model::Id;
use crate::queue::Ticket;
use crate::system::git::Diff;
use crate::system::paths;
use crate::workspace::{
    FileStates, GitWorkdir, IoContext, LandedDiff, Result, Snapshot, UndoLog, undo,
};

/// How long a rollback may spend on each gate that it reruns after an interrupt.
const GRACE: Duration = Duration::from_secs(3);

pub struct PlacedPrefix<'a> {
    pub undo_log: UndoLog,
    job: &'a JobRun<'a>,
    git: GitWorkdir,
    prefix: &'a Prefix,
    files: Vec<StagedFiles>,
    /// Each edited path, with the first layer that edits it.
    edited: BTreeMap<&'a Path, &'a Layer>,
    /// The folders that were made for the work's empty ones, outermost first.
    made_folders: Vec<PathBuf>,
}

/// Each path of `files`, with the last of them that has it.
fn sources(files: &[StagedFiles]) -> BTreeMap<&Path, &StagedFiles> {
    files.iter().flat_map(|files| files.paths.iter().map(move |path| (&**path, files))).collect()
}

fn has_moved(layer: &Layer, path: &Path) -> Stop {
    Answer::BaseMoved(layer.ticket, Rejection::Conflict(vec![path.to_owned()])).into()
}

impl<'a> PlacedPrefix<'a> {
    /// Writes the undo log, and copies the new files to a folder beside it. The user's tree is not
    /// yet touched.
    pub fn stage(
        job: &'a JobRun,
        graph: &Snapshot,
        git: GitWorkdir,
        prefix: &'a Prefix,
    ) -> Unless<Self> {
        let edits = prefix
            .0
            .iter()
            .rev()
            .flat_map(|layer| layer.staged.paths.iter().map(move |it| (&**it, &**layer)));
        let (edited, files) = (BTreeMap::from_iter(edits), prefix.trial_files().files);
        let (top, mut sources) = (&git.repository.top, sources(&files));
        sources.retain(|path, _| edited.contains_key(path));
        let is_removed = |path: &&Path| !paths::is_plain_file(&sources[path].folder, path);
        let removed: HashSet<_> = edited.keys().copied().filter(is_removed).collect();

        let mut before = Vec::new();
        for (&path, layer) in &edited {
            let (expected, is_removed) =
                (layer.merged_with.get(path).cloned().flatten(), removed.contains(path));
            let is_obstructed =
                expected.is_none() && !is_removed && undo::is_obstructed(top, path, &removed);
            if is_obstructed || undo::state(top, path)? != expected {
                return Err(has_moved(layer, path));
            }
            // One layer may remove a file that another has added.
            before.extend((expected.is_some() || !is_removed).then_some((path, expected)));
        }
        let staging = UndoLog::staging_folder(&git.repository)?;
        for (path, source) in sources.iter().filter(|(path, _)| !removed.contains(*path)) {
            undo::copy_unsynced(&source.folder.join(path), &staging.join(path))
                .writing(&staging)?;
        }
        let (file, state_dir) = (job.workspace.file(), job.workspace.state_dir(graph));
        let first = prefix.0.first().ok_or(Answer::Green)?.node();
        let undo_log =
            UndoLog::open(&git, file, &state_dir, first, job.env.temp_root, before.into_iter())?;
        Ok(Self { undo_log, job, git, prefix, files, edited, made_folders: Vec::new() })
    }

    /// Places the files, the empty folders and what gates have built in checkouts. Stops at a path
    /// that has changed since its merge.
    pub fn place(&mut self) -> Unless<()> {
        if let Some(changed) = self.undo_log.place()? {
            return Err(has_moved(self.edited[&*changed], &changed));
        }
        let top = &self.git.repository.top;
        for layer in &self.prefix.0 {
            let steps = layer.submission.folders().iter().map(|it| Vec::from_iter(it.ancestors()));
            for step in steps.flat_map(|steps| steps.into_iter().rev().skip(1)) {
                let path = top.join(step);
                match path.symlink_metadata() {
                    Ok(found) if found.is_dir() => continue,
                    Ok(_) => {
                        let why = Rejection::Conflict(vec![step.to_owned()]);
                        return Err(Answer::Withdrawn(layer.ticket, why).into());
                    }
                    Err(_) => fs::create_dir(&path).writing(&path)?,
                }
                self.made_folders.push(path);
            }
        }
        for (path, outputs) in sources(&self.files) {
            if !self.edited.contains_key(path) && outputs.is_current(top, path) {
                outputs.put(top, path, &self.job.scratch.join("output"))?;
            }
        }
        Ok(())
    }

    /// The first layer with a file that is back as it was, as one is after `git stash`.
    pub fn missing_layer(&self) -> Result<Option<Ticket>> {
        Ok(self
            .undo_log
            .first_not_applied()?
            .and_then(|path| self.edited.get(path))
            .map(|it| it.ticket))
    }

    /// Marks the undo log as passed, with the keys of the receipts in `graph`. Returns each layer's
    /// edits, with any changes that gates have made to its files.
    pub fn mark_passed(&mut self, graph: &Snapshot) -> Result<Vec<Diff>> {
        let mut diffs = Vec::from_iter(self.prefix.0.iter().map(|layer| layer.edits.clone()));
        let (mut seen, mut changed) = (HashSet::new(), Vec::new());
        for (layer, diff) in self.prefix.0.iter().zip(&mut diffs).rev() {
            for edit in diff.iter_mut().filter(|edit| seen.insert(edit.path.clone())) {
                let [now, merged] = [&self.git.repository.top, &layer.staged.folder]
                    .map(|it| undo::state(it, &edit.path));
                changed.extend((now? != merged?).then_some(edit));
            }
        }
        take_later_changes(&self.git, changed, &self.job.scratch)?;

        let mut batch = Vec::new();
        for (layer, mut diff) in self.prefix.0.iter().zip(diffs) {
            diff.retain(|edit| edit.before != edit.after);
            let node = graph.node(graph.find(layer.node().as_str())?);
            let key = node.receipt().map(|receipt| receipt.key.clone()).unwrap_or_default();
            let message = commit_message(node, layer.submission.agent.as_deref(), &key);
            let head = self.undo_log.record.head.clone();
            batch.push((key, LandedDiff { node: node.id.clone(), message, head, diff }));
        }
        self.undo_log.passed(&batch)?;
        Ok(batch.into_iter().map(|(_, landed)| landed.diff).collect())
    }

    /// Removes the prefix from the user's tree. `gated` are the nodes whose gates ran on it there.
    pub fn roll_back(self, graph: &Snapshot, gated: &[Id]) -> Result<()> {
        self.made_folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        let (mut unexplained, mut made_by_gates) =
            (self.undo_log.changed_since()?, FileStates::new());
        // A gate may format the files that it tests. To tell that from a person's edit, the gates
        // are rerun in a worker's checkout, to see whether they make the same change there.
        if let Some(checkout) = self.prefix.0.iter().rev().find_map(|it| it.submission.checkout())
            && !unexplained.is_empty()
            && self.files.iter().all(|files| checkout.apply(&files.paths, &files.folder).is_ok())
        {
            let mut seen = HashSet::new();
            let nodes = gated
                .iter()
                .filter(|&id| seen.insert(id))
                .filter_map(|id| graph.dag.find(id.as_str()));
            for gate in nodes.filter_map(|at| self.job.env.settings.command(graph, at)) {
                if !unexplained.is_empty() {
                    passes_in(checkout, &self.job.workspace.context, &gate, GRACE);
                }
                made_by_gates.extend(unexplained.extract_if(.., |path, here| {
                    undo::state(checkout.top(), path).is_ok_and(|there| there == *here)
                }));
            }
        }
        self.job.workspace.undo(self.undo_log, &made_by_gates)
    }
}
