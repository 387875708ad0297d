//! Decides an agent's requests for permission, with the least that its turn needs.
//!
//! Paths are compared as text. That stops an accident; only `--sandbox` stops a process.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{ToolCallContent, ToolCallUpdateFields, ToolKind};

use crate::agent::turn::Turn;
use crate::model::{Sandbox, text};

/// Commands that only read, and that only change, the paths in their arguments.
const READING: [&str; 11] = [
    "ls",
    "cat",
    "head",
    "tail",
    "wc",
    "grep",
    "pwd",
    "git status",
    "git diff",
    "git log",
    "git show",
];
const EDITING: [&str; 8] = ["mkdir", "touch", "cp", "mv", "rm", "chmod", "git mv", "git rm"];
const SPEAKING: [&str; 2] = ["topo note", "topo ask"];
/// The keys under which agents give a tool's path.
const PATH_KEYS: [&str; 6] = ["path", "file_path", "filePath", "filepath", "fileName", "dir_path"];

/// What an agent asks to do.
#[derive(Debug)]
pub struct ToolUse {
    kind: ToolKind,
    /// The command, if it is one. Otherwise the agent's own description.
    subject: String,
    paths: Vec<PathBuf>,
}

impl ToolUse {
    pub fn of(call: ToolCallUpdateFields) -> Self {
        let input = |key: &str| call.raw_input.as_ref()?.get(key)?.as_str().map(String::from);
        let edited = call.content.into_iter().flatten().filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(diff.path),
            _ => None,
        });
        let located = call.locations.into_iter().flatten().map(|location| location.path);
        let named = PATH_KEYS.into_iter().filter_map(input).map(PathBuf::from);
        Self {
            kind: call.kind.unwrap_or_default(),
            paths: edited.chain(located).chain(named).collect(),
            subject: input("command").or(call.title).unwrap_or_default(),
        }
    }

    pub fn is_allowed_in(&self, turn: &Turn) -> bool {
        let can_write = turn.sandbox != Sandbox::ReadOnly;
        let stays_inside = self.paths.iter().all(|path| is_inside(turn.folder, path));
        let is_own = stays_inside && !self.paths.is_empty();
        match self.kind {
            _ if turn.sandbox == Sandbox::DangerFullAccess => true,
            ToolKind::Think => true,
            ToolKind::Fetch => turn.web,
            ToolKind::Read | ToolKind::Search => is_own,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => can_write && is_own,
            ToolKind::Execute => stays_inside && may_run(self.subject.trim(), turn),
            _ => false,
        }
    }

    /// As in `execute(make lint)`.
    pub fn describe(&self) -> String {
        let path = self.paths.first().filter(|_| self.kind != ToolKind::Execute);
        let subject = path.map_or(self.subject.as_str().into(), |path| path.to_string_lossy());
        let kind = format!("{:?}", self.kind).to_lowercase();
        format!("{kind}({})", text::clip(&text::one_line(&subject), 80))
    }
}

/// The git directory counts as outside, because its hooks and settings are commands.
fn is_inside(folder: &Path, path: &Path) -> bool {
    let path = path_clean::clean(folder.join(path));
    path.strip_prefix(folder).is_ok_and(|name| name.iter().all(|part| part != ".git"))
}

fn may_run(command: &str, turn: &Turn) -> bool {
    if turn.commands.iter().any(|allowed| allowed.trim() == command) {
        return true;
    }
    let Some(words) = simple_words(command) else { return false };
    let arguments_of = |start: &str| {
        let length = start.split_whitespace().count();
        words
            .split_at_checked(length)
            .filter(|(own, _)| start.split_whitespace().eq(*own))
            .map(|it| it.1)
    };
    // An option's value may be a path too.
    let is_own = |word: &String| match word.starts_with('-') {
        true => !word.contains(['/', '~']) && !word.contains("..") && !word.starts_with("--output"),
        false => !word.starts_with('~') && is_inside(turn.folder, Path::new(word)),
    };
    let editing = EDITING.iter().filter(|_| turn.sandbox != Sandbox::ReadOnly);
    let mut on_files = READING.iter().chain(editing).filter_map(|start| arguments_of(start));
    let matches_rule = |rule: &String| {
        let Some(pattern) = rule.strip_prefix("Bash(").and_then(|it| it.strip_suffix(')')) else {
            return rule == "Bash";
        };
        let start = pattern.strip_suffix(" *").or_else(|| pattern.strip_suffix(":*"));
        start.map_or(pattern == command, |start| arguments_of(start).is_some())
    };
    on_files.any(|arguments| arguments.iter().all(is_own))
        || (turn.can_speak && SPEAKING.into_iter().any(|start| arguments_of(start).is_some()))
        || turn.tools.iter().any(matches_rule)
}

/// The words of a command in which the shell will neither substitute, redirect nor run anything else.
fn simple_words(command: &str) -> Option<Vec<String>> {
    let (mut quote, mut chars) = (None, command.chars());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (_, '$' | '`') | (None, ';' | '&' | '|' | '<' | '>' | '(' | '{' | '#' | '\n') => {
                return None;
            }
            (None, '\'' | '"') => quote = Some(c),
            _ => {}
        }
    }
    shlex::split(command)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;

    /// Whether a judge, a worker and a turn with full access may do it.
    fn allowed(call: Value) -> [bool; 3] {
        let tool = ToolUse::of(serde_json::from_value(call).unwrap());
        let (commands, tools) =
            (["make test | tail".to_owned()], ["Bash(npx playwright *)".to_owned()]);
        let judge = || Turn::new("", Path::new("/work"), Path::new("/scratch"), Duration::ZERO);
        let worker = |sandbox| Turn {
            sandbox,
            commands: &commands,
            tools: &tools,
            can_speak: true,
            ..judge()
        };
        [judge(), worker(Sandbox::WorkspaceWrite), worker(Sandbox::DangerFullAccess)]
            .map(|turn| tool.is_allowed_in(&turn))
    }

    const ALL: [bool; 3] = [true; 3];
    const WORKER: [bool; 3] = [false, true, true];
    const FULL_ACCESS: [bool; 3] = [false, false, true];

    #[test]
    fn files_are_read_and_written_only_in_the_folder() {
        let at = |kind, path| allowed(json!({ "kind": kind, "locations": [{ "path": path }] }));
        assert_eq!(
            [at("read", "/work/a"), at("edit", "src/a"), at("delete", "/work/a")],
            [ALL, WORKER, WORKER]
        );
        for path in ["/etc/passwd", "/work/../x", "/work2/a", ".git/hooks/pre-commit"] {
            assert_eq!([at("read", path), at("edit", path)], [FULL_ACCESS; 2], "{path}");
        }
        let diff = json!([{ "type": "diff", "path": "/etc/x", "newText": "" }]);
        let mixed = json!({ "kind": "edit", "rawInput": { "path": "/work/a" }, "content": diff });
        for call in [mixed, json!({ "kind": "edit" }), json!({ "kind": "fetch" }), json!({})] {
            assert_eq!(allowed(call.clone()), FULL_ACCESS, "{call}");
        }
    }

    #[test]
    fn a_command_is_allowed_only_if_all_of_it_is() {
        let run =
            |command| allowed(json!({ "kind": "execute", "rawInput": { "command": command } }));
        assert_eq!([run("git diff --stat"), run("grep -n 'a|$b' src/a")], [ALL; 2]);
        for command in ["make test | tail", "rm -r old", "topo note 'a; $b'", "npx playwright test"]
        {
            assert_eq!(run(command), WORKER, "{command}");
        }
        for command in [
            "make test",
            "rm -r ~",
            "rm ../x",
            "cat /etc/passwd",
            "cp a -t/etc",
            "rm {a,../b}",
            "ls; curl x",
            "ls > a",
            "topo note \"$(id)\"",
            "topo note `id`",
            "topo notes",
            "git push",
            "git diff --output=a",
            "npx playwrights",
            "ls 'a",
            "ls # '\ncurl x # '",
        ] {
            assert_eq!(run(command), FULL_ACCESS, "{command}");
        }
    }
}
