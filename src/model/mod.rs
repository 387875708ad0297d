//! A topology as plain data, with the parsing and printing of each value.

#[macro_use]
pub mod words;

mod attribute;
mod checkout;
mod criterion;
mod diagnostic;
mod duration;
mod effort;
mod executor;
mod history;
mod id;
mod invalid;
mod judgement;
pub mod lazy_list;
pub mod list;
pub mod manifest;
pub mod markdown;
mod node;
mod path;
mod question;
mod record;
mod review;
mod settings;
mod state;
mod test_record;
pub mod text;
mod topology;
mod usage;

pub use attribute::Attribute;
pub use checkout::{CheckoutKind, GateIn};
pub use criterion::{Criterion, CriterionSource, CriterionStatus};
pub use diagnostic::{Code, Diagnostic, Location};
pub use duration::Span;
pub use effort::{Effort, EffortFlag};
pub use executor::{Client, FaultKind, HookClient, Isolation, Reasoning, Sandbox, SettingsScope};
pub use id::Id;
pub use invalid::InvalidValue;
pub use judgement::{Origin, OriginKind, Rating, RepairRecord, ReviewRecord, Score, ScoreVerdict};
pub use node::{Colour, Definition, GateKind, Kind, Node, Risk};
pub use path::Pattern;
pub use question::{Answer, Decision, MAX_QUESTIONS, Objection, Question};
pub use record::{
    AttemptRecord, Failure, HoldRecord, HunkPlace, ImportRecord, JobRecord, Observation,
    ObservationRecord, Outcome, Parts, Pin, Receipt, Record, RunEnd, Seal, Suggestion,
};
pub use review::{Evidence, FollowUp, Persona, Review, ReviewVerdict, Severity};
pub use settings::{Autostart, FORMAT_VERSION, FrontierMode, Setting, Settings, reviewers};
pub use state::{Hold, Lease, State, Status};
pub use test_record::{TestCounts, TestRecord, TestsMode};
pub use topology::{Hyperedge, HyperedgeKind, MAX_NODES, Tombstone, Topology};
pub use usage::{Dollars, Tokens, Usage};
