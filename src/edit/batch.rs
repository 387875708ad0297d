//! Parses a JSON batch of nodes, hyperedges and criteria, and adds it to a graph.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::changes::NodeChanges;
use super::criteria::CriterionChanges;
use super::json::read_json;
use super::spec::{self, SpecNotes};
use crate::model::{
    Attribute, Hyperedge, HyperedgeKind, Id, Node, Record, Score, ScoreVerdict, Topology, list,
    text,
};
use crate::workspace::{Error, Result};

const SHAPE: &str = concat!(
    r#"send {"nodes": [{"id": "a", "verify": "make test"}], "#,
    r#""hyperedges": [{"id": "h", "members": ["a"]}]}"#
);

#[derive(Debug, Default)]
pub struct Batch {
    pub nodes: Vec<NewNode>,
    pub hyperedges: Vec<Hyperedge>,
    pub criteria: Vec<(Id, CriterionChanges)>,
}

#[derive(Debug)]
pub struct NewNode {
    pub id: Id,
    pub changes: NodeChanges,
    pub notes: SpecNotes,
}

impl Batch {
    /// Takes `{"nodes": […], "hyperedges": […]}`, a bare array of nodes, or a single node.
    pub fn from_json(json: &str) -> Result<Self> {
        let unreadable = |error| Error::usage(format!("the JSON cannot be read: {error}"), SHAPE);
        Self::from_value(read_json(json).map_err(unreadable)?)
    }

    pub fn from_value(value: Value) -> Result<Self> {
        let [nodes, hyperedges, criteria] = match value {
            Value::Object(mut lists) if !lists.contains_key("id") => {
                let all = ["nodes", "hyperedges", "criteria"]
                    .map(|key| lists.remove(key).unwrap_or_default());
                if let Some(key) = lists.keys().next() {
                    let message = format!("unknown key \"{key}\", and no \"id\" beside it");
                    return Err(Error::usage(message, SHAPE));
                }
                all
            }
            nodes => [nodes, Value::Null, Value::Null],
        };
        Ok(Self {
            nodes: each(nodes, "node", node)?,
            hyperedges: each(hyperedges, "hyperedge", hyperedge)?,
            criteria: each(criteria, "criterion", criterion)?,
        })
    }

    /// Adds the batch to `topology`. The caller must check that the resulting graph is valid.
    pub fn append_to(&self, topology: &mut Topology) -> Result<()> {
        for (id, changes) in &self.criteria {
            changes.append_to(topology, Some(id))?;
        }
        let criteria = topology.criteria.iter().map(|criterion| &criterion.id);
        let mut ids: HashSet<_> =
            topology.nodes.iter().map(|node| &node.id).chain(criteria).cloned().collect();
        for new in &self.nodes {
            if !ids.insert(new.id.clone()) {
                let fix = format!("choose another, or change it with `topo set {}`", new.id);
                return Err(Error::refused(format!("duplicate node id: {}", new.id), fix));
            }
            let node = new.make(topology)?;
            topology.nodes.push(node);
        }
        let mut ids: HashSet<_> = topology.hyperedges.iter().map(|edge| &edge.id).collect();
        if let Some(duplicate) = self.hyperedges.iter().find(|edge| !ids.insert(&edge.id)) {
            let message = format!("duplicate hyperedge id: {}", duplicate.id);
            return Err(Error::refused(message, "choose another, or remove the first"));
        }
        topology.hyperedges.extend_from_slice(&self.hyperedges);
        Ok(())
    }
}

type Fields = Map<String, Value>;

fn each<T>(value: Value, noun: &str, read: fn(Id, Fields) -> Result<T>) -> Result<Vec<T>> {
    let values = match value {
        Value::Null => Vec::new(),
        Value::Array(values) => values,
        one => vec![one],
    };
    let read_one = |(nth, value): (usize, Value)| {
        let invalid = |problem| Error::usage(format!("{noun} {} {problem}", nth + 1), SHAPE);
        let Value::Object(mut fields) = value else { return Err(invalid("is not an object")) };
        let id = fields.remove("id").ok_or_else(|| invalid("has no id"))?;
        let id: Id = scalar("id", &id)?.parse()?;
        let subject = format!("{noun} \"{id}\"");
        read(id, fields)
            .map_err(|error| Error { message: format!("{subject}: {}", error.message), ..error })
    };
    values.into_iter().enumerate().map(read_one).collect()
}

fn node(id: Id, fields: Fields) -> Result<NewNode> {
    let (mut changes, mut notes) = (NodeChanges::default(), SpecNotes::default());
    for (key, value) in &fields {
        match (key.as_str(), Attribute::from_word(key.trim_start_matches("data-"))) {
            ("title", _) => changes.title = Some(scalar(key, value)?),
            ("objective", _) => changes.objective = Some(scalar(key, value)?),
            ("prompt", _) => notes.prompt = scalar(key, value)?,
            ("acceptance", _) => notes.acceptance = items(key, value)?,
            (_, Some(attribute)) if attribute.is_list() => {
                changes.attributes.push((attribute, listed(key, value)?))
            }
            (_, Some(attribute)) => changes.attributes.push((attribute, scalar(key, value)?)),
            (_, None) => {
                let meant = Attribute::resembling(key)
                    .map(Attribute::as_str)
                    .or(text::nearest(key, ["title", "objective", "prompt", "acceptance"]));
                let keys = "a node's keys are the flags of `topo add --help`";
                return Err(unknown_key(key, meant, keys));
            }
        }
    }
    Ok(NewNode { id, changes, notes })
}

fn hyperedge(id: Id, fields: Fields) -> Result<Hyperedge> {
    let mut hyperedge = Hyperedge { id: id.to_string(), ..Hyperedge::default() };
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        if key == "kind" {
            hyperedge.kind = scalar(key, value)?.parse::<HyperedgeKind>()?.to_string();
        } else if let Some(list) = hyperedge.lists_mut().into_iter().find(|list| list.0 == key) {
            *list.1 = list::ids(&listed(key, value)?)?;
        } else {
            let keys = "a hyperedge has id, kind, members, deps and blocks";
            return Err(unknown_key(key, None, keys));
        }
    }
    Ok(hyperedge)
}

fn criterion(id: Id, fields: Fields) -> Result<(Id, CriterionChanges)> {
    let keys = "a criterion has id, text, source, capability and adjusted";
    let mut changes = CriterionChanges::default();
    for (key, value) in &fields {
        let text = scalar(key, value)?;
        match key.as_str() {
            "text" => changes.text = Some(text),
            "source" => changes.source = Some(text.parse()?),
            "capability" => changes.capability = Some(text),
            "adjusted" => changes.adjusted = Some(text),
            _ => return Err(unknown_key(key, None, keys)),
        }
    }
    Ok((id, changes))
}

fn unknown_key(key: &str, meant: Option<&str>, otherwise: &str) -> Error {
    let fix = meant.map_or(otherwise.to_owned(), |meant| format!("did you mean \"{meant}\"?"));
    Error::usage(format!("unknown key \"{key}\""), fix)
}

fn scalar(key: &str, value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        Value::Array(_) | Value::Object(_) => {
            Err(Error::usage(format!("\"{key}\" must be a single value"), "give a string"))
        }
    }
}

fn items(key: &str, value: &Value) -> Result<Vec<String>> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().filter(|value| !value.is_null()).map(|value| scalar(key, value)).collect()
}

/// Reads a list. An array's items are kept whole; a string is split as in the topology file.
fn listed(key: &str, value: &Value) -> Result<String> {
    if value.is_array() { Ok(list::write(&items(key, value)?)) } else { scalar(key, value) }
}

impl NewNode {
    pub fn make(&self, topology: &Topology) -> Result<Node> {
        let mut node = Node::new(self.id.clone());
        node.spec = Some(spec::default_path(&node.id));
        if let Some(veto) = topology.tombstones.get(&node.id).and_then(|old| old.veto.as_deref()) {
            node.records.push(Record::Score(Score::unrated(ScoreVerdict::Redirect, veto)));
        }
        self.changes.apply(&mut node, topology).map(|()| node)
    }
}
