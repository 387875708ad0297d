//! The binary, used as a person or an agent would use it, with real files, processes and git.

#![allow(clippy::unwrap_used, clippy::panic)]

mod authoring;
mod browser;
mod durability;
mod gates;
mod leases;
mod pins;
mod proof;
mod reading;
mod scale;
mod sealing;
mod seeing;
mod starting;
mod support;
