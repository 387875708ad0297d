//! Checks that the nodes named in a request can be proven.

use super::advice::{fix_for_hold, why_held};
use crate::model::{Kind, Node};
use crate::policy::trust;
use crate::workspace::{Error, Result, Snapshot};

/// Finds the named nodes, without duplicates. Fails if one has no gate command.
pub fn gated(snapshot: &Snapshot, ids: &[String]) -> Result<Vec<usize>> {
    let mut nodes = snapshot.find_all(ids)?;
    nodes.sort_unstable();
    nodes.dedup();
    let mut named = nodes.iter().map(|&at| snapshot.node(at));
    let Some(node) = named.find(|node| node.command().is_none()) else { return Ok(nodes) };
    let id = &node.id;
    let (problem, fix) = if node.is_human() {
        ("has a human gate", format!("a person passes it with `topo approve {id}`"))
    } else if node.kind == Kind::Milestone {
        ("is a milestone, and has no gate", "it is done when its dependencies are".into())
    } else {
        ("has no gate", format!("give it one with `topo set {id} --verify 'COMMAND'`"))
    };
    Err(Error::refused(format!("node \"{id}\" {problem}"), fix))
}

/// Fails if the node is killed or blocked, or if its plan is vetoed or still needs a score.
pub fn check_provable(snapshot: &Snapshot, node: &Node) -> Result<()> {
    check_live(node)?;
    let Some(hold) = trust::blocking_hold(node, &snapshot.topology.settings) else { return Ok(()) };
    let message = format!("node \"{}\" is held: {}", node.id, why_held(node, hold));
    Err(Error::refused(message, fix_for_hold(node, hold)))
}

pub fn check_live(node: &Node) -> Result<()> {
    let Node { id, status, .. } = node;
    if !node.is_killed_or_blocked() {
        return Ok(());
    }
    let fix = format!("bring it back with `topo set {id} --status todo`");
    Err(Error::refused(format!("node \"{id}\" is {status}"), fix))
}

pub fn landable<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Node> {
    gated(snapshot, &[id.to_owned()])?;
    let node = snapshot.node(snapshot.find(id)?);
    check_provable(snapshot, node).map(|()| node)
}
