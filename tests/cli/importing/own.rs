use serde_json::{Value, json};

use super::imported;
use crate::job::{task, with};
use crate::support::Project;

fn original() -> Project {
    let a = json!({"title": " A <b> ", "objective": "One\ntwo", "prompt": "## Mind\nthe gap", "priority": 0, "satisfies": "c1"});
    let project = Project::with(json!({
        "nodes": [
            with(task("a", ""), a),
            with(task("b", "a"), json!({"blocks": "m", "protect": ["my test.sh"], "timeout": "90s", "spec": ""})),
            with(task("c", "d"), json!({"isolate": true, "run": "make", "track": "ui"})),
            {"id": "d", "status": "killed", "reason": "no need"},
            {"id": "m", "kind": "milestone"},
            {"id": "h", "gate": "human"},
        ],
        "hyperedges": [{"id": "both", "kind": "fanout", "deps": "a", "members": "b c"}],
        "criteria": [{"id": "c1", "text": "It works"}],
    }));
    project
        .sh("echo done > a.txt; topo verify a; topo verify b --agent w1 || topo config verify make")
        .ok();
    project
}

#[test]
fn an_export_comes_back_as_it_went() {
    let (original, copy) = (original(), Project::empty());
    let export = original.exported();
    copy.write("a.txt", "done\n");
    copy.import(&export, "--strict").ok().prints("topo: 6 nodes added");
    assert_eq!(copy.exported(), export);
    assert_eq!(copy.states(), "done ready waiting killed waiting held");
    for project in [&original, &copy] {
        project.unchanged_by(|| project.import(&export, "").ok().prints("6 unchanged"));
    }
}

#[test]
fn a_receipt_counts_only_where_its_files_are() {
    let (project, ran) = imported(original().exported(), "");
    ran.prints("skipped: the receipt of a");
    assert!(project.node("a")["state"] == "unproven" && project.node("a")["receipt"].is_null());
}

#[test]
fn an_imported_plan_round_trips_too() {
    let (first, _) = imported("1. [x] One\n2. [ ] Two\n   more\n", "");
    let export = first.exported();
    assert_eq!(imported(&export, "").0.exported(), export);
    first.unchanged_by(|| first.import(&export, "").ok());
    let (copy, _) = imported(&export, "");
    copy.import("1. [x] One\n2. [x] Two\n   more\n", "").ok().prints("0 nodes added");
    assert_eq!(copy.states(), "unproven unproven");
}

#[test]
fn an_import_runs_nothing_from_its_file() {
    let mut export = original().exported();
    export["settings"]["notify"] = Value::from("touch ~/ran");
    let (project, ran) = imported(export, "");
    ran.prints("skipped: th:notify");
    assert!(!project.path("../ran").exists());
}
