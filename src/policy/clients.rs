//! What topo knows about each client that has a name. Adding an ACP agent is adding a row.

use std::path::Path;

use super::programs::{self, Needed};
use crate::model::Client;

pub struct KnownClient {
    pub program: &'static str,
    /// `None` for a client that topo drives through an output format of its own.
    pub acp: Option<AcpStart>,
    /// `None` for a client that has only an installer of its own.
    pub npm_package: Option<&'static str>,
    /// The variable that usually holds its API key.
    pub secret: Option<&'static str>,
    pub reports_cost: bool,
    /// The folders that hold its login and its sessions, as `system::user_path` reads them.
    pub state: &'static [&'static str],
    /// The files, in those folders or beside them, that say what it runs.
    pub settings: &'static [&'static str],
}

/// How a client is started as an agent of the Agent Client Protocol.
pub struct AcpStart {
    pub args: &'static [&'static str],
    pub env: &'static [(&'static str, &'static str)],
    /// Without a flag, the model is chosen through the protocol.
    pub model_flag: Option<&'static str>,
    /// Whether it has been seen to ask before it writes or runs anything, when started like this.
    pub asks_first: bool,
}

const PLAIN_ACP: AcpStart =
    AcpStart { args: &["acp"], env: &[], model_flag: None, asks_first: false };

const CLAUDE: KnownClient = KnownClient {
    program: "claude",
    acp: None,
    npm_package: Some("@anthropic-ai/claude-code"),
    secret: Some("ANTHROPIC_API_KEY"),
    reports_cost: true,
    state: &["${CLAUDE_CONFIG_DIR:-~/.claude}"],
    settings: &[
        "~/.claude.json",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/CLAUDE.md",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/hooks",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/local",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/plugins",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/skills",
    ],
};

const CODEX: KnownClient = KnownClient {
    program: "codex",
    acp: None,
    npm_package: Some("@openai/codex"),
    secret: Some("CODEX_API_KEY"),
    reports_cost: false,
    state: &["${CODEX_HOME:-~/.codex}"],
    settings: &[
        "${CODEX_HOME:-~/.codex}/config.toml",
        "${CODEX_HOME:-~/.codex}/hooks.json",
        "${CODEX_HOME:-~/.codex}/AGENTS.md",
    ],
};

const GEMINI: KnownClient = KnownClient {
    program: "gemini",
    acp: Some(AcpStart {
        args: &["--acp", "--approval-mode=default"],
        env: &[],
        model_flag: Some("--model"),
        asks_first: true,
    }),
    npm_package: Some("@google/gemini-cli"),
    secret: Some("GEMINI_API_KEY"),
    reports_cost: false,
    state: &["${GEMINI_CLI_HOME:-~}/.gemini"],
    settings: &[
        "${GEMINI_CLI_HOME:-~}/.gemini/settings.json",
        "${GEMINI_CLI_HOME:-~}/.gemini/extensions",
    ],
};

const OPENCODE: KnownClient = KnownClient {
    program: "opencode",
    acp: Some(AcpStart {
        // Its log is the only place where it says why it is retrying.
        args: &["acp", "--print-logs", "--log-level=ERROR"],
        env: &[("OPENCODE_PERMISSION", r#"{"edit":"ask","bash":"ask","webfetch":"ask"}"#)],
        model_flag: None,
        asks_first: true,
    }),
    npm_package: Some("opencode-ai"),
    secret: Some("OPENCODE_API_KEY"),
    reports_cost: true,
    state: &[
        "${XDG_DATA_HOME:-~/.local/share}/opencode",
        "${XDG_STATE_HOME:-~/.local/state}/opencode",
        "${XDG_CACHE_HOME:-~/.cache}/opencode",
        "${XDG_CONFIG_HOME:-~/.config}/opencode",
    ],
    settings: &[
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.json",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.jsonc",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/plugins",
    ],
};

const COPILOT: KnownClient = KnownClient {
    program: "copilot",
    acp: Some(AcpStart {
        args: &["--acp", "--no-ask-user", "--disable-builtin-mcps", "--no-auto-update"],
        env: &[],
        model_flag: Some("--model"),
        asks_first: true,
    }),
    npm_package: Some("@github/copilot"),
    secret: Some("COPILOT_GITHUB_TOKEN"),
    reports_cost: false,
    state: &["${COPILOT_HOME:-~/.copilot}", "${XDG_CACHE_HOME:-~/.cache}/copilot"],
    settings: &["${COPILOT_HOME:-~/.copilot}/mcp-config.json", "${COPILOT_HOME:-~/.copilot}/hooks"],
};

const QWEN: KnownClient = KnownClient {
    program: "qwen",
    acp: Some(AcpStart {
        args: &["--acp", "--approval-mode=default"],
        env: &[],
        model_flag: Some("--model"),
        asks_first: true,
    }),
    npm_package: Some("@qwen-code/qwen-code"),
    secret: Some("OPENAI_API_KEY"),
    reports_cost: false,
    state: &["~/.qwen"],
    settings: &["~/.qwen/settings.json", "~/.qwen/extensions"],
};

const CURSOR: KnownClient = KnownClient {
    program: "cursor-agent",
    acp: Some(PLAIN_ACP),
    npm_package: None,
    secret: Some("CURSOR_API_KEY"),
    reports_cost: false,
    state: &["~/.cursor", "${XDG_CONFIG_HOME:-~/.config}/cursor"],
    settings: &["~/.cursor/mcp.json", "~/.cursor/hooks.json"],
};

const GOOSE: KnownClient = KnownClient {
    program: "goose",
    acp: Some(PLAIN_ACP),
    npm_package: None,
    secret: None,
    reports_cost: false,
    state: &[
        "${XDG_DATA_HOME:-~/.local/share}/goose",
        "${XDG_STATE_HOME:-~/.local/state}/goose",
        "${XDG_CONFIG_HOME:-~/.config}/goose",
    ],
    settings: &["${XDG_CONFIG_HOME:-~/.config}/goose/config.yaml"],
};

impl KnownClient {
    pub fn of(client: Client) -> &'static Self {
        match client {
            Client::Claude => &CLAUDE,
            Client::Codex => &CODEX,
            Client::Gemini => &GEMINI,
            Client::OpenCode => &OPENCODE,
            Client::Copilot => &COPILOT,
            Client::Qwen => &QWEN,
            Client::Cursor => &CURSOR,
            Client::Goose => &GOOSE,
        }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        Client::ALL.iter().map(|&client| Self::of(client))
    }

    /// The client that a shell command starts, directly or through its ACP adapter.
    pub fn started_by(script: &str) -> Option<&'static Self> {
        programs::needed_by(script).iter().find_map(|needed| {
            let Needed::Program(program) = needed else { return None };
            match Path::new(program).file_name()?.to_str()? {
                "claude-agent-acp" => Some(&CLAUDE),
                "codex-acp" => Some(&CODEX),
                name => Self::all().find(|known| known.program == name),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_known_by_the_program_that_it_starts() {
        let scripts = ["KEY=1 /opt/bin/gemini --acp", "claude-agent-acp", "my-agent gemini"];
        let programs = scripts.map(|script| Some(KnownClient::started_by(script)?.program));
        assert_eq!(programs, [Some("gemini"), Some("claude"), None]);
    }
}
