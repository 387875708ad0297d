//! Explains each node's state, and chooses the next node or command.

use std::cmp::Reverse;

use crate::model::{
    AttemptRecord, Attribute, Hold, Kind, Lease, Node, Observation, Outcome, Record, Score, State,
    text,
};
use crate::policy::budget::Budget;
use crate::proof::{self, Assessment, Change, Keys, NodeAssessment, gate_digest};
use crate::workspace::{Result, Snapshot};

/// How much of a question fits in a line about its node. `topo show` has all of it.
const MAX_QUESTION_CHARS: usize = 600;

/// What has changed since the node's receipt.
pub fn changes(
    snapshot: &Snapshot,
    assessment: &Assessment,
    keys: &mut Keys,
    at: usize,
) -> Result<Vec<Change>> {
    let node = snapshot.node(at);
    let is_outdated = !assessment[at].receipt_matches && !node.is_killed_or_blocked();
    match node.receipt().filter(|_| is_outdated) {
        Some(receipt) => Ok(proof::changes(node, receipt, &keys.receipt_like(at, receipt)?)),
        None => Ok(Vec::new()),
    }
}

/// Explains the node's state. `changes` are those since its receipt, if the caller has them.
pub fn why(snapshot: &Snapshot, assessment: &Assessment, at: usize, changes: &[Change]) -> String {
    let (node, assessed) = (snapshot.node(at), &assessment[at]);
    let reason = |word: &str| match node.get(Attribute::Reason) {
        Some(reason) => format!("{word}: {reason}"),
        None => format!("its author {word} it"),
    };
    let with_state = |dep: usize| format!("{} ({})", snapshot.node(dep).id, assessment[dep].state);
    let needs = || text::some(assessment.needs(&snapshot.dag, at).into_iter().map(with_state));
    let since =
        if changes.is_empty() { String::new() } else { format!(": {}", text::some(changes)) };
    let attempts = Budget::of_attempts(&snapshot.topology, node);

    let why = match (assessed.state, assessed.hold) {
        (State::Killed, _) => return reason("killed"),
        (_, Some(Hold::Blocked)) => reason("blocked"),
        (_, Some(Hold::Approval)) if node.receipt().is_some() => {
            format!("it needs approving again{since}")
        }
        (_, Some(Hold::Approval)) => "it needs a person's approval".into(),
        (_, Some(Hold::Redefined)) => format!(
            "it is a once step that was proven, then redefined{since}. \
             Verify it again, undo the edit, or have it redone with --status todo"
        ),
        (_, Some(hold)) => why_held(node, hold),
        (State::Done, _) if node.kind == Kind::Milestone => "its dependencies are satisfied".into(),
        (State::Done, _) if node.once => "it was proven once, and is not rechecked".into(),
        (State::Done, _) if node.is_test_red() => "it wrote a test, which was seen to fail".into(),
        (State::Done, _) => "its receipt matches the present files".into(),
        (State::Doing, _) => match snapshot.leases.get(&node.id) {
            Some(Lease { runner: Some(_), agent, .. }) => {
                format!("`topo run` has given it to {agent}")
            }
            Some(Lease { agent, expires, .. }) => format!("leased to {agent} until {expires:.0}"),
            None => String::new(),
        },
        (State::Stale, _) if assessed.receipt_matches => "its receipt still matches".into(),
        (State::Stale, _) if since.is_empty() => {
            "it was proven, and since then something changed".into()
        }
        (State::Stale, _) => format!("it was proven, and since then{since}"),
        (State::Unproven, _) => "the file calls it done, and it has no receipt".into(),
        (State::Waiting, _) => return format!("it needs {}", needs()),
        (State::Ready, _) if node.objections().next().is_some() && node.failure().is_none() => {
            "its test was disputed, and is to be corrected".into()
        }
        (State::Exhausted, _) => format!("it has spent {attempts} attempts"),
        (State::Ready | State::Held, _) => match node.failure() {
            Some(failure) if node.attempts().last().is_some_and(is_more_than_a_gate) => {
                format!("its last attempt failed: {}", failure.cause)
            }
            Some(failure) => format!("its gate last failed: {}", failure.cause),
            None => "nothing blocks it".into(),
        },
    };
    if assessed.unblocked { why } else { format!("{why}; it needs {}", needs()) }
}

pub fn next_command(snapshot: &Snapshot, assessment: &Assessment, at: usize) -> Option<String> {
    let (node, assessed) = (snapshot.node(at), &assessment[at]);
    let (id, is_imported) = (&node.id, node.imports().next().is_some());
    let lacks_required_gate = snapshot.topology.settings.proof_is_required() && !node.has_gate();
    Some(match (assessed.state, assessed.hold) {
        (State::Done | State::Killed, _) => return None,
        // Without a gate, the node could not be unblocked.
        (_, Some(Hold::Blocked)) if lacks_required_gate && !node.awaits_gate() => {
            format!("topo set {id} --status todo --verify 'COMMAND'")
        }
        (_, Some(hold)) => fix_for_hold(node, hold),
        (State::Waiting, _) => {
            format!("topo show {}", snapshot.node(*assessment.needs(&snapshot.dag, at).first()?).id)
        }
        _ if node.is_human() => "topo verify --stale".into(),
        (State::Unproven, _) if node.command().is_none() && is_imported => "topo adopt".into(),
        _ if node.command().is_none() && is_imported => "topo plan --gates".into(),
        _ if node.command().is_none() => format!("topo set {id} --verify 'COMMAND'"),
        _ => match snapshot.leases.get(id) {
            Some(lease) if lease.runner.is_some() => "topo status".into(),
            Some(lease) => format!("topo verify {id} --agent {}", text::shell_word(&lease.agent)),
            None => format!("topo verify {id}"),
        },
    })
}

/// The first command to suggest for a stuck node. An exhausted node gets `topo show`, because its
/// last failure decides which of several fixes applies.
pub fn first_command(snapshot: &Snapshot, assessment: &Assessment, at: usize) -> String {
    let next = next_command(snapshot, assessment, at);
    next.filter(|_| assessment[at].state != State::Exhausted)
        .unwrap_or_else(|| format!("topo show {}", snapshot.node(at).id))
}

/// The nodes that no worker or recheck can advance: held, exhausted, or behind a killed node.
pub fn needing_a_person(snapshot: &Snapshot, assessment: &Assessment) -> Vec<usize> {
    let mut stranded = vec![false; snapshot.dag.vertices()];
    for &vertex in snapshot.dag.order() {
        let is_dead = |dep: usize| {
            assessment.get(dep).map_or(stranded[dep], |assessed| assessed.state == State::Killed)
        };
        stranded[vertex] = snapshot.dag.before(vertex).any(is_dead);
    }
    let is_theirs = |&at: &usize| {
        matches!(assessment[at].state, State::Held | State::Exhausted)
            || (stranded[at] && assessment[at].remains())
    };
    (0..assessment.len()).filter(is_theirs).collect()
}

/// The ready nodes: by priority, then by the longest remaining chain, then in document order.
pub fn ready_in_order(snapshot: &Snapshot, assessment: &Assessment) -> Vec<usize> {
    let chains = snapshot.dag.chain_lengths(|at| assessment[at].remains());
    let mut ready = assessment.in_state(State::Ready);
    ready.sort_by_key(|&at| (snapshot.node(at).rank(), Reverse(chains[at])));
    ready
}

/// Whether the node's present gate has failed and then passed on the same files.
pub fn is_flaky(node: &Node) -> bool {
    // Most nodes have no such record, and are spared the digest.
    let is_flake =
        |it: &Record| matches!(it, Record::Seen(seen) if seen.observation == Observation::Flaky);
    node.records.iter().any(is_flake) && node.has_observed(Observation::Flaky, &gate_digest(node))
}

/// The command that advances an unsealed graph, if there is one.
pub fn next_step(assessment: &Assessment) -> Option<&'static str> {
    if assessment.is_empty() {
        Some("topo add ID --files PATHS --verify 'COMMAND'")
    } else if assessment.all_done() {
        Some("topo seal")
    } else if assessment.iter().any(NodeAssessment::is_due) {
        Some("topo verify --stale")
    } else {
        let has_ready = assessment.iter().any(|node| node.state == State::Ready);
        has_ready.then_some("topo next --agent NAME")
    }
}

fn is_more_than_a_gate(attempt: &AttemptRecord) -> bool {
    attempt.was_run() || matches!(attempt.outcome.parse(), Ok(Outcome::GaveUp | Outcome::Refuted))
}

/// Explains a hold, using only what the node itself records.
pub fn why_held(node: &Node, hold: Hold) -> String {
    let reason = node.recorded_hold(&gate_digest(node)).map_or("", |held| &held.reason);
    match hold {
        Hold::PassesBeforeWork => {
            "its gate is green before any work, and was never seen red, so it proves nothing".into()
        }
        Hold::Changed => "its definition changed during an attempt, which was not landed".into(),
        Hold::Interrupted => {
            "it is a once step whose attempt did not land, and may be partly done".into()
        }
        Hold::Score => "it is high-risk, and its plan has not been scored".into(),
        Hold::Redirected => {
            let veto = node.veto().map(Score::explanation).unwrap_or_default();
            format!("its plan was vetoed ({veto})")
        }
        Hold::FalsePremise => format!("its map found a false premise: {reason}"),
        Hold::Security => format!("a security review found something critical: {reason}"),
        Hold::Question => {
            let question = node.open_question().map(ToString::to_string).unwrap_or_default();
            text::clip(&text::one_line(&question), MAX_QUESTION_CHARS)
        }
        Hold::GaveUp => format!("its workers gave up twice without changing anything: {reason}"),
        Hold::Blocked | Hold::Approval | Hold::Redefined => format!("it is held ({hold})"),
    }
}

pub fn fix_for_hold(node: &Node, hold: Hold) -> String {
    let id = &node.id;
    match hold {
        Hold::Blocked if node.awaits_gate() => format!("topo set {id} --verify 'COMMAND'"),
        Hold::Blocked | Hold::Changed | Hold::Interrupted | Hold::Security | Hold::GaveUp => {
            format!("topo set {id} --status todo")
        }
        Hold::PassesBeforeWork => format!("topo set {id} --verify 'COMMAND'"),
        Hold::Question => node.open_question().map(|it| it.answer_command(id)).unwrap_or_default(),
        Hold::Approval => format!("topo approve {id}"),
        Hold::Redefined => format!("topo verify {id}"),
        Hold::Score => format!("topo score {id} --cooperation N --defection N"),
        Hold::Redirected => format!("topo repair {id}"),
        Hold::FalsePremise => format!("topo set {id} --status killed"),
    }
}
