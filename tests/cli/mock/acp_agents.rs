//! Points the real ACP agents at the mock, with a scratch home and dummy keys.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::Mock;
use crate::support::{Project, Ran, TOPO, tool};

impl Mock {
    /// `program` with the pinned agents, and the Node.js that they need, first on its PATH.
    pub fn acp_command(&self, project: &Project, program: &str) -> Command {
        let agents = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/node_modules/.bin");
        assert!(agents.join("gemini").exists(), "run tests/setup first");
        let (agents, node) = (agents.display(), tool("node"));
        let path = format!(
            "{agents}:{}:{}",
            node.trim_end_matches("/node"),
            std::env::var("PATH").unwrap()
        );
        let (url, v1) = (
            format!("http://127.0.0.1:{}", self.port),
            format!("http://127.0.0.1:{}/v1", self.port),
        );

        for (folder, login) in [(".gemini", "gemini-api-key"), (".qwen", "openai")] {
            let settings = json!({
                "security": {"auth": {"selectedType": login}},
                "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                "privacy": {"usageStatisticsEnabled": false},
                "telemetry": {"enabled": false},
                "model": {"generationConfig": {"maxRetries": 0}},
            });
            project.write(&format!("../{folder}/settings.json"), &settings.to_string());
        }
        let model = json!({"limit": {"context": 100000, "output": 8000}, "cost": {"input": 1, "output": 2}});
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": v1, "apiKey": "dummy"},
            "models": {"first": model, "second": model},
        });
        let opencode =
            json!({"model": "mock/first", "share": "disabled", "provider": {"mock": provider}});

        let mut command = project.command(program);
        command.envs([
            ("PATH", path.as_str()),
            ("npm_config_offline", "true"),
            ("GEMINI_API_KEY", "dummy"),
            ("GEMINI_MODEL", "gemini-2.5-flash"),
            ("GOOGLE_GEMINI_BASE_URL", &url),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_CONFIG_CONTENT", &opencode.to_string()),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_BASE_URL", &v1),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            ("COPILOT_MODEL", "first"),
            ("OPENAI_BASE_URL", &v1),
            ("OPENAI_API_KEY", "dummy"),
            ("OPENAI_MODEL", "first"),
        ]);
        command
    }

    /// `line` is split at spaces.
    pub fn acp_topo(&self, project: &Project, line: &str) -> Ran {
        self.acp_command(project, TOPO).args(line.split(' ')).output().unwrap().into()
    }
}
