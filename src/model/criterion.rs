//! Criteria: statements of the ideal outcome, independent of any plan for reaching it.

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::Id;

words! {
    #[derive(Default)]
    pub enum CriterionSource ("source") {
        /// The user stated the criterion.
        #[default]
        Explicit = "explicit" | "",
        /// The criterion follows from what the user stated.
        Inferred = "inferred",
        /// The criterion is a standard expectation that nobody stated.
        Implicit = "implicit",
    }
}

words! {
    /// A criterion's progress. Computed from the nodes that serve it, and never stored.
    pub enum CriterionStatus ("criterion status") {
        Pending = "pending",
        Active = "active",
        Done = "done",
        Blocked = "blocked",
        Adjusted = "adjusted",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Criterion {
    pub id: Id,
    pub text: String,
    #[serde(default)]
    pub source: CriterionSource,
    /// The capability given to the nodes that serve this criterion.
    pub capability: Option<String>,
    /// The user's reason for accepting less than this criterion asks.
    pub adjusted: Option<String>,
}
