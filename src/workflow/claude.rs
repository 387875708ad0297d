//! Renders a shard as a Claude Code Workflow script: JSON data, followed by a fixed program.

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{FrontierMode, text};
use crate::workspace::{Error, Result};

const PROGRAM: &str = include_str!("../../templates/workflows/claude.js");
/// Claude Code's limits on one script.
const MAX_BYTES: usize = 524_288;
const MAX_AGENTS: usize = 1_000;
/// One worker, and four agents that run `topo`.
const AGENTS_PER_NODE: usize = 5;

/// The data that the program reads as `plan`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaudeScript {
    /// The name of the workflow, and of the agent that holds its leases.
    pub name: String,
    /// The start of every command line, quoted for a shell.
    pub topo: String,
    pub ttl: String,
    pub mode: FrontierMode,
    /// How many nodes may be in progress at once.
    pub width: Option<u32>,
    pub give_up: &'static str,
    /// How many answers a reviewer may give.
    pub tries: u32,
    pub map_schema: Value,
    pub review_schema: Value,
    pub nodes: Vec<ScriptNode>,
}

#[derive(Serialize)]
pub struct ScriptNode {
    pub id: String,
    pub lane: usize,
    /// The worker's folder. `copy` is the judges' folder. Both are quoted for a shell.
    pub folder: String,
    pub copy: String,
    pub map: Option<ScriptTurn>,
    pub work: ScriptTurn,
    pub reviews: Vec<ScriptTurn>,
}

#[derive(Serialize)]
pub struct ScriptTurn {
    /// The stage, or a reviewer's lens.
    pub name: &'static str,
    pub prompt: String,
    pub model: Option<String>,
}

impl ClaudeScript {
    pub fn render(&self) -> Result<String> {
        let ids = text::some(self.nodes.iter().map(|node| &node.id));
        let phases = ["Lease", "Map", "Do", "Review", "Land"].map(|title| json!({"title": title}));
        let description = format!("Do and land {ids}");
        let meta = json!({"name": self.name, "description": description, "phases": phases});
        let script = format!(
            "export const meta = {};\n\nconst plan = {};\n\n{PROGRAM}\nreturn await main();\n",
            literal(&meta),
            literal(&json!(self))
        );
        // Each reviewer's answer needs a second agent, which passes it to `topo`.
        let agents = |node: &ScriptNode| {
            let reviewers = node.reviews.len() * 2 * self.tries as usize;
            AGENTS_PER_NODE + node.map.iter().count() + reviewers
        };
        let excess = match (script.len(), self.nodes.iter().map(agents).sum()) {
            (bytes, _) if bytes > MAX_BYTES => format!("{bytes} bytes, and may be {MAX_BYTES}"),
            (_, agents) if MAX_AGENTS < agents => {
                format!("{agents} agents, and may be {MAX_AGENTS}")
            }
            _ => return Ok(script),
        };
        let why = format!("the script for {ids} is too large for Claude Code: it is {excess}");
        Err(Error::refused(why, "make smaller shards with --shard N, or use `topo run`"))
    }
}

/// Formats `value` as JSON that is safe to embed in HTML and has no invisible characters.
fn literal(value: &Value) -> String {
    let mut text = String::new();
    for c in format!("{value:#}").chars() {
        if c == '<' || c == '\x7f' || !(c.is_ascii() || c.is_alphanumeric()) {
            text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            text.push(c);
        }
    }
    text
}
