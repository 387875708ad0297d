//! Taking a landing back: one that failed, or one whose process died.

use std::time::Duration;

use super::journal::{FileStates, UndoLog};
use super::merge::write_out;
use super::{Submission, SubmittedWork, files, names};
use crate::model::Id;
use crate::system::git::{Edit, Repository};
use crate::system::paths::{friendly, tidy};
use crate::system::process::{self, Supervision};
use crate::system::{Lock, LockMode, TempRoot};
use crate::workspace::snapshot::errors_in;
use crate::workspace::{Error, Result, Snapshot, Workspace, refuse_within_attempt};

/// How long an undo may spend on each gate that it tries again, when the run has been told to stop.
const GRACE: Duration = Duration::from_secs(3);

impl Workspace {
    /// Undoes a landing of `diff` that did not pass. `tried` are the nodes whose gates ran on it.
    pub(super) fn roll_back(
        &self,
        journal: UndoLog,
        snapshot: &Snapshot,
        offer: &Submission,
        diff: &[Edit],
        tried: &[Id],
    ) -> Result<()> {
        let (mut unexplained, mut made) = (journal.changed_since()?, FileStates::new());
        // A gate may format the files that it tests. Its changes are told from a person's by making
        // them again where there is no person.
        if let SubmittedWork::Apart { worktree: Some(worktree), .. } = offer.work
            && let Some(git) = snapshot.git().filter(|_| !unexplained.is_empty())
            && write_out(&git, diff, worktree, offer.temp_root).is_ok()
        {
            for node in tried
                .iter()
                .filter_map(|id| snapshot.dag.find(id.as_str()))
                .map(|at| snapshot.node(at))
            {
                let Some(gate) = node.command().filter(|_| !unexplained.is_empty()) else {
                    continue;
                };
                let supervision = Supervision {
                    grace: GRACE,
                    ..Supervision::within(snapshot.topology.timeout_of(node).duration())
                };
                let _ = supervision.run(process::script(gate, &worktree.join(&git.prefix)));
                made.extend(unexplained.extract_if(.., |path, here| {
                    files::state(worktree, path).is_ok_and(|there| there == *here)
                }));
            }
        }
        self.undo(journal, &made)
    }

    /// Finishes or undoes the landing that a dead process left. The caller holds the landing lock.
    pub(in crate::workspace) fn recover(&self, repository: &Repository) -> Result<()> {
        let Some(journal) = UndoLog::read(repository)? else { return Ok(()) };
        // Its gate may still be running, and writing.
        TempRoot::clear_abandoned(&journal.facts.temp_root);
        if has_receipt(&journal)? {
            return journal.keep();
        }
        let node = journal.facts.node.clone();
        self.undo(journal, &FileStates::new())?;
        (self.tell)(&format!("a landing of \"{node}\" was left unfinished, and has been undone"));
        Ok(())
    }

    pub(in crate::workspace) fn report_abandoned_landing(&self, snapshot: &Snapshot) {
        let repository = snapshot.repository().filter(super::is_open);
        let abandoned = repository.filter(|repository| !Lock::is_held(&repository.dir));
        match abandoned.map(|repository| UndoLog::read(&repository)) {
            Some(Ok(Some(journal))) if !has_receipt(&journal).unwrap_or(false) => {
                (self.tell)(&format!(
                    "a landing of \"{}\" was left unfinished, so these may hold work that no gate has passed: \
                 {}. The next command that writes will undo it, or say why it cannot",
                    journal.facts.node,
                    names(journal.paths()),
                ))
            }
            Some(Err(error)) => (self.tell)(&error.message),
            _ => {}
        }
    }

    /// Gives up undoing a landing: its files stay as they stand. Returns its node, if there was one.
    pub fn keep_unfinished_landing(&self) -> Result<Option<Id>> {
        refuse_within_attempt()?;
        let (snapshot, _alone) = self.load_locked(LockMode::Exclusive)?;
        let journal =
            snapshot.repository().map(|repository| UndoLog::read(&repository)).transpose()?;
        let Some(journal) = journal.flatten() else { return Ok(None) };
        let node = journal.facts.node.clone();
        TempRoot::clear_abandoned(&journal.facts.temp_root);
        if has_receipt(&journal)? { journal.keep() } else { journal.close() }.map(|()| Some(node))
    }

    fn undo(&self, mut journal: UndoLog, made: &FileStates) -> Result<()> {
        if journal.has_head_moved() {
            (self.tell)(&format!(
                "HEAD moved during a landing of \"{}\" that did not pass, so a commit may hold its work: {}",
                journal.facts.node,
                names(journal.paths())
            ));
        }
        let left = journal.undo(made)?;
        if left.is_empty() {
            return journal.close();
        }
        journal.leave_open_for(&left)?;
        Err(Error::stuck(
            format!(
                "the landing of \"{}\" cannot be undone, since something else has changed {}",
                journal.facts.node,
                names(&left)
            ),
            format!(
                "put them back as they are in {} (one that is not there was new), \
             or leave them as they stand with `topo land --keep`",
                friendly(&journal.earlier())
            ),
        ))
    }
}

/// The journal may be of another graph in the same repository.
fn has_receipt(journal: &UndoLog) -> Result<bool> {
    let workspace = Workspace::at(tidy(&journal.top().join(&journal.facts.graph)), None);
    let Some(key) = journal.facts.key.as_ref().filter(|_| workspace.file.exists()) else {
        return Ok(false);
    };
    let document = workspace.read()?;
    if !document.is_legible() {
        let errors = errors_in(&document, &crate::graph::Dag::new(&document.topology));
        return Err(workspace.invalid(&document, &errors));
    }
    let node = document.topology.nodes.iter().find(|node| node.id == journal.facts.node);
    Ok(node.and_then(|node| node.receipt()).is_some_and(|receipt| receipt.key == *key))
}
