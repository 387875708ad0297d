//! Effort levels: one setting that scales spending to the size of the job.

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

/// The defaults for an effort level. Any more specific setting overrides them.
#[derive(serde::Serialize)]
pub struct EffortDefaults {
    /// The Claude model for workers.
    pub model: &'static str,
    /// The model for plans, maps, scores, panels and repairs.
    pub thinking_model: &'static str,
    pub review_model: &'static str,
    /// The reasoning level for Codex.
    pub reasoning: Reasoning,
    pub jobs: usize,
    /// Attempts allowed per node. `None` means no limit.
    pub attempts: Option<u32>,
    pub map: bool,
    pub reviewers: u32,
    pub traits: &'static [&'static str],
}

/// The `--effort` flag. Kept with a topology in memory, but never saved or compared.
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
