//! Trust in each agent, computed from the records: E = exp(0.2 · Σ(C − D)).
//!
//! The formula is an unvalidated heuristic. It only decides which agent goes first.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{
    Hold, Node, Observation, Outcome, Parts, Record, Risk, Settings, Tombstone, Topology,
};

const RATE: f64 = 0.2;
const LEAST: f64 = 0.01;
const MOST: f64 = 100.0;
/// Cooperation minus defection (C − D) for a proven claim: 8 − 1. A false claim is 1 − 8.
const CLAIM: f64 = 7.0;

#[derive(Clone, Debug, Default, Serialize)]
pub struct TrustRecord {
    pub sum: f64,
    pub cooperations: u32,
    pub defections: u32,
    pub last: Option<String>,
    #[serde(skip)]
    last_at: Option<String>,
}

/// Trust records by agent name.
#[derive(Default)]
pub struct Trust(pub BTreeMap<String, TrustRecord>);

impl TrustRecord {
    pub fn e(&self) -> f64 {
        (RATE * self.sum).exp().clamp(LEAST, MOST)
    }
}

impl Trust {
    pub fn of(topology: &Topology) -> Self {
        let mut trust = Self::default();
        topology.tombstones.values().for_each(|tombstone| trust.inherit(tombstone));
        topology.nodes.iter().for_each(|node| trust.add(node));
        trust
    }

    /// The agent's trust, E. An agent with no record has 1.
    pub fn e(&self, agent: &str) -> f64 {
        self.0.get(agent).map_or(1.0, TrustRecord::e)
    }

    pub fn weight(&self, agent: &str) -> f64 {
        self.e(agent) / self.0.values().map(TrustRecord::e).sum::<f64>()
    }

    /// The geometric mean of all agents' trust.
    pub fn global(&self) -> f64 {
        (self.0.values().map(|tally| tally.e().ln()).sum::<f64>() / self.0.len().max(1) as f64)
            .exp()
    }

    fn add(&mut self, node: &Node) {
        for record in &node.records {
            let (agent, at, word, change) = match record {
                Record::Attempt(attempt) => match Outcome::from_word(&attempt.outcome) {
                    Some(word @ (Outcome::Proven | Outcome::Landed)) => {
                        (&attempt.agent, &attempt.at, word.as_str(), CLAIM)
                    }
                    Some(
                        word @ (Outcome::FalseClaim | Outcome::Refused | Outcome::BrokeSibling),
                    ) => (&attempt.agent, &attempt.at, word.as_str(), -CLAIM),
                    _ => continue,
                },
                Record::Score(score) => match score.ratings {
                    Some((c, d)) => {
                        (&score.agent, &score.at, score.signal.as_str(), c.value() - d.value())
                    }
                    None => continue,
                },
                _ => continue,
            };
            let Some(tally) = agent.clone().map(|agent| self.0.entry(agent).or_default()) else {
                continue;
            };
            tally.sum += change;
            let count = if change > 0.0 { &mut tally.cooperations } else { &mut tally.defections };
            *count = count.saturating_add(1);
            if *at >= tally.last_at {
                (tally.last, tally.last_at) = (Some(word.to_owned()), at.clone());
            }
        }
    }

    fn inherit(&mut self, tombstone: &Tombstone) {
        for (agent, kept) in &tombstone.trust {
            let mut numbers = kept
                .split('/')
                .map(|number| number.parse::<f64>().ok().filter(|number| number.is_finite()));
            let [sum, cooperations, defections] =
                [(); 3].map(|()| numbers.next().flatten().unwrap_or(0.0));
            let tally = self.0.entry(agent.clone()).or_default();
            tally.sum += sum;
            tally.cooperations = tally.cooperations.saturating_add(cooperations as u32);
            tally.defections = tally.defections.saturating_add(defections as u32);
        }
    }
}

/// What the node, and any removed node with the same id, added to each agent's trust.
pub fn to_keep(node: &Node, earlier: Option<&Tombstone>) -> Parts {
    let mut trust = Trust::default();
    earlier.inspect(|earlier| trust.inherit(earlier));
    trust.add(node);
    let kept =
        |tally: TrustRecord| format!("{}/{}/{}", tally.sum, tally.cooperations, tally.defections);
    trust.0.into_iter().map(|(agent, tally)| (agent, kept(tally))).collect()
}

/// The hold, if any, from a veto, security finding or missing score. It blocks work and proof.
pub fn blocking_hold(node: &Node, settings: &Settings) -> Option<Hold> {
    let was_proven = || {
        node.receipt().is_some()
            || node
                .records
                .iter()
                .any(|record| matches!(record, Record::Seen(seen) if seen.observation == Observation::Proven))
    };
    let is_critical =
        |record: &Record| matches!(record, Record::Held(held) if held.hold == Hold::Security);
    match node.score() {
        _ if node.veto().is_some() => Some(Hold::Redirected),
        _ if node.records.iter().any(is_critical) => Some(Hold::Security),
        None if node.risk == Some(Risk::High)
            && node.command().is_some()
            && settings.proof_is_required() =>
        {
            (!was_proven()).then_some(Hold::Score)
        }
        _ => None,
    }
}
