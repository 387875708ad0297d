//! Pins: what a node's protected paths held before its work began.

use super::explain::{self, Change};
use super::tree::{Tree, TreeError};
use crate::model::{Node, Parts, Pattern, Pin, Record};

/// Pins each protected path that has no pin, and drops the pins of paths no longer protected.
pub fn pin(node: &mut Node, tree: &mut Tree) -> Result<(), TreeError> {
    let protect = node.protect.clone();
    node.records.retain(|record| !matches!(record, Record::Pin(pin) if !protect.iter().any(|path| path.path() == pin.path.path())));
    for path in protect {
        if node.pin(&path).is_none() {
            node.records.push(Record::Pin(Pin { files: tree.listing(&path)?.parts(&path), path }));
        }
    }
    Ok(())
}

pub fn unpin(node: &mut Node) {
    node.records.retain(|record| !matches!(record, Record::Pin(_)));
}

/// How the protected files differ from their pins.
pub fn broken(node: &Node, tree: &mut Tree) -> Result<Vec<Change>, TreeError> {
    let mut changes = Vec::new();
    for pin in node.protect.iter().filter_map(|path| node.pin(path)) {
        changes
            .extend(explain::differences(&pin.files, &tree.listing(&pin.path)?.parts(&pin.path)));
    }
    Ok(changes)
}

/// Accepts the changes that another node, which names them in `written`, has made to this one's
/// protected files. Changes to any other file still break the pin.
pub fn follow(node: &mut Node, written: &[Pattern], tree: &mut Tree) -> Result<(), TreeError> {
    for record in &mut node.records {
        let Record::Pin(pin) = record else { continue };
        if !written.iter().any(|path| path.overlaps(&pin.path)) {
            continue;
        }
        let now = tree.listing(&pin.path)?.parts(&pin.path);
        // A folder that is pinned as one digest cannot say which of its files changed.
        let is_theirs =
            |name: &str| name == pin.path.as_ref() || written.iter().any(|path| path.covers(name));
        let mut files: Parts = pin
            .files
            .iter()
            .filter(|(name, _)| !is_theirs(name))
            .map(|(name, digest)| (name.clone(), digest.clone()))
            .collect();
        files.extend(now.into_iter().filter(|(name, _)| is_theirs(name)));
        pin.files = files;
    }
    Ok(())
}
