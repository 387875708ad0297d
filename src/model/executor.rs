//! Enums that describe executors and how they run.

words! {
    /// An agent's command-line client that topo knows by name.
    pub enum Client ("executor") {
        Claude = "claude" | "claude-code",
        Codex = "codex",
        Gemini = "gemini",
        OpenCode = "opencode",
        Copilot = "copilot",
        Qwen = "qwen",
        Cursor = "cursor",
        Goose = "goose",
    }
}

words! {
    /// A client whose hooks and skills topo can install.
    pub enum HookClient ("client") {
        Claude = "claude" | "claude-code",
        Codex = "codex",
    }
}

words! {
    /// What an agent may access.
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
    /// Why an executor gave no answer. A fault says nothing about the node itself.
    pub enum FaultKind ("fault") {
        CannotStart = "cannot-start",
        Setup = "setup",
        Auth = "auth",
        /// The server rejected the request, as for an unknown model or no credit.
        Rejected = "rejected",
        RateLimit = "rate-limit",
        Outage = "outage",
        Unreachable = "unreachable",
        /// The client ended without a result.
        Crash = "crash",
        /// The executor was asked for structured data and returned none that was usable.
        Malformed = "malformed",
        /// The agent did not keep to the Agent Client Protocol.
        Protocol = "protocol",
        /// The client's own sandbox cannot start.
        Sandbox = "sandbox",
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

    /// Whether the fault is likely to clear after a wait.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimit | Self::Outage | Self::Unreachable)
    }
}

words! {
    /// Which of a client's settings to use: the project's or the user's.
    pub enum SettingsScope ("scope") {
        Project = "project",
        User = "user",
    }
}
