//! Properties that hold for any input. `fuzz/` checks them, and the tests replay its saved cases.

#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

use std::path::Path;
use std::time::Duration;

use serde_json::{from_value, json};

use crate::agent::{Claude, ClientProtocol, Codex, Conversation, JsonLines, Turn, TurnEnd};
use crate::document::{Document, Viewer};
use crate::edit::Batch;
use crate::graph::{self, Dag};
use crate::interop::import::{Import, ImportOptions, PlanInput};
use crate::judge::{GatesAnswer, MapAnswer, PlanAnswer, ScoreAnswer, json_in};
use crate::model::{Attribute, Node, Pattern, Review, Sandbox, Setting, Span, Topology, list};
use crate::policy;
use crate::runners::{self, GateText, OutputReader, Project, TestFiles, TestVerdict};
use crate::system::Dialogue;
use crate::system::process::ProcessEnd;
use crate::workspace::last_lines;

/// Reading never panics. An edit to a valid file is refused or reads back as intended, and
/// rewriting an unchanged graph changes nothing.
pub fn document(bytes: &[u8]) {
    let document = Document::read(bytes.to_vec());
    let (topology, dag) = (&*document.topology, Dag::new(&document.topology));
    let errors = [document.errors.clone(), graph::check(topology, &dag)].concat();
    document.excerpts(&errors);
    if !document.is_parsed() {
        return;
    }
    if errors.is_empty() {
        document.excerpts(&policy::lint(topology, &dag));
    }
    assert!(document.rewrite(topology, Viewer::Keep).unwrap().is_none());

    // The text to store is the file's last line, so the fuzzer controls that too.
    let text = String::from_utf8_lossy(bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or(&[]));
    let (text, mut wanted) = (text.replace('\0', ""), topology.clone());
    wanted.settings.set(Setting::Arc, &text);
    for (at, node) in wanted.nodes.iter_mut().enumerate() {
        let _ = node.set(Attribute::ALL[(at + bytes.len()) % Attribute::ALL.len()], &text);
        (node.title, node.objective) = (text.clone(), text.clone());
        node.hold(crate::model::Hold::Changed, "gate", &text);
    }
    if bytes.len().is_multiple_of(2) && !wanted.nodes.is_empty() {
        wanted.nodes.remove(bytes.len() / 2 % wanted.nodes.len());
    }
    wanted.nodes.push(Node::new("fuzzed".parse().unwrap()));
    let viewer = if bytes.len().is_multiple_of(64) { Viewer::Refresh } else { Viewer::Keep };
    if let Ok(Some(written)) = document.rewrite(&wanted, viewer) {
        assert_eq!(*Document::read(written.bytes().to_vec()).topology, wanted);
    }
}

/// A parsed list reads back the same after it is written, and no path leaves the workdir.
pub fn lists(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = text.parse::<Span>();
    if let Ok(ids) = list::ids(&text) {
        assert_eq!(list::ids(&list::write(&ids)), Ok(ids));
    }
    let Ok(paths) = list::paths(&text) else { return };
    assert_eq!(list::paths(&list::write(&paths)).as_ref(), Ok(&paths));
    for path in &paths {
        assert!(!path.path().starts_with('/') && !path.path().split('/').any(|part| part == ".."));
    }
    for pair in paths.windows(2) {
        let (a, b): (&Pattern, &Pattern) = (&pair[0], &pair[1]);
        assert_eq!(a.overlaps(b), b.overlaps(a));
        assert!(!a.covers(b.path()) || b.path().is_empty() || a.reaches_into(b.path()));
    }
}

/// A readable plan imports as a valid file, and importing it again changes nothing.
pub fn import(bytes: &[u8]) {
    let options =
        ImportOptions { open_only: bytes.len().is_multiple_of(4), ..ImportOptions::default() };
    let input =
        PlanInput::of_text(&crate::document::decode_text(bytes.to_vec()).unwrap_or_default(), None);
    let Ok(import) = Import::read(input, &options) else { return };
    let mut topology = Topology::default();
    let summary = match import.merge(&mut topology) {
        Ok(merged) => merged.summary,
        // Only an export can have errors that import leaves, such as a hyperedge that makes a
        // cycle.
        Err(_) if String::from_utf8_lossy(bytes).replace('\0', "").contains("nodes") => return,
        Err(error) => panic!("{error:?}"),
    };
    assert_eq!(summary.added.len(), topology.nodes.len());

    let empty = Document::read(b"<main id=\"graph\"></main>".to_vec());
    let written = empty.rewrite(&topology, Viewer::Keep);
    if summary.format.as_str() != "topo" {
        assert!(written.unwrap().is_none_or(|written| written.errors.is_empty()));
    }
    let mut again = topology.clone();
    import.merge(&mut again).unwrap();
    assert_eq!(again, topology);
}

/// Whatever a client or a judge prints, reading it never panics.
pub fn executor(bytes: &[u8]) {
    read_events::<Claude>(bytes);
    read_events::<Codex>(bytes);
    converse(bytes);
    let text = String::from_utf8_lossy(bytes);
    assert!(!last_lines(&text, Path::new("/work")).contains('\x1b'));
    let Ok(value) = json_in(&text) else { return };
    let _ = (from_value::<MapAnswer>(value.clone()), from_value::<ScoreAnswer>(value.clone()));
    let _ = (from_value::<Review>(value.clone()), from_value::<GatesAnswer>(value.clone()));
    if let Ok(PlanAnswer { criteria, nodes, hyperedges, .. }) = from_value(value) {
        let batch = json!({ "criteria": criteria, "nodes": nodes, "hyperedges": hyperedges });
        let _ = Batch::from_value(batch).and_then(|it| it.append_to(&mut Topology::default()));
    }
}

fn converse(bytes: &[u8]) {
    let turn = Turn::new("Work.", Path::new("/work"), Path::new(""), Duration::ZERO);
    let turn = Turn { sandbox: Sandbox::WorkspaceWrite, can_speak: true, ..turn };
    let mut conversation = Conversation::new(&turn, None);
    bytes.chunks(bytes.len() % 61 + 1).for_each(|chunk| conversation.receive(chunk));
    let _ = conversation.into_reply("agent", &ProcessEnd::Exited(0), "").usage.to_string();
}

fn read_events<P: ClientProtocol>(bytes: &[u8]) {
    let nowhere = Path::new("");
    // With a model named, Codex's session files are not searched for one.
    let turn = Turn { model: Some("any"), ..Turn::new("", nowhere, nowhere, Duration::ZERO) };
    for exited_well in [true, false] {
        let (mut protocol, mut events) = (P::default(), JsonLines::default());
        for chunk in bytes.chunks(bytes.len() % 61 + 1).chain([&b"\n"[..]]) {
            events.push(chunk, |event| drop(protocol.on_event(event)));
        }
        if let Some(reply) = protocol.reply(&turn, exited_well) {
            assert!(exited_well || reply.answer != TurnEnd::Claim);
            let mut twice = reply.usage.clone();
            twice.include(&reply.usage);
            let _ = twice.to_string();
        }
    }
}

/// Any output or report is read without a panic, and a run is never refused by its own record.
pub fn runners(bytes: &[u8]) {
    struct Unchanged(Vec<String>);
    impl Project for Unchanged {
        fn names(&self) -> &[String] {
            &self.0
        }
        fn text(&self, _: &str) -> String {
            String::new()
        }
        fn digest(&self, _: &[&str]) -> String {
            "same".into()
        }
    }
    let (text, mut reader) = (String::from_utf8_lossy(bytes), OutputReader::default());
    bytes.chunks(1 + bytes.len() % 97).for_each(|chunk| reader.push(chunk));
    let mut report = reader.finish();
    let xml = &text[text.find('<').unwrap_or(0)..];
    match report.has_pytest() {
        true => report.add_pytest_file(xml),
        false => report.add_junit_files([xml.to_owned()].into_iter()),
    }
    // The first line is the gate, and the words of the last are the project's files.
    let gate = GateText::new(text.lines().next().unwrap_or_default(), "");
    let project =
        Unchanged(text.lines().last().unwrap_or_default().split(' ').map(String::from).collect());
    let files = TestFiles { project: &project, gate: &gate };
    let _ = (gate.hides_output(), runners::record_of_red(&report, None, &files, ""));
    if let TestVerdict::Passed(record) = runners::judge(&report, None, &files, "") {
        assert!(record.suites.len() < 2_000);
        let again = runners::judge(&report, Some(&record), &files, "");
        assert!(matches!(again, TestVerdict::Passed(_)), "{again:?}");
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    type Target = fn(&[u8]);

    #[test]
    fn every_seed_and_every_finding_holds() {
        let targets: [(&str, Target); 5] = [
            ("document", super::document),
            ("lists", super::lists),
            ("import", super::import),
            ("executor", super::executor),
            ("runners", super::runners),
        ];
        for (name, target) in targets {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/cases").join(name);
            let cases: Vec<_> =
                fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
            assert!(!cases.is_empty());
            for case in cases {
                let bytes = fs::read(&case).unwrap();
                assert!(std::panic::catch_unwind(|| target(&bytes)).is_ok(), "{}", case.display());
            }
        }
    }
}
