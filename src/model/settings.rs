//! The `<meta name="th:*">` settings.

use std::collections::BTreeMap;

use bitcode::{Decode, Encode};

use super::{
    CheckoutKind, Effort, GateIn, InvalidValue, Pattern, Persona, Span, TestsMode, list, text,
    words,
};

/// The newest `th:version` that this build reads. A file is given the oldest that can hold it.
pub const FORMAT_VERSION: u32 = 2;

const DEFAULT_GOAL_BUDGET: u32 = 4_000;
const DEFAULT_MAX_REPAIRS: u32 = 2;
const MAX_REVIEWERS: u32 = 16;
const DEFAULT_TIMEOUT: Span = Span::minutes(10);

words! {
    pub enum Setting ("setting") {
        Version = "version",
        Project = "project",
        Arc = "arc",
        Created = "created",
        Format = "format",
        Workdir = "workdir",
        Proof = "proof",
        Verify = "verify",
        Timeout = "timeout",
        MaxAttempts = "max-attempts",
        MaxRepairs = "max-repairs",
        AllowWrites = "allow-writes",
        MaxParallel = "max-parallel",
        GoalBudget = "goal-budget",
        Autostart = "autostart",
        FrontierMode = "frontier-mode",
        ReviewPersona = "review-persona",
        ReviewSkeptics = "review-skeptics",
        Map = "map",
        Repair = "repair",
        Autonomy = "autonomy",
        Executor = "executor",
        CodexModel = "codex-model",
        Effort = "effort",
        Setup = "setup",
        Tidy = "tidy",
        Notify = "notify",
        Checkout = "checkout",
        CheckoutSkip = "checkout-skip",
        GateIn = "gate-in",
        Tests = "tests",
        Sandbox = "sandbox",
        SandboxWrites = "sandbox-writes",
        SandboxReads = "sandbox-reads",
        SandboxHide = "sandbox-hide",
        SandboxNetwork = "sandbox-network",
    }
}

words! {
    pub enum ProofMode ("proof level") {
        Required = "required",
        Optional = "optional",
    }
}

words! {
    /// When a run waits for the owner's approval.
    #[derive(Default)]
    pub enum Autostart ("autostart") {
        #[default]
        FullAuto = "full-auto",
        /// Before the first attempt.
        GateOnce = "gate-once",
        /// Between waves.
        PerWave = "per-wave",
    }
}

words! {
    #[derive(Default)]
    pub enum FrontierMode ("frontier mode") {
        #[default]
        Stream = "stream",
        Waves = "waves",
    }
}

impl Setting {
    /// Checks a value that is not blank.
    pub fn check(self, text: &str) -> Result<(), InvalidValue> {
        match self {
            Self::Version
            | Self::MaxAttempts
            | Self::MaxRepairs
            | Self::MaxParallel
            | Self::GoalBudget => words::count(text).map(drop),
            Self::Proof => text.parse::<ProofMode>().map(drop),
            Self::Map | Self::Repair | Self::Sandbox | Self::SandboxNetwork => {
                words::flag(text).map(drop)
            }
            Self::SandboxWrites | Self::SandboxReads | Self::SandboxHide => {
                list::outside_paths(text).map(drop)
            }
            Self::ReviewPersona => text.parse::<Persona>().map(drop),
            Self::ReviewSkeptics => reviewers(text).map(drop),
            Self::Effort => text.parse::<Effort>().map(drop),
            Self::Timeout => text.parse::<Span>().map(drop),
            Self::AllowWrites | Self::CheckoutSkip => list::paths(text).map(drop),
            Self::Checkout => text.parse::<CheckoutKind>().map(drop),
            Self::GateIn => text.parse::<GateIn>().map(drop),
            Self::Tests => text.parse::<TestsMode>().map(drop),
            Self::Autostart => text.parse::<Autostart>().map(drop),
            Self::FrontierMode => text.parse::<FrontierMode>().map(drop),
            _ => Ok(()),
        }
    }

    /// Whether a bad value makes the file invalid. The Python scripts do not validate their own
    /// settings, so a bad value in one of those is only a warning.
    pub fn is_strict(self) -> bool {
        use Setting::*;
        !matches!(
            self,
            MaxParallel
                | GoalBudget
                | Autostart
                | FrontierMode
                | ReviewPersona
                | ReviewSkeptics
                | Setting::Effort
                | Tests
        )
    }

    /// The setting that an unknown `name` was probably meant to be.
    pub fn resembling(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("gate") {
            return Some(Self::Verify);
        }
        // A released file may have a `th:tiny` or a `th:test`, which must stay valid.
        Self::ALL
            .iter()
            .copied()
            .filter(|setting| !matches!(setting, Self::Tidy | Self::Tests))
            .find(|setting| text::is_typo(&name.to_ascii_lowercase(), setting.as_str()))
    }
}

/// Parses a number of reviewers. Unlike other counts, it may be zero.
pub fn reviewers(text: &str) -> Result<u32, InvalidValue> {
    text.trim().parse().ok().filter(|&count| count <= MAX_REVIEWERS).ok_or_else(|| {
        InvalidValue::new(
            format!("\"{text}\" is not a number of reviewers"),
            format!("give 0 to {MAX_REVIEWERS}"),
        )
    })
}

/// The settings as typed. Accessors return the default for a missing or invalid value.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Settings(BTreeMap<Setting, String>);

impl Settings {
    pub fn get(&self, setting: Setting) -> Option<&str> {
        self.0.get(&setting).map(String::as_str)
    }

    /// Stores a setting. Blank text unsets it.
    pub fn set(&mut self, setting: Setting, text: &str) {
        match text.trim() {
            "" => self.0.remove(&setting),
            _ => self.0.insert(setting, text.to_owned()),
        };
    }

    pub fn iter(&self) -> impl Iterator<Item = (Setting, &str)> {
        self.0.iter().map(|(&setting, text)| (setting, text.as_str()))
    }

    pub fn proof_is_required(&self) -> bool {
        self.get(Setting::Proof).and_then(ProofMode::from_word) == Some(ProofMode::Required)
    }

    pub fn timeout(&self) -> Span {
        self.get(Setting::Timeout).and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn allow_writes(&self) -> Vec<Pattern> {
        self.paths(Setting::AllowWrites)
    }

    pub fn paths(&self, setting: Setting) -> Vec<Pattern> {
        self.get(setting).and_then(|text| list::paths(text).ok()).unwrap_or_default()
    }

    pub fn max_repairs(&self) -> u32 {
        self.count(Setting::MaxRepairs).unwrap_or(DEFAULT_MAX_REPAIRS)
    }

    pub fn flag(&self, setting: Setting) -> Option<bool> {
        words::flag(self.get(setting)?).ok()
    }

    pub fn reviewers(&self) -> Option<u32> {
        reviewers(self.get(Setting::ReviewSkeptics)?).ok()
    }

    pub fn goal_budget(&self) -> u32 {
        self.count(Setting::GoalBudget).unwrap_or(DEFAULT_GOAL_BUDGET)
    }

    pub fn word<T: std::str::FromStr + Default>(&self, setting: Setting) -> T {
        self.get(setting).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn count(&self, setting: Setting) -> Option<u32> {
        words::count(self.get(setting)?).ok()
    }
}
