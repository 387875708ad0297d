//! What a topology says, as plain data, and how each value is spelled.

#[macro_use]
mod words;

mod attribute;
mod diagnostic;
mod duration;
mod executor;
mod id;
pub mod list;
pub mod markdown;
mod node;
mod path;
mod record;
mod settings;
mod state;
pub mod text;
mod topology;
mod usage;

pub use attribute::Attribute;
pub use diagnostic::{Code, Diagnostic, Invalid, Place};
pub use duration::Span;
pub use executor::{Client, FaultKind, Isolation, Reasoning, Sandbox};
pub use id::Id;
pub use node::{Colour, Gate, Kind, Node};
pub use path::Pattern;
pub use record::{Attempt, Failure, Held, Outcome, Parts, Pin, Receipt, Record, Seal, Seen, Sight};
pub use settings::{Autostart, FORMAT_VERSION, FrontierMode, Setting, Settings};
pub use state::{Hold, Lease, State, Status};
pub use topology::{Hyperedge, HyperedgeKind, Tombstone, Topology};
pub use usage::{Dollars, Tokens, Usage};
