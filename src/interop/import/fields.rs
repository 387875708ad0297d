//! One node, brought up to date with its task.
//!
//! The node's record says what the last import gave it. So there are three values for each field,
//! as in a merge: what only the file has changed is taken, and an edit made here always stays.

use std::collections::HashSet;

use crate::model::{Attribute, Imported, Invalid, Node, Parts, Record, Status};
use crate::proof::Digest;

/// The name under which the record holds the digest of a spec's notes.
pub const NOTES: &str = "notes";

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Title,
    Objective,
    Attribute(Attribute),
}

impl Field {
    /// Those that hold one value. Dependencies and files are merged item by item.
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

    /// Blank for the value that a new node has. Of a status, only what an author could have meant.
    fn get(self, node: &Node) -> String {
        match self {
            Self::Title => node.title.clone(),
            Self::Objective => node.objective.clone(),
            Self::Attribute(Attribute::Status) => match node.status {
                Status::Done | Status::Unproven => Status::Done.to_string(),
                Status::Killed | Status::Blocked => node.status.to_string(),
                _ => String::new(),
            },
            Self::Attribute(attribute) => node.get(attribute).unwrap_or_default(),
        }
    }

    fn set(self, node: &mut Node, value: String) -> Result<(), Invalid> {
        match self {
            Self::Title => node.title = value,
            Self::Objective => node.objective = value,
            Self::Attribute(attribute) => node.set(attribute, &value)?,
        }
        Ok(())
    }
}

/// Long enough to tell an edit, which is all that it has to do.
pub fn digest(value: &str) -> String {
    Digest::of(value).short().split_off(8)
}

/// The record of an import that gave `node`, and a spec with `notes`.
pub fn record(node: &Node, notes: Option<&str>, source: &str, key: &str) -> Imported {
    let values = Field::all().map(|field| (field.name(), field.get(node)));
    let values = values.chain(notes.map(|notes| (NOTES, notes.to_owned())));
    let given = values.filter(|(_, value)| !value.is_empty());
    Imported {
        source: source.to_owned(),
        key: (key != node.id.as_str()).then(|| key.to_owned()),
        deps: node.deps.clone(),
        files: node.files.clone(),
        fields: given.map(|(name, value)| (name.to_owned(), digest(&value))).collect::<Parts>(),
    }
}

/// Returns the fields that both sides have changed, which stay as they are. `is_done` says whether
/// the file calls a dependency finished.
pub fn update(
    node: &mut Node,
    theirs: &Node,
    now: &Imported,
    is_done: impl Fn(&str) -> bool,
) -> Result<Vec<&'static str>, Invalid> {
    let last = node.imported().cloned().unwrap_or_default();
    let mut kept = Vec::new();
    for field in Field::all() {
        let (ours, was) = (field.get(node), last.fields.get(field.name()));
        if was == now.fields.get(field.name()) || ours == field.get(theirs) {
            continue;
        }
        let is_status = field == Field::Attribute(Attribute::Status);
        // What a gate has shown outweighs what another tool was told.
        let is_judged = is_status
            && !theirs.is_set_aside()
            && !node.is_set_aside()
            && (node.failure().is_some() || node.receipt().is_some());
        if was == (!ours.is_empty()).then(|| digest(&ours)).as_ref() && !is_judged {
            field.set(node, field.get(theirs))?;
        } else {
            kept.push(field.name());
        }
    }

    // An edge to finished work holds nothing back, and to drop it would outdate a receipt.
    let is_proven = node.receipt().is_some();
    merge_list(&mut node.deps, &last.deps, &now.deps, |dep| is_proven && is_done(dep));
    merge_list(&mut node.files, &last.files, &now.files, |_| false);
    Ok(kept)
}

fn merge_list<T: Clone + Eq + std::hash::Hash>(
    ours: &mut Vec<T>,
    last: &[T],
    now: &[T],
    stays: impl Fn(&T) -> bool,
) {
    let [was, is] = [last, now].map(HashSet::<&T>::from_iter);
    ours.retain(|item| is.contains(item) || !was.contains(item) || stays(item));
    let has: HashSet<_> = ours.iter().cloned().collect();
    ours.extend(now.iter().filter(|item| !was.contains(item) && !has.contains(item)).cloned());
}

pub fn put_record(node: &mut Node, record: Imported) {
    if node.imported() != Some(&record) {
        node.records.retain(|record| !matches!(record, Record::Imported(_)));
        node.records.push(Record::Imported(record));
    }
}
