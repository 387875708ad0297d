//! Criteria: what the ideal outcome is, apart from any plan for reaching it.

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::Id;

words! {
    #[derive(Default)]
    pub enum CriterionSource ("source") {
        /// The person said so.
        #[default]
        Explicit = "explicit" | "",
        /// It follows from what they said.
        Inferred = "inferred",
        /// Anyone would expect it.
        Implicit = "implicit",
    }
}

words! {
    /// Computed from the nodes that serve a criterion, and never written.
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
    /// For the nodes that serve it.
    pub capability: Option<String>,
    /// A person's reason for settling for less.
    pub adjusted: Option<String>,
}
