//! The source's own shape: `references/architecture.md` says which module may use which.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Uses that still point the wrong way.
const WRONG_WAY: [(&str, &str); 4] = [
    ("agent", "scheduler"),
    ("landing", "edit"),
    ("workflow", "scheduler"),
    ("workspace", "landing"),
];

/// Each module, with those that it may use besides itself.
fn allowed() -> Vec<(&'static str, Vec<&'static str>)> {
    let core = ["model", "system", "graph", "policy", "document", "proof", "event", "workspace"];
    let with = |more: &[&'static str]| [&core, more].concat();
    vec![
        ("model", vec![]),
        ("system", vec![]),
        ("graph", vec!["model"]),
        ("policy", vec!["model", "graph"]),
        ("document", vec!["model"]),
        ("proof", vec!["model", "system", "graph", "policy"]),
        ("event", vec!["model"]),
        ("workspace", with(&[])),
        ("query", with(&[])),
        ("checkout", with(&[])),
        ("edit", with(&["query"])),
        ("gate", with(&["query", "checkout"])),
        ("landing", with(&["query", "checkout", "gate"])),
        ("agent", with(&["query", "checkout"])),
        ("judge", with(&["query", "checkout", "gate", "edit", "agent"])),
        ("attempt", with(&["query", "checkout", "gate", "edit", "agent", "judge", "landing"])),
        (
            "scheduler",
            with(&["query", "checkout", "gate", "edit", "agent", "judge", "landing", "attempt"]),
        ),
        ("assist", with(&["query", "checkout", "gate", "edit", "agent", "judge"])),
        (
            "workflow",
            with(&["query", "checkout", "gate", "edit", "agent", "judge", "landing", "attempt"]),
        ),
        ("interop", with(&["query", "checkout", "gate", "edit"])),
        ("serve", with(&["query"])),
        (
            "mcp",
            with(&["query", "checkout", "gate", "edit", "agent", "judge", "landing", "attempt"]),
        ),
        (
            "cli",
            with(&[
                "query",
                "checkout",
                "gate",
                "edit",
                "agent",
                "judge",
                "landing",
                "attempt",
                "scheduler",
                "assist",
                "workflow",
                "interop",
                "serve",
                "mcp",
            ]),
        ),
    ]
}

/// The text of every file under `folder`.
fn source(folder: &Path) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .map(|it| if it.is_dir() { source(&it) } else { fs::read_to_string(it).unwrap() })
        .collect()
}

#[test]
fn dependencies_point_one_way() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = fs::read_dir(&src).unwrap().filter(|it| it.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), allowed().len(), "a module has no row here");

    for (module, may_use) in allowed() {
        let text = source(&src.join(module));
        assert!(!text.contains("crate::{"), "{module} hides what it uses in a group");
        let against: BTreeSet<_> = allowed()
            .into_iter()
            .map(|(other, _)| other)
            .filter(|other| *other != module && !may_use.contains(other))
            .filter(|other| !WRONG_WAY.contains(&(module, other)))
            .filter(|other| text.contains(&format!("crate::{other}")))
            .collect();
        assert!(against.is_empty(), "{module} uses {against:?}");
    }
}
