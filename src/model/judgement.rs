//! The records of judgement: reviews, scores, repairs, and where a node came from.

use std::str::FromStr;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Id, InvalidValue, ReviewVerdict, Severity};

/// A review, in brief. `REVIEW.md` has all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct ReviewRecord {
    pub verdict: ReviewVerdict,
    pub lens: String,
    pub severity: Severity,
    pub reason: String,
    pub agent: Option<String>,
    pub at: Option<String>,
}

/// From 0 to 10.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    PartialOrd,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    Encode,
    Decode,
)]
#[serde(try_from = "f64")]
pub struct Rating(f64);

words! {
    /// What a score means for its node.
    pub enum ScoreVerdict ("score") {
        Proceed = "proceed",
        Redirect = "redirect",
        /// The owner has overruled the score before this.
        Lifted = "lifted",
        /// The plan that the score before this was of has changed.
        Outdated = "outdated",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct Score {
    pub signal: ScoreVerdict,
    /// Cooperation and defection. Only a rating of a plan has them.
    pub ratings: Option<(Rating, Rating)>,
    pub reason: String,
    /// Whose plan it was.
    pub agent: Option<String>,
    pub at: Option<String>,
}

/// The node was replaced by a subgraph, and is now its last node.
#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct RepairRecord {
    pub added: Vec<Id>,
    pub reason: String,
    pub agent: Option<String>,
    pub at: Option<String>,
}

words! {
    pub enum OriginKind ("origin") {
        Repair = "repair",
        FollowUp = "follow-up",
    }
}

/// Why `topo` added a node.
#[derive(Clone, Debug, PartialEq, Serialize, Encode, Decode)]
pub struct Origin {
    pub how: OriginKind,
    /// The node that was repaired or reviewed. The last review is of none.
    pub of: Option<Id>,
    /// The node whose budget of repairs it draws on.
    pub scope: Option<Id>,
}

impl Rating {
    pub fn value(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Rating {
    type Error = InvalidValue;

    fn try_from(value: f64) -> Result<Self, InvalidValue> {
        let invalid =
            || InvalidValue::new(format!("{value} is not a rating"), "give a number from 0 to 10");
        (0.0..=10.0).contains(&value).then_some(Self(value)).ok_or_else(invalid)
    }
}

impl FromStr for Rating {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |_| {
            InvalidValue::new(format!("\"{text}\" is not a rating"), "give a number from 0 to 10")
        };
        text.trim().parse::<f64>().map_err(invalid)?.try_into()
    }
}

impl Score {
    pub fn new(cooperation: Rating, defection: Rating, reason: &str, agent: Option<&str>) -> Self {
        Self {
            signal: if cooperation > defection {
                ScoreVerdict::Proceed
            } else {
                ScoreVerdict::Redirect
            },
            ratings: Some((cooperation, defection)),
            reason: reason.to_owned(),
            agent: agent.map(String::from),
            at: None,
        }
    }

    pub fn unrated(signal: ScoreVerdict, reason: &str) -> Self {
        Self { signal, ratings: None, reason: reason.to_owned(), agent: None, at: None }
    }

    /// Its ratings and its reason.
    pub fn grounds(&self) -> String {
        let ratings = self.ratings.map(|(c, d)| format!("cooperation {}, defection {}", c.0, d.0));
        let parts = [ratings.unwrap_or_default(), self.reason.clone()];
        super::text::join(parts.iter().filter(|part| !part.is_empty()), ": ")
    }
}
