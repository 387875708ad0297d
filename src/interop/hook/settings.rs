//! Edits `topo`'s hook entries in a client's settings file, and preserves everything else in it.

use crate::workspace::IoContext;
use serde::Serialize;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::document;
use crate::edit::read_json;
use crate::interop::scope;
use crate::model::{HookClient, SettingsScope, text};
use crate::system::{atomic, paths};
use crate::workspace::{Error, Result};

/// Each client event, and the `topo hook` subcommand that handles it.
const EVENTS: [(&str, &str); 2] = [("Stop", "stop"), ("SessionStart", "start")];
const SECONDS: u32 = 60;

pub struct ClientSettings {
    pub file: PathBuf,
    /// The file's original text. `None` if there was no file.
    text: Option<String>,
    found: Map<String, Value>,
    wanted: Map<String, Value>,
}

impl ClientSettings {
    pub fn read(client: HookClient, scope: SettingsScope) -> Result<Self> {
        let file = scope::hooks_file(client, scope)?;
        let text = match document::read_file(&file) {
            Ok(bytes) => Some(String::from_utf8(bytes).map_err(|error| malformed(&file, error))?),
            Err(error) if error.kind() == ErrorKind::NotFound && !file.is_symlink() => None,
            Err(error) => return Err(Error::unreadable(&file, &error)),
        };
        let found = match text.as_deref().filter(|text| !text.trim().is_empty()).map(read_json) {
            None => Map::new(),
            Some(Ok(Value::Object(found))) => found,
            Some(Ok(_)) => return Err(malformed(&file, "it is not a JSON object")),
            Some(Err(error)) => return Err(malformed(&file, error)),
        };
        Ok(Self { file, text, wanted: found.clone(), found })
    }

    /// For each event, the program that `topo`'s entry runs, if there is an entry.
    pub fn programs(&self) -> [(&'static str, Option<String>); 2] {
        EVENTS.map(|(event, verb)| {
            let groups = self.found.get("hooks").and_then(|hooks| hooks[event].as_array());
            let mut entries = groups
                .into_iter()
                .flatten()
                .filter_map(|group| group["hooks"].as_array())
                .flatten();
            (event, entries.find_map(|entry| program_of(entry, verb)))
        })
    }

    pub fn disables_hooks(&self) -> bool {
        self.found.get("disableAllHooks") == Some(&Value::Bool(true))
    }

    /// Adds `topo`'s entries. An existing entry is replaced in place.
    pub fn add(&mut self, hooks: &Hooks) -> Result<()> {
        let events = self.wanted.entry("hooks").or_insert_with(|| json!({})).as_object_mut();
        let events = events.ok_or_else(|| malformed(&self.file, "\"hooks\" is not an object"))?;
        for (event, verb) in EVENTS {
            let groups = events.entry(event).or_insert_with(|| json!([])).as_array_mut();
            let groups = groups
                .ok_or_else(|| malformed(&self.file, format!("\"{event}\" is not a list")))?;
            let mut entries = groups.iter_mut().filter_map(entries_of).flatten();
            match entries.find(|entry| program_of(entry, verb).is_some()) {
                Some(entry) => *entry = hooks.entry(verb),
                None => groups.push(json!({ "hooks": [hooks.entry(verb)] })),
            }
        }
        Ok(())
    }

    /// Removes `topo`'s entries, and any group or key that this leaves empty.
    pub fn remove(&mut self) {
        let Some(events) = self.wanted.get_mut("hooks").and_then(Value::as_object_mut) else {
            return;
        };
        let had_events = !events.is_empty();
        for (event, verb) in EVENTS {
            let is_emptied = |group: &mut Value| {
                entries_of(group).is_some_and(|entries| {
                    empties(entries, |entry| program_of(entry, verb).is_some())
                })
            };
            let groups = events.get_mut(event).and_then(Value::as_array_mut);
            if groups.is_some_and(|groups| empties(groups, is_emptied)) {
                events.shift_remove(event);
            }
        }
        if had_events && events.is_empty() {
            self.wanted.shift_remove("hooks");
        }
    }

    pub fn is_changed(&self) -> bool {
        self.wanted != self.found
    }

    /// Writes the settings. Returns the path of the backup, if the file already existed.
    pub fn save(&self) -> Result<Option<PathBuf>> {
        let backup = self.text.as_ref().map(|_| self.file.with_added_extension("bak"));
        if let Some(backup) = &backup {
            let _ = fs::remove_file(backup);
            fs::copy(&self.file, backup).writing(backup)?;
        }
        // Write to the link's target: settings are often a symlink into a dotfiles repository.
        let target = self.file.canonicalize().unwrap_or_else(|_| self.file.clone());
        self.render()
            .map_err(std::io::Error::from)
            .and_then(|bytes| atomic::write(&target, &bytes))
            .writing(&self.file)?;
        Ok(backup)
    }

    /// Serializes the settings with the file's original indentation.
    fn render(&self) -> serde_json::Result<Vec<u8>> {
        let second_line = self.text.as_deref().and_then(|text| text.lines().nth(1));
        let indent = second_line.map(|line| &line[..line.len() - line.trim_ascii_start().len()]);
        let indent = indent.filter(|indent| !indent.is_empty()).unwrap_or("  ");
        let style = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
        let mut bytes = Vec::new();
        self.wanted.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, style))?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

/// The entries to install.
pub struct Hooks {
    client: HookClient,
    program: String,
    flags: Vec<String>,
}

impl Hooks {
    /// `graph` ties the hooks to one topology.
    pub fn new(client: HookClient, graph: Option<&Path>) -> Result<Self> {
        let spelled = |path: &Path| {
            path.to_str().map(String::from).ok_or_else(|| {
                let message = format!("{} is not UTF-8, so JSON cannot hold it", path.display());
                Error::refused(message, "move it, or rename it")
            })
        };
        let this = std::env::current_exe().and_then(fs::canonicalize);
        let this = this.reading(Path::new("topo"))?;
        // Prefer the bare name, which also works for everyone else who checks the project out.
        let on_path = which::which("topo").ok().and_then(|found| found.canonicalize().ok());
        let program = if on_path.as_ref() == Some(&this) { "topo".into() } else { spelled(&this)? };
        let flags = graph.map(spelled).transpose()?.map(|graph| vec!["--file".into(), graph]);
        Ok(Self { client, program, flags: flags.unwrap_or_default() })
    }

    pub fn snippet(&self) -> Value {
        let events = EVENTS.map(|(event, verb)| (event, json!([{ "hooks": [self.entry(verb)] }])));
        json!({ "hooks": Value::from_iter(events) })
    }

    /// Builds a hook entry. Claude Code takes `args`, needing no shell; Codex takes a shell line.
    fn entry(&self, verb: &str) -> Value {
        let args = ["hook", verb].into_iter().chain(self.flags.iter().map(String::as_str));
        match self.client {
            HookClient::Claude => json!({
                "type": "command",
                "command": self.program,
                "args": args.collect::<Vec<_>>(),
                "timeout": SECONDS,
            }),
            HookClient::Codex => {
                let words = [self.program.as_str()].into_iter().chain(args).map(text::shell_word);
                json!({ "type": "command", "command": text::join(words, " "), "timeout": SECONDS })
            }
        }
    }
}

/// The program that an entry runs, if that is `topo hook VERB`.
fn program_of(entry: &Value, verb: &str) -> Option<String> {
    let command = entry["command"].as_str()?;
    let words = match entry["args"].as_array() {
        Some(args) => [command]
            .into_iter()
            .chain(args.iter().filter_map(Value::as_str))
            .map(String::from)
            .collect(),
        None => shlex::split(command)?,
    };
    let [program, hook, said, ..] = &words[..] else { return None };
    let is_topo = Path::new(program).file_name()?.to_str()?.starts_with("topo");
    (is_topo && hook == "hook" && said == verb).then(|| program.clone())
}

fn entries_of(group: &mut Value) -> Option<&mut Vec<Value>> {
    group.get_mut("hooks")?.as_array_mut()
}

/// Removes the items for which `goes` is true. Returns true if that emptied the list.
fn empties(list: &mut Vec<Value>, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    let had_any = !list.is_empty();
    list.retain_mut(|item| !goes(item));
    had_any && list.is_empty()
}

fn malformed(file: &Path, why: impl std::fmt::Display) -> Error {
    Error::refused(
        format!("{} cannot be read as settings: {why}", paths::friendly(file)),
        "fix it by hand; it has not been touched",
    )
}
