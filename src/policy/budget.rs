//! How many attempts and repairs a node has spent, and how many it is allowed.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::trust;
use crate::model::{Id, Node, Outcome, Record, Score, Setting, Tombstone, Topology};

const DEFAULT_ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Budget {
    pub spent: u32,
    /// The limit, or `None` if there is none.
    pub allowed: Option<u32>,
}

impl Budget {
    /// The node's attempt budget. A repair resets it; repairs have their own limit.
    pub fn of_attempts(topology: &Topology, node: &Node) -> Self {
        let (records, was_repaired) = node.since_repair();
        let tombstone = topology.tombstones.get(&node.id).filter(|_| !was_repaired);
        let usual = topology
            .effort(Some(node))
            .map_or(Some(DEFAULT_ATTEMPTS), |effort| effort.defaults().attempts);
        let is_costly = |record: &&Record| match record {
            Record::Attempt(attempt) => attempt.outcome != Outcome::Proven.as_str(),
            _ => false,
        };
        Self {
            spent: plus(
                tombstone.map_or(0, |tombstone| tombstone.attempts),
                records.iter().filter(is_costly),
            ),
            allowed: node.max_attempts.or(topology.settings.count(Setting::MaxAttempts)).or(usual),
        }
    }

    /// The repair budget, shared by a node and all nodes from its repairs, even removed ones.
    pub fn of_repairs(topology: &Topology, node: &Node) -> Self {
        let scope = scope_of(topology, node);
        let removed = topology
            .tombstones
            .iter()
            .filter(|(id, tombstone)| tombstone.scope.as_ref().unwrap_or(id) == scope);
        let removed =
            removed.fold(0, |spent: u32, (_, tombstone)| spent.saturating_add(tombstone.repairs));
        let living = topology.nodes.iter().filter(|other| scope_of(topology, other) == scope);
        Self {
            spent: plus(removed, living.flat_map(Node::repairs)),
            allowed: Some(topology.settings.max_repairs()),
        }
    }

    pub fn is_spent(self) -> bool {
        self.allowed.is_some_and(|allowed| self.spent >= allowed)
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.spent)?;
        self.allowed.map_or(Ok(()), |allowed| write!(f, " of {allowed}"))
    }
}

fn plus(count: u32, more: impl Iterator) -> u32 {
    more.fold(count, |count, _| count.saturating_add(1))
}

/// The id of the node whose repair originally led to `node`, or else `node`'s own id.
pub fn scope_of<'a>(topology: &'a Topology, node: &'a Node) -> &'a Id {
    let inherited = || topology.tombstones.get(&node.id)?.scope.as_ref();
    node.origin().and_then(|origin| origin.scope.as_ref()).or_else(inherited).unwrap_or(&node.id)
}

/// What to keep when `node` is removed, so that removal resets neither budgets nor trust.
pub fn tombstone(topology: &Topology, node: &Node) -> Tombstone {
    let old = topology.tombstones.get(&node.id);
    Tombstone {
        attempts: Budget::of_attempts(topology, node).spent,
        repairs: plus(old.map_or(0, |old| old.repairs), node.repairs()),
        scope: Some(scope_of(topology, node)).filter(|&scope| *scope != node.id).cloned(),
        trust: trust::to_keep(node, old),
        veto: node.veto().map(Score::explanation).filter(|explanation| !explanation.is_empty()),
        task: node.imports().next().map(|it| Tombstone::task_of(it.title_digest(), &it.source)),
    }
}

/// Detects a stall when attempts are unlimited: three in a row that repeat an earlier failure.
#[derive(Default)]
pub struct RepeatedFailures {
    seen: HashSet<String>,
    in_a_row: u32,
}

impl RepeatedFailures {
    pub const MOST: u32 = 3;

    /// Records a failure's output. Ignores decimal numbers, because timings vary between runs.
    pub fn note(&mut self, ending: &str) {
        let is_timing =
            |word: &&str| word.contains('.') && word.contains(|c: char| c.is_ascii_digit());
        let ending = ending.split_whitespace().filter(|word| !is_timing(word)).collect();
        self.in_a_row = if self.seen.insert(ending) { 0 } else { self.in_a_row + 1 };
    }

    pub fn is_stalled(&self) -> bool {
        self.in_a_row >= Self::MOST
    }
}
