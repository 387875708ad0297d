//! Builds Claude Code's command line and reads its events.

use std::ffi::OsString;
use std::io;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::claude_settings::ProjectPermissions;
use super::{ClientProtocol, text_at};
use crate::agent::turn::{Fault, OUT_OF_CONTEXT, Reply, Turn, TurnEnd};
use crate::model::{Client, Dollars, FaultKind, Reasoning, Sandbox, Tokens, Usage, text};
use crate::system::Launcher;

const READING: &str = "Read,Glob,Grep";
const WRITING: &str = "Read,Glob,Grep,Write,Edit,Bash";
const WEB: [&str; 2] = ["WebSearch", "WebFetch"];
/// Permission rules for the edits that `acceptEdits` does not cover.
const EDITS: [&str; 2] = ["Bash(git mv *)", "Bash(chmod +x *)"];
const SPEAKING: [&str; 2] = ["Bash(topo note *)", "Bash(topo ask *)"];
/// Claude Code retries a bad key for minutes. One retry is allowed, so it can refresh a token.
const MAX_AUTH_RETRIES: u32 = 2;

#[derive(Default)]
pub struct Claude {
    model: Option<String>,
    auth_retries: u32,
    usage_limit: Option<Fault>,
    result: Option<Value>,
}

impl ClientProtocol for Claude {
    const CLIENT: Client = Client::Claude;
    const STOP: Signal = Signal::INT;

    /// Disables attachments, or an `@path` in a spec or in gate output would attach that file.
    fn env(_: &Turn) -> io::Result<Vec<(&'static str, OsString)>> {
        Ok(vec![("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1".into())])
    }

    fn args(launcher: &Launcher, turn: &Turn) -> Vec<String> {
        // A `*` in a rule matches anything, so a command with one would allow far too much.
        let exact = turn.commands.iter().filter(|command| !command.contains(['*', '\n']));
        let mut allowed: Vec<_> = exact.map(|it| format!("Bash({})", escaped(it))).collect();
        let (mode, tools) = match turn.sandbox {
            Sandbox::ReadOnly => ("dontAsk", READING),
            Sandbox::WorkspaceWrite => {
                allowed.extend(EDITS.map(String::from));
                ("acceptEdits", WRITING)
            }
            // Claude Code refuses to bypass permissions for root, who may run topo's sandbox.
            Sandbox::DangerFullAccess if launcher.is_sandboxed() => {
                allowed.extend(WRITING.split(',').map(String::from));
                ("acceptEdits", WRITING)
            }
            Sandbox::DangerFullAccess => ("bypassPermissions", "default"),
        };
        allowed.extend(SPEAKING.map(String::from).into_iter().filter(|_| turn.can_speak));
        allowed.extend_from_slice(turn.tools);
        allowed.extend(WEB.map(String::from).into_iter().filter(|_| turn.web));
        // A tool that a rule allows must also be listed in `--tools`.
        let mut offered: Vec<_> = tools.split(',').collect();
        let named = allowed.iter().filter_map(|rule| rule.split('(').next());
        for tool in named.filter(|_| tools != "default") {
            offered.extend((!offered.contains(&tool)).then_some(tool));
        }
        let ProjectPermissions { allow, additional_directories } =
            turn.project.map(ProjectPermissions::read).unwrap_or_default();
        let allow = [&allowed[..], &allow].concat();
        let permissions =
            json!({ "allow": allow, "additionalDirectories": additional_directories });
        // Hooks are off, as a project's Stop hook would keep a worker going after its one node.
        let settings = json!({ "disableAllHooks": true, "permissions": permissions });
        let effort = turn.reasoning.map(|level| level.max(Reasoning::Low).to_string());

        let mut args = Vec::from(["-p", "--verbose", "--strict-mcp-config"].map(String::from));
        for (flag, value) in [
            ("--output-format", Some("stream-json".into())),
            ("--permission-mode", Some(mode.into())),
            ("--tools", Some(offered.join(","))),
            ("--settings", Some(settings.to_string())),
            ("--model", turn.model.map(String::from)),
            ("--effort", effort),
            ("--json-schema", turn.schema.map(|(schema, _)| schema.to_string())),
            ("--resume", turn.resume.map(String::from)),
            ("--max-budget-usd", turn.budget.map(|budget| budget.to_string())),
        ] {
            args.extend(value.map(|value| format!("{flag}={value}")));
        }
        [&args, turn.flags].concat()
    }

    fn on_event(&mut self, event: &Value) -> Option<Fault> {
        match (text_at(event, "/type"), text_at(event, "/subtype")) {
            ("system", "init") => self.model = event["model"].as_str().map(String::from),
            ("system", "api_retry") => {
                let status = event["error_status"].as_u64();
                let is_auth = status.map(FaultKind::of_status) == Some(FaultKind::Auth);
                self.auth_retries = if is_auth { self.auth_retries + 1 } else { 0 };
                if self.auth_retries >= MAX_AUTH_RETRIES {
                    let detail = format!("the server answers {}", status?);
                    return Some(Fault::new(FaultKind::Auth, detail));
                }
            }
            ("rate_limit_event", _) => {
                let limit = &event["rate_limit_info"];
                let resets_at =
                    limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
                self.usage_limit = resets_at.and_then(Fault::usage_limit);
            }
            ("result", _) => self.result = Some(event.clone()),
            _ => {}
        }
        None
    }

    fn reply(self, turn: &Turn, exited_well: bool) -> Option<Reply> {
        let result = self.result?;
        let message = text_at(&result, "/result");
        let items = |name: &str| result[name].as_array().into_iter().flatten();
        let errors = items("errors").filter_map(Value::as_str);
        let said = [message].into_iter().chain(errors);
        let detail = text::join(said.filter(|said| !said.is_empty()), "; ");
        // An API error has the subtype "success" and an interrupt exits 0, so check both signs.
        let answer = match (text_at(&result, "/subtype"), result["api_error_status"].as_u64()) {
            _ if exited_well && result["is_error"] == false => TurnEnd::of_message(message),
            ("error_max_turns", _) => TurnEnd::CannotGoOn("it reached its limit of turns"),
            ("error_max_structured_output_retries", _) => {
                TurnEnd::fault(FaultKind::Malformed, detail)
            }
            ("error_max_budget_usd", _) if turn.budget.is_some() => TurnEnd::OverBudget,
            ("error_max_budget_usd", _) => TurnEnd::CannotGoOn("it reached its limit of spending"),
            _ if result["terminal_reason"] == "prompt_too_long" => {
                TurnEnd::CannotGoOn(OUT_OF_CONTEXT)
            }
            (_, Some(status)) => {
                let kind = FaultKind::of_status(status);
                let limit = self.usage_limit.filter(|_| kind == FaultKind::RateLimit);
                TurnEnd::Fault(limit.unwrap_or_else(|| Fault::new(kind, detail)))
            }
            _ if result["api_error"] == "request_timeout" => {
                TurnEnd::fault(FaultKind::Outage, detail)
            }
            _ if result["api_error"] == "connection_failed" => {
                TurnEnd::fault(FaultKind::Unreachable, detail)
            }
            _ if detail.contains("/login") => TurnEnd::fault(FaultKind::Auth, detail),
            _ => TurnEnd::fault(FaultKind::Crash, detail),
        };
        let count = |name: &str| result["usage"][name].as_u64().unwrap_or(0);
        let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let tokens = Tokens {
            input: input.map(count).into_iter().fold(0, u64::saturating_add),
            output: count("output_tokens"),
        };
        let cost = result["total_cost_usd"].as_f64().and_then(Dollars::new);
        Some(Reply {
            data: result.get("structured_output").map_or_else(|| message.into(), Value::to_string),
            message: message.into(),
            usage: Usage { seconds: None, model: self.model, tokens: Some(tokens), cost },
            thread: result["session_id"].as_str().map(String::from),
            denials: items("permission_denials").map(denial).collect(),
            ..Reply::new(answer)
        })
    }
}

fn escaped(command: &str) -> String {
    command.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)")
}

fn denial(denial: &Value) -> String {
    let subject =
        ["/tool_input/command", "/tool_input/file_path"].map(|at| text_at(denial, at)).concat();
    format!("{}({})", text_at(denial, "/tool_name"), text::clip(&text::one_line(&subject), 80))
}
