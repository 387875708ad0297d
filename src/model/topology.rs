//! The contents of one topology file.

use std::collections::BTreeMap;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{
    Attribute, Criterion, Effort, EffortFlag, Id, Node, Parts, Seal, Setting, Settings, Span,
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
    pub effort_flag: EffortFlag,
}

impl Topology {
    pub fn timeout_of(&self, node: &Node) -> Span {
        node.timeout.unwrap_or(self.settings.timeout())
    }

    pub fn seal(&self) -> Option<&Seal> {
        self.seals.first().filter(|_| self.seals.len() == 1)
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
}

impl Tombstone {
    /// Combines two tombstones that a git merge left for one id, keeping the higher counts.
    pub fn merge(&mut self, other: Self) {
        (self.attempts, self.repairs) =
            (self.attempts.max(other.attempts), self.repairs.max(other.repairs));
        self.scope = other.scope.or(self.scope.take());
        self.trust.extend(other.trust);
        self.veto = other.veto.or(self.veto.take());
    }
}
