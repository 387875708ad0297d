//! Snapshots of all that `topo` prints: stdout, stderr and the exit code.
//!
//! After a deliberate change, run `INSTA_UPDATE=always cargo test`, and read the diff.

mod commands;
mod outcomes;
mod upgrade;

use std::cell::RefCell;
use std::fs;
use std::path::Path;

use regex_lite::Regex;

use crate::support::{Project, Ran};

/// What differs from one run to the next, and what a snapshot has in its place.
const REDACTIONS: [(&str, &str); 12] = [
    (r"(/[\w.+-]+)*/\.tmp\w{6}", "~"),
    // A line this far down is below the viewer, and moves whenever that changes.
    (r#"(?m)(html:|^! |"line":)\d{3}\b"#, "$1[n]"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
    (r#""seconds":[\d.e-]+"#, r#""seconds":[n]"#),
    (r"\b\d+(\.\d+)?s([,:)])", "[n]s$2"),
    (r"(?m)\b\d+s$", "[n]s"),
    (r"\b[0-9a-f]{10,}\b", "[hash]"),
    (r"topo-yard-\w+", "topo-yard-[name]"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    (r"process \d+", "process [pid]"),
    // The same snapshots hold for both kinds of checkout.
    (r"(?m)checkouts: (copied|mounted) .*$", "checkouts: [kind]"),
    (
        r#""checkout":"\w+","gate_in":"\w+","sandbox":false,"why":"[^"]+""#,
        r#""checkout":[kind],"gate_in":[place],"sandbox":false,"why":[why]"#,
    ),
];

/// `~/bin` comes first on the PATH, so that a test's stand-in hides any real agent client.
const PRELUDE: &str = r#"PATH=~/bin:$PATH; await() { until [ -e ~/"$1" ]; do sleep 0.02; done; }"#;

thread_local! {
    /// The transcript of the test that this thread is running.
    static TRANSCRIPT: RefCell<String> = RefCell::default();
}

impl Ran {
    /// Adds the command and all of its output to the test's transcript. Stderr is marked with `!`.
    pub fn record(self) -> Self {
        let mut text = format!("$ {}\n", self.line);
        text.extend(self.stdout.lines().map(|line| format!("{}\n", line.trim_end())));
        text.extend(
            self.stderr.lines().map(|line| format!("! {line}").trim_end().to_owned() + "\n"),
        );
        match self.code {
            Some(0) => text += "\n",
            Some(code) => text += &format!("[exit {code}]\n\n"),
            None => text += "[killed]\n\n",
        }
        TRANSCRIPT.with_borrow_mut(|transcript| *transcript += &text);
        self
    }
}

/// Compares all that the test has recorded with the snapshot called `name`.
pub fn assert_recorded(name: &str) {
    let text = TRANSCRIPT.take().replace(crate::support::TOPO, "[topo]");
    let text = REDACTIONS.into_iter().fold(text, |text, (pattern, replacement)| {
        Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned()
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

/// Runs each line of `script` in a shell of its own, and compares the whole with a snapshot.
pub fn assert_transcript(name: &str, project: &Project, script: &str) {
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        project.with_owner(|| project.sh(&format!("{PRELUDE}\n{line}"))).of(line.into()).record();
    }
    assert_recorded(name);
}

/// Writes an executable shell script to `~/bin`.
pub fn program(project: &Project, name: &str, script: &str) {
    project.write(&format!("../bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    project.sh(&format!("chmod +x ~/bin/{name}")).ok();
}

fn every_snapshot() -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/transcripts/snapshots");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.map(|file| fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn every_command_has_a_snapshot() {
    let commands = crate::help::commands_and_subcommands(&Project::empty());
    assert!(commands.len() > 40);
    let snapshots = every_snapshot();
    let typed: Vec<_> = snapshots.lines().filter(|line| line.starts_with("$ ")).collect();
    let missing: Vec<_> = commands
        .iter()
        .filter(|command| !typed.iter().any(|line| line.contains(*command)))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn every_outcome_in_the_manual_has_a_snapshot() {
    let manual = include_str!("../../../references/running.md");
    let tables = manual.split("\n## ").find(|section| section.starts_with("Outcomes")).unwrap();
    let first_cells = tables.lines().filter_map(|row| row.strip_prefix("| `")?.split(" |").next());
    let outcomes: Vec<_> =
        first_cells.flat_map(|cell| cell.split(", ")).map(|word| word.trim_matches('`')).collect();
    assert!(outcomes.len() > 20);
    let snapshots = every_snapshot();
    let missing: Vec<_> = outcomes
        .iter()
        .filter(|outcome| !snapshots.contains(&format!("\n{outcome:<13} ")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
