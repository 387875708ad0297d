//! Adds, changes and removes criteria.

use super::result::EditResult;
use crate::model::{Attribute, Criterion, CriterionSource, Id, Topology, list, text};
use crate::workspace::{Error, Result, UpdateKind, Workspace, registry};

/// New values for some of a criterion's fields. Blank text clears a field.
#[derive(Debug, Default)]
pub struct CriterionChanges {
    pub text: Option<String>,
    pub source: Option<CriterionSource>,
    pub capability: Option<String>,
    pub adjusted: Option<String>,
}

impl CriterionChanges {
    fn apply(&self, criterion: &mut Criterion) -> Result<()> {
        let line = |text: &String| {
            Some(text::one_line(text).trim().to_owned()).filter(|line| !line.is_empty())
        };
        if let Some(text) = &self.text {
            criterion.text = line(text).unwrap_or_default();
        }
        criterion.source = self.source.unwrap_or(criterion.source);
        criterion.capability = self.capability.as_ref().map_or(criterion.capability.take(), line);
        criterion.adjusted = self.adjusted.as_ref().map_or(criterion.adjusted.take(), line);
        if criterion.text.is_empty() {
            let message = format!("the criterion {} says nothing", criterion.id);
            return Err(Error::usage(message, "say what is true when it is met"));
        }
        Ok(())
    }

    /// Adds a criterion and returns its id, which defaults to the next of `c1`, `c2`…
    pub fn append_to(&self, topology: &mut Topology, id: Option<&Id>) -> Result<Id> {
        let criteria = topology.criteria.iter().map(|criterion| &criterion.id);
        let ids: Vec<_> = criteria.chain(topology.nodes.iter().map(|node| &node.id)).collect();
        let numbers = ids.iter().filter_map(|id| id.as_str().strip_prefix('c')?.parse().ok());
        let last: u32 = numbers.max().unwrap_or(0);
        let id = id.cloned().map_or_else(|| format!("c{}", u64::from(last) + 1).parse(), Ok)?;
        if ids.contains(&&id) {
            let fix = "criteria and nodes share their ids; choose another";
            return Err(Error::refused(format!("the id {id} is taken"), fix));
        }
        let mut criterion = Criterion {
            id: id.clone(),
            text: String::new(),
            source: CriterionSource::default(),
            capability: None,
            adjusted: None,
        };
        self.apply(&mut criterion)?;
        topology.criteria.push(criterion);
        Ok(id)
    }
}

/// Finds a criterion's index. `2` means `c2`, unless a criterion has the id `2`.
fn find(topology: &Topology, id: &str) -> Result<usize> {
    let position = |id: &str| topology.criteria.iter().position(|it| it.id.as_str() == id);
    position(id).or_else(|| position(&format!("c{id}"))).ok_or_else(|| {
        let fix = "`topo criterion list` has their ids";
        Error::refused(format!("there is no criterion \"{id}\""), fix)
    })
}

pub fn add_criterion(
    workspace: &Workspace,
    id: Option<&Id>,
    changes: &CriterionChanges,
) -> Result<(Id, EditResult)> {
    check_capability(workspace, changes)?;
    let saved = workspace
        .update(UpdateKind::Edit, |_, draft| changes.append_to(&mut draft.topology, id))?;
    Ok((saved.value.clone(), EditResult::new(&saved, &[])))
}

pub fn set_criterion(
    workspace: &Workspace,
    id: &str,
    changes: &CriterionChanges,
) -> Result<EditResult> {
    check_capability(workspace, changes)?;
    let saved = workspace.update(UpdateKind::Edit, |before, draft| {
        changes.apply(&mut draft.topology.criteria[find(&before.topology, id)?])
    })?;
    Ok(EditResult::new(&saved, &[]))
}

pub fn remove_criterion(workspace: &Workspace, id: &str) -> Result<EditResult> {
    let saved = workspace.update(UpdateKind::Edit, |before, draft| {
        let id = draft.topology.criteria.remove(find(&before.topology, id)?).id;
        for node in &mut draft.topology.nodes {
            let mut served = node.satisfies();
            if served.extract_if(.., |served| served == id.as_str()).count() > 0 {
                node.set(Attribute::Satisfies, &served.join(" "))?;
            }
        }
        Ok(())
    })?;
    Ok(EditResult::new(&saved, &[]))
}

fn check_capability(workspace: &Workspace, changes: &CriterionChanges) -> Result<()> {
    let names = list::read(changes.capability.as_deref().unwrap_or_default())?;
    names.iter().try_for_each(|name| Ok(registry(Some(workspace))?.find(name).map(drop)?))
}
