//! Taking a landing back: one that failed, or one whose process died.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::journal::Journal;
use super::{Offer, Work, files, names};
use crate::model::Id;
use crate::system::git::Repository;
use crate::system::paths::{friendly, tidy};
use crate::system::{Lock, Share, Yard, process};
use crate::workspace::snapshot::errors_in;
use crate::workspace::{Error, Result, Snapshot, Workspace, refuse_within_attempt};

impl Workspace {
    /// Undoes a landing that did not pass. `tried` are the nodes whose gates ran on it.
    pub(super) fn take_back(
        &self,
        journal: Journal,
        snapshot: &Snapshot,
        offer: &Offer,
        tried: &[Id],
    ) -> Result<()> {
        let mut changed = journal.changed_since()?;
        // A gate may format the files that it tests. Its changes are told from a person's by making
        // them again where there is no person.
        if let Work::Apart { worktree: Some(worktree), .. } = offer.work
            && let Some(site) = snapshot.site()
        {
            for node in tried
                .iter()
                .filter_map(|id| snapshot.dag.find(id.as_str()))
                .map(|at| snapshot.node(at))
            {
                let Some(gate) = node.command().filter(|_| !changed.is_empty()) else { continue };
                let limit = snapshot.topology.timeout_of(node).duration();
                let _ = process::shell(gate, &worktree.join(&site.prefix), limit, None);
                changed.retain(|path| {
                    let [here, there] =
                        [journal.top(), worktree].map(|top| files::state(top, path).ok());
                    here.is_none() || here != there
                });
            }
        }
        undo(journal, &changed)
    }

    /// Finishes or undoes the landing that a dead process left. The caller holds the landing lock.
    pub(in crate::workspace) fn recover(&self, repository: &Repository) -> Result<()> {
        let Some(journal) = Journal::read(repository)? else { return Ok(()) };
        // Its gate may still be running, and writing.
        Yard::clear_abandoned(&journal.facts.yard);
        if has_receipt(&journal)? {
            return journal.keep();
        }
        let (node, changed) = (journal.facts.node.clone(), journal.changed_since()?);
        undo(journal, &changed)?;
        (self.tell)(&format!("a landing of \"{node}\" was left unfinished, and has been undone"));
        Ok(())
    }

    pub(in crate::workspace) fn report_abandoned_landing(&self, snapshot: &Snapshot) {
        let repository = snapshot.repository().filter(super::is_open);
        let abandoned = repository.filter(|repository| !Lock::is_held(&repository.dir));
        match abandoned.map(|repository| Journal::read(&repository)) {
            Some(Ok(Some(journal))) if !has_receipt(&journal).unwrap_or(false) => {
                (self.tell)(&format!(
                    "a landing of \"{}\" was left unfinished, so these may hold work that no gate has passed: \
                 {}. The next command that writes will undo it",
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
        let (snapshot, _alone) = self.load_locked(Share::WithNobody)?;
        let journal =
            snapshot.repository().map(|repository| Journal::read(&repository)).transpose()?;
        let Some(journal) = journal.flatten() else { return Ok(None) };
        let node = journal.facts.node.clone();
        Yard::clear_abandoned(&journal.facts.yard);
        if has_receipt(&journal)? { journal.keep() } else { journal.close() }.map(|()| Some(node))
    }
}

fn undo(mut journal: Journal, spared: &BTreeSet<PathBuf>) -> Result<()> {
    let left = journal.undo(spared)?;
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

/// The journal may be of another graph in the same repository.
fn has_receipt(journal: &Journal) -> Result<bool> {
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
