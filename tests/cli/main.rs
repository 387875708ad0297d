//! The binary, used as a person or an agent would use it, with real files, processes and git.

#![allow(clippy::unwrap_used, clippy::panic)]

mod authoring;
mod browser;
mod clients;
mod crashes;
mod criteria;
mod durability;
mod effort;
mod elsewhere;
mod gates;
mod job;
mod judging;
mod landing;
mod leases;
mod looping;
mod manual;
mod mock;
mod pins;
mod planning;
mod proof;
mod reading;
mod repairing;
mod running;
mod scale;
mod sealing;
mod seeing;
mod starting;
mod support;
mod terminal;
mod trusting;
mod workers;
