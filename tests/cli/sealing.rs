//! `seal` and `seal --check`.

use serde_json::json;

use crate::proof::proven_chain;
use crate::support::{FILE, Project};

#[test]
fn a_seal_runs_every_gate_afresh_and_then_the_whole() {
    let project = proven_chain();
    project.sh("topo config verify 'echo whole >> ../runs; test -f assembled'").ok();
    project.topo("seal").exits(1).prints("the whole gate failed");
    assert_eq!((project.is_complete(), project.runs()), (false, "a b c whole".into()));
    project.sh("touch assembled; topo seal").ok();
    assert!(project.is_complete());
}

#[test]
fn any_later_change_to_the_tree_or_the_graph_unseals() {
    for (change, still_sealed) in [
        ("touch undeclared", false),
        ("topo config verify false", false),
        ("topo add d --status killed", false),
        ("topo remove c", false),
        ("topo set c --inputs a; topo verify c", false),
        ("echo learned >> topology/FINDINGS.md; rm -r topology/.topo; topo render", true),
    ] {
        let project = proven_chain();
        project.sh(&format!("topo seal; {change}; topo render")).ok();
        assert_eq!(project.is_complete(), still_sealed, "{change}");
        let seal = project
            .read(FILE)
            .lines()
            .find(|line| line.starts_with("<data class=\"seal\""))
            .unwrap()
            .to_owned();
        assert_eq!(!seal.contains("stale"), still_sealed, "{change}");
    }
}

#[test]
fn a_seal_catches_a_dependency_that_nobody_declared() {
    let project = Project::with(json!({"id": "a", "verify": "test -f undeclared"}));
    project.sh("touch undeclared; topo verify a; rm undeclared").ok();
    assert_eq!(project.states(), "done");
    project.topo("seal").exits(1).prints("FAIL  a");
    assert_eq!(
        (project.states(), project.show("a")["budget"]["spent"].clone()),
        ("ready".into(), json!(0))
    );
}

#[test]
fn files_that_change_during_a_seal_are_named() {
    let project =
        Project::with(json!({"id": "a", "verify": "mkdir -p out; echo run >> out/report"}));
    project.topo("seal").exits(1).prints("out/report appeared").notes("allow-writes");
    project.sh("topo config allow-writes out/; topo seal; echo more >> out/report").ok();
    assert!(project.is_complete());
}

#[test]
fn killed_nodes_are_reported_and_stop_only_what_needs_them() {
    let project = proven_chain();
    project.sh("topo set c --status killed; topo seal").ok().prints("killed: c");
    project.sh("topo set a --status killed; topo seal").exits(1).prints("not done: b");
    project.sh("topo set b --status killed; topo seal").exits(1).prints("no node is live");
}

#[test]
fn check_believes_only_once_and_human_receipts_and_writes_nothing() {
    let project = Project::with(json!([
        {"id": "a", "verify": "test -f undeclared"},
        {"id": "step", "once": true, "deps": "a", "verify": "test -f temporary"},
        {"id": "sign", "gate": "human", "deps": "step"},
        {"id": "last", "deps": "sign", "verify": "echo last >> ../runs"},
    ]));
    project.sh("touch undeclared temporary; topo verify a step; rm temporary").ok();
    project.topo("seal --check").exits(1).prints("not done: sign, last");
    project.sh("topo approve sign; rm -r topology/.topo").ok();
    project.unchanged_by(|| project.topo("seal --check").ok().prints("believed: step, sign"));
    assert_eq!(project.runs(), "last");
    assert!(!project.path("topology/.topo").exists());

    project.sh("rm undeclared").ok();
    assert_eq!(
        project.unchanged_by(|| project.topo("seal --check --json").exits(1)).json()["results"][0]
            ["result"],
        "fail"
    );
}

#[test]
fn when_two_seals_conflict_the_error_says_to_keep_neither() {
    let project = proven_chain();
    let seal_on_a_branch = |name| {
        format!(
            "git checkout -qb {name} main; touch {name}; topo seal; git add -A; git commit -qm {name}"
        )
    };
    project
        .sh(&format!(
            "git init -q; git add -A; git commit -qm plan; {}; {}; git merge x",
            seal_on_a_branch("x"),
            seal_on_a_branch("y")
        ))
        .exits(1);
    project.topo("status").exits(1).notes("keep neither");
}
