//! The contents of one topology file.

use std::collections::{BTreeMap, BTreeSet};

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{
    Attribute, Criterion, Decision, Effort, EffortFlag, Failure, Id, JobRecord, Node, OriginKind,
    Parts, Pattern, Record, RunEnd, Seal, Setting, Settings, Span, Status, Suggestion, TestRecord,
    TestsMode,
};

pub const MAX_NODES: usize = 500_000;

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Topology {
    pub settings: Settings,
    /// In document order. Everything computed from a topology names nodes by their index here.
    pub nodes: Vec<Node>,
    pub hyperedges: Vec<Hyperedge>,
    pub criteria: Vec<Criterion>,
    /// What each removed node had spent, by id.
    pub tombstones: BTreeMap<Id, Tombstone>,
    /// At most one seal, unless a git merge kept both sides. In that case neither counts.
    pub seals: Vec<Seal>,
    pub records: Vec<JobRecord>,
    pub effort_flag: EffortFlag,
}

impl Topology {
    pub fn timeout_of(&self, node: &Node) -> Span {
        node.timeout.unwrap_or(self.settings.timeout())
    }

    pub fn seal(&self) -> Option<&Seal> {
        self.seals.first().filter(|_| self.seals.len() == 1)
    }

    /// The nodes that are not killed.
    pub fn live_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.status != Status::Killed)
    }

    /// The nodes that were added after the last one from `topo revise`, or else all of them.
    pub fn since_revision(&self) -> &[Node] {
        let last = self.nodes.iter().rposition(|node| node.comes_from(OriginKind::Revision));
        &self.nodes[last.map_or(0, |at| at + 1)..]
    }

    /// Every path that a live node protects, sorted.
    pub fn protected_paths(&self) -> Vec<Pattern> {
        let paths = self.live_nodes().flat_map(|node| &node.protect);
        Vec::from_iter(BTreeSet::from_iter(paths).into_iter().cloned())
    }

    /// How the present whole gate failed, unless it has passed since.
    pub fn whole_failure(&self) -> Option<&Failure> {
        self.records.iter().rev().find_map(|record| match record {
            JobRecord::WholeFailure { gate, failure } => {
                (Some(gate.as_str()) == self.settings.get(Setting::Verify)).then_some(failure)
            }
            _ => None,
        })
    }

    pub fn set_whole_failure(&mut self, failure: Option<Failure>) {
        self.records.retain(|record| !matches!(record, JobRecord::WholeFailure { .. }));
        let gate = self.settings.get(Setting::Verify).map(String::from);
        let both = gate.zip(failure);
        self.records.extend(both.map(|(gate, failure)| JobRecord::WholeFailure { gate, failure }));
    }

    /// The tests that the whole gate has run, if `gate` is still the digest of its text.
    pub fn whole_test_record(&self, gate: &str) -> Option<&TestRecord> {
        self.records.iter().rev().find_map(|record| match record {
            JobRecord::Tests(tests) if tests.gate == gate => Some(&**tests),
            _ => None,
        })
    }

    pub fn set_whole_test_record(&mut self, tests: Option<TestRecord>) {
        let tests = tests.map(|tests| JobRecord::Tests(Box::new(tests)));
        self.records.retain(|it| !matches!(it, JobRecord::Tests(_)) || Some(it) == tests.as_ref());
        let new = tests.filter(|tests| !self.records.contains(tests));
        self.records.extend(new);
    }

    /// Whether the gate of `node`, or else the whole gate, is judged by the tests that it runs too.
    pub fn reads_tests(&self, node: Option<&Node>) -> bool {
        let own = node.and_then(|node| TestsMode::from_word(&node.get(Attribute::Tests)?));
        own.unwrap_or_else(|| self.settings.word(Setting::Tests)) == TestsMode::On
    }

    pub fn last_run(&self) -> Option<&RunEnd> {
        self.records.iter().rev().find_map(|record| match record {
            JobRecord::LastRun(end) => Some(end),
            _ => None,
        })
    }

    pub fn set_last_run(&mut self, end: Option<RunEnd>) {
        self.records.retain(|record| !matches!(record, JobRecord::LastRun(_)));
        self.records.extend(end.map(JobRecord::LastRun));
    }

    pub fn suggestions(&self) -> impl Iterator<Item = &Suggestion> {
        self.records.iter().filter_map(|record| match record {
            JobRecord::Suggestion(suggestion) => Some(suggestion),
            _ => None,
        })
    }

    pub fn decisions(&self) -> impl DoubleEndedIterator<Item = &Decision> {
        self.records.iter().filter_map(|record| match record {
            JobRecord::Decision(decision) => Some(decision),
            _ => None,
        })
    }

    /// The oldest format whose readers would not misread this graph.
    pub fn oldest_version(&self) -> u32 {
        let is_new_key = |key: &str| key.starts_with("v2:");
        let is_new = |record: &Record| match record {
            Record::Receipt(receipt) => is_new_key(&receipt.key),
            _ => matches!(record, Record::Question(_) | Record::Objection(_)),
        };
        let needs_second = |node: &Node| node.is_test_red() || node.records.iter().any(is_new);
        // An older reader would ignore the sandbox, and run the workers without one.
        if self.settings.flag(Setting::Sandbox) == Some(true)
            || self.nodes.iter().any(needs_second)
            || self.seals.iter().any(|seal| is_new_key(&seal.key))
        {
            2
        } else {
            1
        }
    }

    /// The effort level for `node`, or for the whole graph. An unknown level counts as unset.
    pub fn effort(&self, node: Option<&Node>) -> Option<Effort> {
        let own = || Effort::from_word(&node?.get(Attribute::Effort)?);
        self.effort_flag
            .0
            .or_else(own)
            .or_else(|| Effort::from_word(self.settings.get(Setting::Effort)?))
    }
}

words! {
    pub enum HyperedgeKind ("hyperedge kind") {
        Fanout = "fanout" | "fan-out",
        Join = "join" | "fan-in" | "fanin",
        Gate = "gate",
        Enables = "enables",
    }
}

/// A group of nodes. Its members wait for its `deps`, and its `blocks` wait for its members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default, deny_unknown_fields)]
pub struct Hyperedge {
    pub id: String,
    /// A [`HyperedgeKind`], as typed. It is only a description and has no effect.
    pub kind: String,
    pub members: Vec<String>,
    pub deps: Vec<String>,
    pub blocks: Vec<String>,
}

impl Hyperedge {
    /// Each id list with its attribute name, without the `data-` prefix.
    pub fn lists(&self) -> [(&'static str, &Vec<String>); 3] {
        [("members", &self.members), ("deps", &self.deps), ("blocks", &self.blocks)]
    }

    pub fn lists_mut(&mut self) -> [(&'static str, &mut Vec<String>); 3] {
        [("members", &mut self.members), ("deps", &mut self.deps), ("blocks", &mut self.blocks)]
    }
}

/// What is kept of a removed node, so that adding it again does not reset its budgets.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Tombstone {
    pub attempts: u32,
    pub repairs: u32,
    /// The node whose budget the repairs counted against, if that was a different node.
    pub scope: Option<Id>,
    /// What the node added to each agent's trust, as `SUM/COOPERATIONS/DEFECTIONS`.
    pub trust: Parts,
    /// The reason for the veto, if the node was vetoed when it was removed.
    pub veto: Option<String>,
    /// Which task an imported node was, as [`Self::task_of`] writes it. Its id may pass to another.
    pub task: Option<String>,
}

impl Tombstone {
    pub fn task_of(title_digest: &str, source: &str) -> String {
        format!("{title_digest} {source}")
    }

    pub fn keeps_a_budget(&self) -> bool {
        *self != Self { task: self.task.clone(), ..Self::default() }
    }

    /// Combines two tombstones that a git merge left for one id, keeping the higher counts.
    pub fn merge(&mut self, other: Self) {
        (self.attempts, self.repairs) =
            (self.attempts.max(other.attempts), self.repairs.max(other.repairs));
        self.scope = other.scope.or(self.scope.take());
        self.trust.extend(other.trust);
        self.veto = other.veto.or(self.veto.take());
        self.task = other.task.or(self.task.take());
    }
}
