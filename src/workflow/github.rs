//! Renders a GitHub Actions workflow that works through a graph and seals it.
//!
//! The workflow contains only the graph's path and depth. Plans and patches pass between jobs as
//! commits under `refs/topo/`, and the runner sees only shard numbers.

use askama::Template;

use crate::model::text;
use crate::workspace::Result;

/// GitHub's limit on the jobs in a matrix.
pub const MAX_SHARDS: u16 = 256;
/// Capped, because each wave adds jobs to the file and GitHub limits the file's size.
pub const MAX_WAVES: u16 = 50;

/// The text that starts an expression anywhere in a workflow file.
const OPEN: &str = "${{";

#[derive(Template)]
#[template(path = "workflows/github.yml", escape = "none")]
pub struct GithubWorkflow {
    /// The graph file's path, relative to the repository root.
    pub file: String,
    pub waves: usize,
    /// The number of nodes in a shard.
    pub shard: u32,
    pub max_shards: u16,
    pub install: String,
    pub install_client: Option<String>,
    /// Whether the workers need a newer Node.js than a runner may have.
    pub needs_node: bool,
    /// Whether the workers use bubblewrap, which Ubuntu's AppArmor stops until it is told not to.
    pub needs_namespaces: bool,
    /// The flags of `topo run` that choose and limit the worker.
    pub run_flags: Vec<String>,
    /// `branch`, `runner` and `secrets` are not escaped, so they must pass this module's checks.
    pub branch: String,
    pub runner: String,
    pub secrets: Vec<String>,
}

pub fn branch(name: &str) -> Result<String, &'static str> {
    let is_part = |part: &str| {
        let has_bad_end = part.ends_with('.') || part.ends_with(".lock");
        is_plain(part, "._-") && !part.contains("..") && !has_bad_end
    };
    (name.split('/').all(is_part) && name != "HEAD")
        .then(|| name.to_owned())
        .ok_or("use a name that git allows, of ASCII letters, digits, `.`, `_`, `-` and `/`")
}

pub fn runner(label: &str) -> Result<String, &'static str> {
    is_plain(label, "._-")
        .then(|| label.to_owned())
        .ok_or("use one label, of ASCII letters, digits, `.`, `_` and `-`")
}

pub fn secret(name: &str) -> Result<String, &'static str> {
    let upper = name.to_ascii_uppercase();
    if !is_plain(name, "_") || name.starts_with(|c: char| c.is_ascii_digit()) {
        Err("use ASCII letters, digits and `_`, starting with a letter")
    } else if upper.starts_with("GITHUB_") || upper.starts_with("RUNNER_") {
        Err("that name is GitHub's, and a worker is never handed the job's token")
    } else {
        Ok(upper)
    }
}

fn is_plain(text: &str, marks: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// The job that plans `wave`.
fn planner(wave: usize) -> String {
    if wave == 1 { "start".into() } else { format!("land-{}", wave - 1) }
}

/// Quotes `text` as one bash word on one line, with nothing that YAML or the runner interprets.
fn word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c)) {
        return text.to_owned();
    }
    let quoted = |c: char| match c {
        '\'' => r"'\''".into(),
        '\n' => r"'$'\n''".into(),
        c if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => c.to_string(),
        c => {
            let bytes = c.to_string().into_bytes();
            format!("'$'{}''", text::join(bytes.iter().map(|byte| format!(r"\x{byte:02x}")), ""))
        }
    };
    format!("'{}'", text::join(text.chars().map(quoted), "").replace(OPEN, "$''{{"))
}
