//! Undoes a landing that failed, and recovers one whose process died.

use super::files::names;
use super::log::{FileStates, UndoLog, is_open};
use crate::graph::Dag;
use crate::model::Id;
use crate::system::git::Repository;
use crate::system::paths::friendly;
use crate::system::{Lock, TempRoot};
use crate::workspace::read::errors_in;
use crate::workspace::{Context, Error, Result, Snapshot, Workspace};

impl Workspace {
    /// Finishes or undoes the landing that a dead process left. The caller holds the landing lock.
    pub fn recover(&self, repository: &Repository) -> Result<()> {
        let Some(undo_log) = UndoLog::read(repository)? else { return Ok(()) };
        // The landing's gate may still be running and writing files.
        TempRoot::clear_abandoned(&undo_log.record.temp_root);
        if has_receipt(&undo_log)? {
            return undo_log.keep();
        }
        let node = undo_log.record.node.clone();
        self.undo(undo_log, &FileStates::new())?;
        let message = format!("a landing of \"{node}\" was left unfinished, and has been undone");
        self.context.warn(message);
        Ok(())
    }

    pub fn report_abandoned_landing(&self, snapshot: &Snapshot) {
        let repository = snapshot.repository().filter(is_open);
        let abandoned = repository.filter(|repository| !Lock::is_held(&repository.dir));
        match abandoned.map(|repository| UndoLog::read(&repository)) {
            Some(Ok(Some(undo_log))) if !has_receipt(&undo_log).unwrap_or(false) => {
                let (node, files) = (&undo_log.record.node, names(undo_log.paths()));
                self.context.warn(format!(
                    "a landing of \"{node}\" was left unfinished, so these may hold work that no \
                     gate has passed: {files}. The next command that writes will undo it, or say \
                     why it cannot"
                ))
            }
            Some(Err(error)) => self.context.warn(&error.message),
            _ => {}
        }
    }

    pub fn undo(&self, mut undo_log: UndoLog, made: &FileStates) -> Result<()> {
        let node = undo_log.record.node.clone();
        if undo_log.has_head_moved() {
            self.context.warn(format!(
                "HEAD moved during a landing of \"{node}\" that did not pass, \
                 so a commit may hold its work: {}",
                names(undo_log.paths())
            ));
        }
        let left = undo_log.undo(made, &self.context)?;
        if left.is_empty() {
            return undo_log.close();
        }
        undo_log.leave_open_for(&left)?;
        let (left, earlier) = (names(&left), friendly(&undo_log.earlier()));
        let message = format!(
            "the landing of \"{node}\" cannot be undone, since something else has changed {left}"
        );
        let fix = format!(
            "put them back as they are in {earlier} (one that is not there was new), \
             or leave them as they stand with `topo land --keep`"
        );
        Err(Error::stuck(message, fix))
    }
}

/// Whether the landing's receipts were saved. The log may belong to another graph in the repository.
pub fn has_receipt(undo_log: &UndoLog) -> Result<bool> {
    let file = path_clean::clean(undo_log.top().join(&undo_log.record.graph));
    let workspace = Workspace::at(&Context::default(), file, None);
    let Some(key) = undo_log.record.key.as_ref().filter(|_| workspace.file.exists()) else {
        return Ok(false);
    };
    let document = workspace.read()?;
    if !document.is_parsed() {
        let errors = errors_in(&document, &Dag::new(&document.topology));
        return Err(workspace.invalid(&document, &errors));
    }
    let has = |id: &Id, key: &String| {
        let node = document.topology.nodes.iter().find(|node| node.id == *id);
        node.and_then(|node| node.receipt()).is_some_and(|receipt| receipt.key == *key)
    };
    Ok(has(&undo_log.record.node, key) && undo_log.record.others.iter().all(|it| has(&it.0, &it.1)))
}
