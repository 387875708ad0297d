//! New values for a node's fields, and the rules for setting them.

use crate::model::{
    Attribute, InvalidValue, Kind, Node, Record, Score, ScoreVerdict, Status, Topology,
};
use crate::workspace::{Error, Result};

/// New values for some of a node's fields, as unparsed text.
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
        let values = self.attributes.iter().map(|(_, text)| text);
        for text in values.chain(&self.title).chain(&self.objective) {
            storable(text).map_err(|why| Error::bad_value(format!("node \"{}\"", node.id), why))?;
        }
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
    match text.contains('\0') {
        true => Err(InvalidValue::new("HTML cannot hold a NUL character", "remove it")),
        false => Ok(()),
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
    let message = format!("the status {} is computed, and cannot be set on \"{id}\"", node.status);
    Err(Error::refused(message, fix))
}

/// Marks the score as outdated if the node was redefined, since it rated the old definition.
pub fn outdate_score(old: &Node, node: &mut Node) {
    let is_scored = node.score().is_some() && node.veto().is_none();
    if !node.is_defined_as(old) && is_scored && node.receipt().is_none() {
        let score = Score::unrated(ScoreVerdict::Outdated, "the node was redefined");
        node.records.push(Record::Score(score));
    }
}
