//! Which stages of judgement a node goes through.

use super::executor::Executor;
use super::options::ExecutorQuery;
use crate::model::{Effort, Persona, Setting};

/// The stages of judgement that flags have asked for, or against.
#[derive(Clone, Copy, Default)]
pub struct StageFlags {
    pub map: Option<bool>,
    /// `Some(0)` also turns the last review off.
    pub reviewers: Option<u32>,
    pub persona: Option<Persona>,
    pub repair: Option<bool>,
    pub score: bool,
    pub panels: bool,
}

/// The stages that one executor's work goes through.
#[derive(Clone, Copy, Debug)]
pub struct Stages {
    pub map: bool,
    pub reviewers: u32,
    pub persona: Persona,
    pub repair: bool,
    pub score: bool,
    pub panels: bool,
}

impl Stages {
    /// An agent gets what its capabilities, the settings and the effort ask for, in that order. A command
    /// may know nothing of stages, and so gets only what a flag does.
    pub fn of(worker: &Executor, post: &ExecutorQuery, flags: StageFlags) -> Self {
        let (is_agent, settings, defaults) =
            (worker.is_agent(), post.settings, post.effort.map(Effort::defaults));
        let persona = post
            .first(|capability| capability.persona)
            .or(settings.get(Setting::ReviewPersona).and_then(Persona::from_word));
        let map =
            post.first(|capability| capability.map.then_some(true)).or(settings.flag(Setting::Map));
        let map = map.or(defaults.as_ref().map(|defaults| defaults.map)).unwrap_or(false);
        let usual = defaults.map_or(0, |defaults| defaults.reviewers).max(persona.is_some().into());
        let reviewers = post
            .first(|capability| capability.reviewers.or(capability.persona.map(|_| usual)))
            .or(settings.reviewers())
            .unwrap_or(usual);
        let has_panel =
            post.capabilities.iter().any(|(_, capability)| !capability.panel.is_empty());
        Self {
            map: flags.map.unwrap_or(is_agent && map),
            reviewers: flags
                .reviewers
                .unwrap_or(if is_agent { reviewers } else { 0 })
                .max(flags.persona.is_some().into()),
            persona: flags.persona.or(persona).unwrap_or_default(),
            repair: flags
                .repair
                .unwrap_or(is_agent && settings.flag(Setting::Repair).unwrap_or(true)),
            score: flags.score || is_agent,
            panels: has_panel && (flags.panels || is_agent),
        }
    }

    /// Whether every attempt will need a judge.
    pub fn is_judged(self) -> bool {
        self.map || self.reviewers > 0 || self.panels
    }
}
