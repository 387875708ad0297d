//! Updates one node from its task in the imported file.
//!
//! The node's import record holds the values from the last import, so each field gets a three-way
//! merge: a change made only in the file is applied, and an edit to the topology is always kept.

use std::collections::HashSet;

use super::matching::OwnState;
use crate::edit::imported::digest;
use crate::model::{Attribute, ImportRecord, InvalidValue, Kind, Node, Record, Status};
use crate::workspace::Result;

/// The name under which the record holds the digest of a spec's notes.
pub const NOTES: &str = "notes";
/// The name under which the record says that the task had left the file.
const REMOVED: &str = "removed";

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Title,
    Objective,
    Attribute(Attribute),
}

impl Field {
    /// The fields that hold one value. Dependencies and files are merged item by item.
    fn all() -> impl Iterator<Item = Self> {
        let single =
            Attribute::ALL.iter().filter(|it| !matches!(it, Attribute::Deps | Attribute::Files));
        [Self::Title, Self::Objective].into_iter().chain(single.copied().map(Self::Attribute))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Title => "title",
            Self::Objective => "objective",
            Self::Attribute(attribute) => attribute.as_str(),
        }
    }

    /// The field's value, or blank for the default. Statuses that only `topo` sets are also blank.
    fn get(self, node: &Node) -> String {
        match self {
            Self::Title => node.title.clone(),
            Self::Objective => node.objective.clone(),
            Self::Attribute(Attribute::Status) => match node.status {
                Status::Done | Status::Unproven if node.kind == Kind::Milestone => String::new(),
                Status::Done | Status::Unproven => Status::Done.to_string(),
                Status::Killed | Status::Blocked => node.status.to_string(),
                _ => String::new(),
            },
            Self::Attribute(attribute) => node.get(attribute).unwrap_or_default(),
        }
    }

    fn set(self, node: &mut Node, value: String) -> Result<(), InvalidValue> {
        match self {
            Self::Title => node.title = value,
            Self::Objective => node.objective = value,
            Self::Attribute(attribute) => node.set(attribute, &value)?,
        }
        Ok(())
    }
}

/// Builds the record of an import that produced `node` and a spec with `notes`.
pub fn record(node: &Node, notes: Option<&str>, source: &str, key: &str) -> ImportRecord {
    let values = Field::all().map(|field| (field.name(), field.get(node)));
    let given = values.filter(|(_, value)| !value.is_empty()).map(|(name, it)| (name, digest(&it)));
    let given = given.chain(notes.map(|notes| (NOTES, digest_notes(notes))));
    ImportRecord {
        source: source.to_owned(),
        key: (key != node.id.as_str()).then(|| key.to_owned()),
        deps: node.deps.clone(),
        inferred: Vec::new(),
        files: node.files.clone(),
        fields: given.map(|(name, digest)| (name.to_owned(), digest)).collect(),
    }
}

/// The digest of a spec's notes. Ignores checkbox ticks, so ticking one is not an edit.
pub fn digest_notes(notes: &str) -> String {
    digest(&notes.replace("- [x] ", "- [ ] ").replace("- [X] ", "- [ ] "))
}

pub fn own_state(node: &Node, record: &ImportRecord) -> OwnState {
    let is_edited = |field: Field| {
        let (ours, is_hold) = (
            field.get(node),
            [Attribute::Status, Attribute::Reason].map(Field::Attribute).contains(&field),
        );
        record.fields.get(field.name()) != (!ours.is_empty()).then(|| digest(&ours)).as_ref()
            && !(is_hold && node.awaits_gate())
    };
    let is_finished =
        matches!(node.status, Status::Done | Status::Unproven) && node.kind != Kind::Milestone;
    if node.receipt().is_some() || (is_finished && is_edited(Field::Attribute(Attribute::Status))) {
        OwnState::Finished
    } else if node.records.len() > node.imports().count()
        || node.files != record.files
        || Field::all().any(is_edited)
    {
        OwnState::Edited
    } else {
        OwnState::None
    }
}

pub fn was_removed(record: &ImportRecord) -> bool {
    record.fields.contains_key(REMOVED)
}

/// Notes that the node's task has left the file, and gives an open node `status` so that no worker
/// gets it. The record gets that status too, so the node reopens if the task comes back.
pub fn mark_removed(
    node: &mut Node,
    mut record: ImportRecord,
    status: Status,
) -> Result<(), InvalidValue> {
    if Field::Attribute(Attribute::Status).get(node).is_empty() && !was_removed(&record) {
        for (attribute, value) in
            [(Attribute::Status, status.as_str()), (Attribute::Reason, "no longer in its plan")]
        {
            node.set(attribute, value)?;
            record.fields.insert(attribute.to_string(), digest(value));
        }
    }
    record.fields.insert(REMOVED.into(), "yes".into());
    put_record(node, record);
    Ok(())
}

/// Merges `theirs` into `node`. Returns the fields that both sides changed, which keep their value.
pub fn update(
    node: &mut Node,
    theirs: &Node,
    last: &ImportRecord,
    now: &ImportRecord,
) -> Result<Vec<&'static str>, InvalidValue> {
    let mut kept = Vec::new();
    for field in Field::all() {
        let (ours, was) = (field.get(node), last.fields.get(field.name()));
        // If the node's status was kept, keep its reason too.
        let is_moot = field == Field::Attribute(Attribute::Reason) && kept.contains(&"status");
        if was == now.fields.get(field.name()) || ours == field.get(theirs) || is_moot {
            continue;
        }
        let mut is_theirs = was == (!ours.is_empty()).then(|| digest(&ours)).as_ref();
        if field == Field::Attribute(Attribute::Status) && !node.is_killed_or_blocked() {
            // The file may finish or kill a task even after its hold was released in the topology.
            // But a gate's result takes precedence over a status recorded in another tool.
            let has_ended = matches!(theirs.status, Status::Done | Status::Killed);
            is_theirs |= has_ended && ours.is_empty() && was != Some(&digest("done"));
            is_theirs &= theirs.is_killed_or_blocked()
                || (node.failure().is_none() && node.receipt().is_none());
        }
        if is_theirs { field.set(node, field.get(theirs))? } else { kept.push(field.name()) }
    }
    Ok(kept)
}

/// Applies the file's changes from `last` to `now` to `ours`, except for `settled` items.
pub fn merge_list<T: Clone + Eq + std::hash::Hash>(
    ours: &mut Vec<T>,
    last: &[T],
    now: &[T],
    settled: impl Fn(&T) -> bool,
) {
    let [was, is] = [last, now].map(HashSet::<&T>::from_iter);
    ours.retain(|item| is.contains(item) || !was.contains(item) || settled(item));
    let has: HashSet<_> = ours.iter().cloned().collect();
    let is_new = |item: &&T| !was.contains(item) && !has.contains(item) && !settled(item);
    ours.extend(now.iter().filter(is_new).cloned());
}

pub fn put_record(node: &mut Node, record: ImportRecord) {
    if node.imports().all(|it| *it != record) {
        node.records.retain(|it| !matches!(it, Record::Imported(it) if it.source == record.source));
        node.records.push(Record::Imported(record));
    }
}
