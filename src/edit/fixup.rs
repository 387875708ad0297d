//! Adds a node whose task is to make the whole gate pass.

use super::spec::{self, SpecNotes, create_spec};
use crate::model::{Id, Node, Observation, Origin, OriginKind, Record, Setting, Status};
use crate::proof::gate_digest;
use crate::workspace::{Result, Snapshot, Workspace};

const PROMPT: &str = "Every other task is done, and the gate of the whole job fails. Find out why \
    from its output, and make the smallest change to the project's own code that fixes it. Tests, \
    and the scripts that gates run, are protected. If one of those is what is wrong, ask.";

/// The fix-up to add, unless the job has had `th:max-repairs` of them since its last revision.
pub fn next_fixup(graph: &Snapshot) -> Option<Node> {
    let topology = &graph.topology;
    let earlier = topology.since_revision().iter().filter(|it| it.comes_from(OriginKind::Fixup));
    if earlier.count() >= topology.settings.max_repairs() as usize {
        return None;
    }
    let is_free =
        |id: &Id| graph.dag.find(id.as_str()).is_none() && !topology.tombstones.contains_key(id);
    let id = (1..).filter_map(|nth: u64| format!("fixup-{nth}").parse().ok()).find(is_free)?;
    let is_live = |at: &usize| graph.node(*at).status != Status::Killed;
    let has_live_dependent = graph.dag.has_dependent(|at| is_live(&at));
    let is_last = |at: &usize| is_live(at) && !has_live_dependent[*at];

    let mut node = Node::new(id);
    node.title = "Make the whole gate pass".into();
    node.verify = Some(topology.settings.get(Setting::Verify)?.to_owned());
    node.spec = Some(spec::default_path(&node.id));
    node.protect = topology.protected_paths();
    node.deps =
        graph.ids((0..topology.nodes.len()).filter(is_last)).iter().map(Id::to_string).collect();
    node.records.push(Record::Origin(Origin { how: OriginKind::Fixup, of: None, scope: None }));
    node.record_observation(Observation::Red, &gate_digest(&node));
    Some(node)
}

/// Adds the [`next_fixup`], and returns its id.
pub fn add_fixup(workspace: &Workspace) -> Result<Option<Id>> {
    let (added, _) = workspace.record(|before, draft| {
        let fixup = next_fixup(before);
        draft.topology.nodes.extend(fixup.clone());
        Ok(fixup)
    })?;
    if let Some(node) = &added {
        let notes = SpecNotes { prompt: PROMPT.into(), acceptance: Vec::new() };
        let _ = create_spec(workspace, node, &notes)
            .inspect_err(|it| workspace.context.warn(&it.message));
    }
    Ok(added.map(|node| node.id))
}
