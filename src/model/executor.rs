//! The words for who does a node's work, and how.

words! {
    /// An agent's command-line client. Its name is that of its program.
    pub enum Client ("executor") {
        Claude = "claude" | "claude-code",
        Codex = "codex",
    }
}

words! {
    /// What an agent may touch.
    pub enum Sandbox ("sandbox") {
        ReadOnly = "read-only",
        WorkspaceWrite = "workspace-write",
        DangerFullAccess = "danger-full-access",
    }
}

words! {
    /// How hard a model thinks.
    pub enum Reasoning ("reasoning effort") {
        Minimal = "minimal",
        Low = "low",
        Medium = "medium",
        High = "high",
        ExtraHigh = "xhigh",
        Max = "max",
    }
}

words! {
    /// Where attempts do their work.
    pub enum Isolation ("isolation") {
        Worktree = "worktree",
        None = "none",
    }
}

words! {
    /// Why an executor gave no answer. None of these says anything about the node.
    pub enum FaultKind ("fault") {
        CannotStart = "cannot-start",
        Setup = "setup",
        Auth = "auth",
        /// The server would not take the request: an unknown model, or an empty account.
        Rejected = "rejected",
        RateLimit = "rate-limit",
        Outage = "outage",
        Unreachable = "unreachable",
        /// The client ended without a result.
        Crash = "crash",
        /// It was asked for data, and gave none that could be used.
        Malformed = "malformed",
    }
}

impl Client {
    /// Its name on npm.
    pub fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
        }
    }
}

impl FaultKind {
    pub fn of_status(status: u64) -> Self {
        match status {
            401 | 403 => Self::Auth,
            429 => Self::RateLimit,
            408 | 500.. => Self::Outage,
            _ => Self::Rejected,
        }
    }

    /// Whether waiting is likely to put it right.
    pub fn passes(self) -> bool {
        matches!(self, Self::RateLimit | Self::Outage | Self::Unreachable)
    }
}

words! {
    /// Whose settings of a client are meant.
    pub enum SettingsScope ("scope") {
        Project = "project",
        User = "user",
    }
}
