//! The binary, used as a person or an agent would use it, with real files, processes and git.

#![allow(clippy::unwrap_used, clippy::panic)]

mod authoring;
mod browser;
mod clients;
mod crashes;
mod durability;
mod elsewhere;
mod gates;
mod job;
mod landing;
mod leases;
mod mock;
mod pins;
mod proof;
mod reading;
mod running;
mod scale;
mod sealing;
mod seeing;
mod starting;
mod support;
mod terminal;
mod workers;
