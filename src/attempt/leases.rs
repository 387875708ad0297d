//! Leases and releases nodes. Picking and leasing share one lock, so no node gets two workers.

use jiff::Timestamp;

use crate::gate::{GateRunner, GateSelection, GateSettings};
use crate::graph::Overlap;
use crate::model::{Id, Lease, Span, State, text};
use crate::proof::{Assessment, pins};
use crate::query;
use crate::workspace::{Error, Result, Snapshot, Workspace};

pub struct LeaseRequest<'a> {
    pub agent: &'a str,
    /// The nodes to lease, all or none. If empty, the best ready node is picked.
    pub nodes: &'a [String],
    pub ttl: Span,
}

impl LeaseRequest<'_> {
    /// How long a lease lasts by default.
    pub const TTL: &'static str = "1h";
}

/// Returns the leased nodes, which may be none, and the graph with their leases.
pub fn lease(
    workspace: &Workspace,
    request: &LeaseRequest,
    settings: GateSettings,
) -> Result<(Vec<usize>, Snapshot)> {
    let (snapshot, _lock) = workspace.lock_shared()?;
    snapshot.find_all(request.nodes)?;
    GateRunner::new(workspace, GateSelection::Unleased, settings).prove(snapshot)?;

    workspace.record(|before, draft| {
        let mut keys = before.keys();
        let assessment = before.assess(&mut keys)?;
        let picked = if request.nodes.is_empty() {
            pick(before, &assessment).into_iter().collect()
        } else {
            shard(before, &assessment, request)?
        };
        let expires =
            Timestamp::now().checked_add(request.ttl.duration()).unwrap_or(Timestamp::MAX);
        for &at in &picked {
            pins::pin(&mut draft.topology.nodes[at], &mut keys.tree)?;
            let lease =
                Lease { agent: request.agent.into(), expires, runner: None, in_checkout: false };
            draft.leases.insert(before.node(at).id.clone(), lease);
        }
        Ok(picked)
    })
}

/// Ends the leases on `ids`, or all of `agent`'s if `ids` is empty. Costs no attempt.
pub fn release(workspace: &Workspace, ids: &[String], agent: Option<&str>) -> Result<Vec<Id>> {
    let released = workspace.record(|before, draft| {
        before.find_all(ids)?;
        let is_theirs = |lease: &Lease| agent.is_none_or(|agent| agent == lease.agent);
        let mut named = ids.iter().filter_map(|id| before.leases.get_key_value(id.as_str()));
        if let Some((id, lease)) = named.find(|(_, lease)| !is_theirs(lease)) {
            let why = format!("node \"{id}\" is leased to {}", lease.agent);
            return Err(Error::refused(why, "leave out --agent to release it anyway"));
        }
        let is_selected = |id: &Id, lease: &mut Lease| {
            is_theirs(lease) && (ids.is_empty() || ids.iter().any(|named| named == id.as_str()))
        };
        Ok(draft.leases.extract_if(.., is_selected).map(|(id, _)| id).collect())
    });
    Ok(released?.0)
}

/// For each node, one of `leased` whose files overlap its own.
fn overlapping(snapshot: &Snapshot, leased: impl Iterator<Item = usize>) -> Vec<Option<usize>> {
    Overlap::new(snapshot.topology.nodes.iter().map(|node| &node.files)).overlapping(leased)
}

fn pick(snapshot: &Snapshot, assessment: &Assessment) -> Option<usize> {
    let overlapping = overlapping(snapshot, assessment.in_state(State::Doing).into_iter());
    query::ready_in_order(snapshot, assessment).into_iter().find(|&at| overlapping[at].is_none())
}

/// Checks that the named nodes can all be leased. They may share files, since one worker takes them
/// all. Done nodes are skipped, and the worker's own leases are renewed.
fn shard(
    snapshot: &Snapshot,
    assessment: &Assessment,
    request: &LeaseRequest,
) -> Result<Vec<usize>> {
    let holder =
        |at: usize| snapshot.leases.get(&snapshot.node(at).id).map(|lease| lease.agent.as_str());
    let leased = assessment.in_state(State::Doing).into_iter();
    let overlapping = overlapping(snapshot, leased.filter(|&at| holder(at) != Some(request.agent)));
    let mut nodes = snapshot.find_all(request.nodes)?;
    nodes.retain(|&at| !assessment[at].satisfied);

    let obstacle = |&at: &usize| {
        let id = &snapshot.node(at).id;
        match (assessment[at].state, holder(at), overlapping[at]) {
            (State::Doing, Some(agent), _) => {
                (agent != request.agent).then(|| format!("{id} is leased to {agent}"))
            }
            (State::Ready, _, other) => other.map(|other| {
                format!("{id} shares a file with {}, which is leased", snapshot.node(other).id)
            }),
            (state, ..) => Some(format!("{id} is {state}")),
        }
    };
    let obstacles: Vec<_> = nodes.iter().filter_map(obstacle).collect();
    if obstacles.is_empty() {
        return Ok(nodes);
    }
    let fix = "`topo frontier --shard N --pack` gives shards that can be";
    Err(Error::refused(format!("nothing was leased: {}", text::some(obstacles)), fix))
}
