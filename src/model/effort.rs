//! Effort: one word that fits the spending to the job.

use bitcode::{Decode, Encode};

use super::Reasoning;

words! {
    pub enum Effort ("effort") {
        Trivial = "trivial",
        Quick = "quick",
        Standard = "standard",
        Thorough = "thorough",
        Determined = "determined",
    }
}

/// What a level means, wherever nothing more particular has been said.
#[derive(serde::Serialize)]
pub struct EffortDefaults {
    /// Claude's, for the work.
    pub model: &'static str,
    /// For plans, maps, scores, panels and repairs.
    pub thinking_model: &'static str,
    pub review_model: &'static str,
    /// Codex's.
    pub reasoning: Reasoning,
    pub jobs: usize,
    /// `None` is no limit.
    pub attempts: Option<u32>,
    pub map: bool,
    pub reviewers: u32,
    pub traits: &'static [&'static str],
}

/// `--effort`. It travels with a topology in memory, and is no part of what the file says.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct EffortFlag(pub Option<Effort>);

impl PartialEq for EffortFlag {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Effort {
    pub fn defaults(self) -> EffortDefaults {
        use Reasoning::*;
        let (
            [model, thinking_model, review_model],
            reasoning,
            jobs,
            attempts,
            map,
            reviewers,
            traits,
        ) = match self {
            Self::Trivial => (["haiku"; 3], Low, 1, Some(1), false, 0, &[][..]),
            Self::Quick => (["haiku"; 3], Low, 1, Some(2), false, 0, &["rapid", "pragmatic"][..]),
            Self::Standard => {
                (["sonnet"; 3], Medium, 3, Some(3), false, 1, &["analytical", "systematic"][..])
            }
            Self::Thorough => (
                ["sonnet", "opus", "sonnet"],
                High,
                4,
                Some(5),
                true,
                2,
                &["thorough", "meticulous"][..],
            ),
            Self::Determined => (
                ["opus", "opus", "sonnet"],
                ExtraHigh,
                4,
                None,
                true,
                3,
                &["thorough", "meticulous", "adversarial"][..],
            ),
        };
        EffortDefaults {
            model,
            thinking_model,
            review_model,
            reasoning,
            jobs,
            attempts,
            map,
            reviewers,
            traits,
        }
    }
}
