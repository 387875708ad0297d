//! Everything that one file says.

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
    /// The attempts that each removed node had spent.
    pub tombstones: BTreeMap<Id, Tombstone>,
    /// One at most, unless a merge kept both sides; then neither counts.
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

    /// For `node`, or for the graph as a whole. A word that is no level counts as none.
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
    /// A [`HyperedgeKind`], as typed. It describes the group and changes nothing.
    pub kind: String,
    pub members: Vec<String>,
    pub deps: Vec<String>,
    pub blocks: Vec<String>,
}

impl Hyperedge {
    /// Each list with the name of its attribute, less the `data-`.
    pub fn lists(&self) -> [(&'static str, &Vec<String>); 3] {
        [("members", &self.members), ("deps", &self.deps), ("blocks", &self.blocks)]
    }

    pub fn lists_mut(&mut self) -> [(&'static str, &mut Vec<String>); 3] {
        [("members", &mut self.members), ("deps", &mut self.deps), ("blocks", &mut self.blocks)]
    }
}

/// What outlives a removed node, so that adding it again refills no budget.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Tombstone {
    pub attempts: u32,
    pub repairs: u32,
    /// The node whose budget those came from, if it was another.
    pub scope: Option<Id>,
    /// What it had added to each agent's trust, as `SUM/COOPERATIONS/DEFECTIONS`.
    pub trust: Parts,
    /// The grounds of a veto that stood.
    pub veto: Option<String>,
}

impl Tombstone {
    /// A merge in git may leave two for one id. Neither refills what the other has spent.
    pub fn merge(&mut self, other: Self) {
        (self.attempts, self.repairs) =
            (self.attempts.max(other.attempts), self.repairs.max(other.repairs));
        self.scope = other.scope.or(self.scope.take());
        self.trust.extend(other.trust);
        self.veto = other.veto.or(self.veto.take());
    }
}
