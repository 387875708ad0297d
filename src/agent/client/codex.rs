//! Builds Codex's command line and reads its events.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::process::Signal;
use serde_json::Value;

use super::codex_session::SessionFile;
use super::{ClientProtocol, failure, text_at};
use crate::agent::turn::{Fault, MAX_OUTAGE, Reply, Turn, TurnEnd};
use crate::checkout::temporary_folder;
use crate::model::{Client, FaultKind, Reasoning, Sandbox, Tokens, Usage, text};
use crate::system::Launcher;
use crate::system::process::{ProcessEnd, ProcessSpec};

const SETTINGS: [&str; 6] = [
    r#"approval_policy="never""#,
    "sandbox_workspace_write.exclude_slash_tmp=true",
    "sandbox_workspace_write.network_access=false",
    "features.apps=false",
    "features.plugins=false",
    // A login shell would reset the PATH, and lose the user's tools along with `topo`.
    "allow_login_shell=false",
];
const QUERY_LIMIT: Duration = Duration::from_secs(60);
const MAX_LISTING_BYTES: usize = 1 << 20;
const OFFLINE: &str = "waiting for network";

#[derive(Default)]
pub struct Codex {
    thread: Option<String>,
    message: String,
    has_worked: bool,
    offline_since: Option<Instant>,
    /// The `turn.completed` or `turn.failed` event.
    end: Option<Value>,
}

impl Codex {
    /// Tries Codex's sandbox. One that cannot start fails every command, and the turn still completes.
    pub fn sandbox_fault(launcher: &Launcher, folder: &Path) -> Option<Fault> {
        let mut spec = ProcessSpec::program(&which::which("codex").ok()?, folder, QUERY_LIMIT);
        spec.command.args(["sandbox", "--", "true"]);
        let why = match launcher.run(spec) {
            Ok(output) if output.ending == ProcessEnd::Exited(0) => return None,
            Ok(output) => output.tail,
            Err(error) => error.to_string(),
        };
        Some(Fault::new(FaultKind::Sandbox, why.lines().find(|line| line.starts_with("bwrap: "))?))
    }
}

impl ClientProtocol for Codex {
    const CLIENT: Client = Client::Codex;
    const STOP: Signal = Signal::TERM;

    /// Gives the turn its own `TMPDIR`. The sandbox may write to the temporary directory, and the
    /// shared one holds the other checkouts.
    fn env(turn: &Turn) -> io::Result<Vec<(&'static str, OsString)>> {
        let own = temporary_folder(turn.scratch_dir);
        fs::create_dir_all(&own).map(|()| vec![("TMPDIR", own.into())])
    }

    fn obstacle(launcher: &Launcher, turn: &Turn) -> Option<Fault> {
        let is_users_choice =
            |flag: &String| ["sandbox", "landlock", "yolo"].iter().any(|it| flag.contains(it));
        let is_used = own_sandbox(launcher, turn) != Sandbox::DangerFullAccess
            && !turn.flags.iter().any(is_users_choice);
        is_used.then(|| Self::sandbox_fault(launcher, turn.folder))?
    }

    /// Ignores `turn.commands`, because the sandbox allows any command that stays inside it.
    fn args(launcher: &Launcher, turn: &Turn) -> Vec<String> {
        let fixed = ["exec", "--json", "--skip-git-repo-check", "--disable=hooks"];
        let mut args = Vec::from(fixed.map(String::from));
        args.extend(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]).map(String::from));
        args.extend(
            without_mcp_servers(launcher, turn).into_iter().flat_map(|it| ["-c".into(), it]),
        );
        let search = if turn.web { "live" } else { "disabled" };
        args.extend(["-c".into(), format!(r#"web_search="{search}""#)]);
        args.push(format!("--sandbox={}", own_sandbox(launcher, turn)));
        args.extend(turn.model.map(|model| format!("--model={model}")));
        if let Some(level) = turn.reasoning.map(|level| level.min(Reasoning::ExtraHigh)) {
            args.extend(["-c".into(), format!(r#"model_reasoning_effort="{level}""#)]);
        }
        // Codex passes the schema to the server, and does not check the answer against it.
        args.extend(turn.schema.map(|(_, file)| format!("--output-schema={}", file.display())));
        args.extend_from_slice(turn.flags);
        // `resume` goes last: flags after it belong to that subcommand, which lacks most of them.
        // Without `--cd` it would go back to the thread's first folder, which may be another node's.
        let resume = turn.resume.into_iter().flat_map(|thread| ["--cd=.", "resume", "--", thread]);
        args.extend(resume.map(String::from));
        args.push("-".into());
        args
    }

    /// An `error` event alone is not a failure: a successful turn has one for each reconnection.
    fn on_event(&mut self, event: &Value) -> Option<Fault> {
        match (text_at(event, "/type"), text_at(event, "/item/type")) {
            ("thread.started", _) => self.thread = event["thread_id"].as_str().map(String::from),
            ("error", _) if text_at(event, "/message").contains(OFFLINE) => {
                let is_first = self.offline_since.is_none();
                let since = self.offline_since.get_or_insert_with(Instant::now);
                if !is_first && (!self.has_worked || since.elapsed() > MAX_OUTAGE) {
                    return Some(Fault::new(FaultKind::Unreachable, text_at(event, "/message")));
                }
            }
            ("item.completed", kind) if kind != "error" => {
                (self.has_worked, self.offline_since) = (true, None);
                if kind == "agent_message" {
                    self.message = text_at(event, "/item/text").to_owned();
                }
            }
            ("turn.completed" | "turn.failed", _) => self.end = Some(event.clone()),
            _ => {}
        }
        None
    }

    fn reply(self, turn: &Turn, exited_well: bool) -> Option<Reply> {
        let end = self.end?;
        let session = || SessionFile::read(self.thread.as_deref()?);
        let answer = match text_at(&end, "/error/message") {
            _ if end["type"] == "turn.completed" => {
                exited_well.then(|| TurnEnd::of_message(&self.message))?
            }
            error => {
                let resets_at = error.contains("usage limit").then(|| session()?.resets_at);
                let limit = resets_at.flatten().and_then(Fault::usage_limit).map(TurnEnd::Fault);
                let end = limit.or_else(|| failure::end_for(error));
                end.unwrap_or_else(|| TurnEnd::fault(FaultKind::Rejected, error))
            }
        };
        let count = |name: &str| end["usage"][name].as_u64();
        let tokens = count("input_tokens").zip(count("output_tokens"));
        let tokens = tokens.map(|(input, output)| Tokens { input, output });
        let model = turn.model.map(String::from).or_else(|| session()?.model);
        let usage = Usage { model, tokens, ..Usage::default() };
        let (data, message, thread) = (self.message.clone(), self.message, self.thread);
        Some(Reply { data, message, usage, thread, ..Reply::new(answer) })
    }
}

/// Codex's sandbox cannot always start inside topo's, which then takes its place.
fn own_sandbox(launcher: &Launcher, turn: &Turn) -> Sandbox {
    if launcher.is_sandboxed() { Sandbox::DangerFullAccess } else { turn.sandbox }
}

/// The setting that switches off the user's MCP servers, which Codex would otherwise start and offer
/// outside its sandbox. It has no switch for them all, so it is asked for their names.
fn without_mcp_servers(launcher: &Launcher, turn: &Turn) -> Option<String> {
    let mut listing = Vec::new();
    let mut listen = |bytes: &[u8]| {
        listing.extend_from_slice(bytes);
        if listing.len() > MAX_LISTING_BYTES {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let mut spec = ProcessSpec::program(&which::which("codex").ok()?, turn.folder, QUERY_LIMIT);
    spec.command.args(["mcp", "list", "--json"]);
    launcher.run(ProcessSpec { listener: Some(&mut listen), ..spec }).ok()?;
    let servers: Vec<Value> = serde_json::from_slice(&listing).ok()?;
    // A JSON string is also a quoted key in TOML.
    let entries = servers.iter().map(|server| format!("{}={{enabled=false}}", server["name"]));
    Some(format!("mcp_servers={{{}}}", text::join(entries, ",")))
}
