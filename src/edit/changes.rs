//! New values for a node's fields, and the rules for setting them.

use crate::model::{
    Attribute, InvalidValue, Kind, Node, Record, Score, ScoreVerdict, Status, Topology,
};
use crate::workspace::{Error, Result};

/// New values for some of a node's fields, as typed.
#[derive(Debug, Default)]
pub struct NodeChanges {
    pub title: Option<String>,
    pub objective: Option<String>,
    pub attributes: Vec<(Attribute, String)>,
}

impl NodeChanges {
    pub fn is_empty(&self) -> bool {
        self.title.is_none() && self.objective.is_none() && self.attributes.is_empty()
    }

    pub fn apply(&self, node: &mut Node, topology: &Topology) -> Result<()> {
        let texts =
            self.attributes.iter().map(|(_, text)| text).chain(&self.title).chain(&self.objective);
        texts
            .into_iter()
            .try_for_each(|text| storable(text))
            .map_err(|invalid| Error::bad_value(format!("node \"{}\"", node.id), invalid))?;
        node.title = self.title.clone().unwrap_or(std::mem::take(&mut node.title));
        node.objective = self.objective.clone().unwrap_or(std::mem::take(&mut node.objective));
        for (attribute, text) in &self.attributes {
            node.set(*attribute, text).map_err(|invalid| {
                Error::bad_value(format!("node \"{}\", {attribute}", node.id), invalid)
            })?;
        }
        if self.sets_status() { check_status(node, topology) } else { Ok(()) }
    }

    pub fn sets_status(&self) -> bool {
        self.attributes.iter().any(|(attribute, _)| *attribute == Attribute::Status)
    }
}

pub fn storable(text: &str) -> Result<(), InvalidValue> {
    if text.contains('\0') {
        Err(InvalidValue::new("HTML cannot hold a NUL character", "remove it"))
    } else {
        Ok(())
    }
}

/// An author may write only the statuses that are not computed.
fn check_status(node: &Node, topology: &Topology) -> Result<()> {
    let id = &node.id;
    let fix = match node.status {
        Status::Todo | Status::Blocked | Status::Killed => return Ok(()),
        Status::Done if node.is_human() => format!("it has a human gate: run `topo approve {id}`"),
        Status::Done if node.kind == Kind::Milestone => {
            "a milestone is done when its dependencies are".into()
        }
        Status::Done if topology.settings.proof_is_required() => {
            format!("proof is required here: run `topo verify {id}`")
        }
        Status::Done => return Ok(()),
        Status::Doing => format!("lease it with `topo next --agent NAME --nodes {id}`"),
        _ => "set killed, blocked or todo".into(),
    };
    Err(Error::refused(
        format!("the status {} is computed, and cannot be set on \"{id}\"", node.status),
        fix,
    ))
}

/// A score was of the node as it was then defined.
pub fn outdate_score(old: &Node, node: &mut Node) {
    if !node.is_defined_as(old)
        && node.score().is_some()
        && node.veto().is_none()
        && node.receipt().is_none()
    {
        node.records
            .push(Record::Score(Score::unrated(ScoreVerdict::Outdated, "the node was redefined")));
    }
}
