use serde_json::{Value, json};

use super::imported;
use crate::job::{HONEST, finish, print, task, with};
use crate::support::{Project, Ran};

/// The executor gives `first`, and then `later` each time that it is asked again.
fn propose(project: &Project, first: Value, later: Value, flags: &str) -> Ran {
    let [first, later] =
        [first, later].map(|nodes| print(&json!({"nodes": nodes, "verify": "cat *.txt"})));
    let executor = format!("if [ $(wc -l < ~/runs) = 1 ]; then {first}; else {later}; fi");
    project.runs();
    finish(project.start_with("plan", &executor, &format!("--gates {flags}")))
}

#[test]
fn from_an_import_to_a_seal() {
    let (project, _) =
        imported("1. [x] old\n2. [ ] a\n\n   Mind the gap.\n3. [ ] b\n- [-] dead", "");
    project.sh("git init -q").ok();
    let status = project.topo("status").ok().prints("without a gate: 3 (2 open, 1 finished)");
    status.notes("next: topo plan --gates");
    assert_eq!(project.topo("status --json").json()["without_gate"], 3);
    project.unchanged_by(|| {
        project.topo("adopt").exits(1).notes("a, b (2 open), and old (1 finished)")
    });

    let meddling = json!({"title": "Mine", "status": "killed", "run": "touch ~/ran"});
    let nodes = json!([with(task("a", "b"), meddling), task("b", ""), task("old", "")]);
    propose(&project, nodes.clone(), nodes, "--yes Use-grep")
        .ok()
        .prints("$ grep -qx done a.txt")
        .prints("2 gates given; preflight holds");
    let asked = project.asked("plan");
    assert!(
        asked.contains("Mind the gap.") && asked.contains("Use-grep") && !asked.contains("dead")
    );
    assert_eq!(project.edges(), "old a<old b<a dead");
    assert!(project.node("a")["title"] == "a" && project.node("old")["verify"].is_null());
    assert!(project.read("topology/nodes/a.md").contains("grep -qx done a.txt"));

    project.unchanged_by(|| project.topo("adopt").exits(1).notes("no gate: old (1 finished)"));
    project.topo("adopt --drop-finished").ok().notes("removed 1 finished node: old");
    project.run(HONEST, "").ok().prints("sealed");
    project.import("1. [x] old\n2. [x] a\n\n   Mind the gap.\n3. [x] b\n- [-] dead", "").ok();
    assert!(project.is_complete() && !project.path("../ran").exists());
}

#[test]
fn no_proposed_gate_runs_until_the_user_has_agreed() {
    let (project, _) = imported("- [ ] a\n- [ ] b", "");
    let nodes = json!([{"id": "a", "verify": "touch ~/ran; false"}, {"id": "b", "verify": ""}]);
    let ran = propose(&project, nodes.clone(), nodes, "").ok();
    ran.prints("1 gate given; not run").prints("open, with no gate: b");
    assert!(!project.path("../ran").exists());
}

#[test]
fn a_bad_gate_is_handed_back_and_at_last_withdrawn() {
    let hollow = json!([{"id": "a", "files": "x", "verify": "test -d ."}]);
    for (bad, why) in [
        (json!([task("z", "")]), "no node \"z\""),
        (json!([{"id": "a", "verify": "true"}]), "cannot fail"),
        (json!([{"id": "a", "verify": "false", "files": "../x"}]), "outside the workdir"),
        (hollow.clone(), "green before the work"),
    ] {
        let (project, _) = imported("- [ ] a", "");
        propose(&project, bad, json!([task("a", "")]), "--yes").ok();
        assert!(project.asked("plan").split("was refused").nth(1).unwrap().contains(why), "{why}");
        assert_eq!(project.node("a")["files"], json!(["a.txt"]));
    }
    let (project, _) = imported("- [ ] a", "");
    propose(&project, hollow.clone(), hollow, "--yes").exits(1).prints("failed preflight: a");
    assert!(project.node("a")["verify"].is_null() && project.node("a")["files"] == json!([]));
}

#[test]
fn a_long_plan_is_asked_about_in_parts() {
    let (project, _) = imported(String::from_iter((0..30).map(|n| format!("- [ ] t{n}\n"))), "");
    let gates =
        |ids: std::ops::Range<u32>| Value::from_iter(ids.map(|n| task(&format!("t{n}"), "")));
    let ran = propose(&project, gates(0..25), gates(25..30), "--yes --json").ok();
    assert!(ran.json()["without_gate"] == json!([]) && project.runs().split(' ').count() == 2);
    propose(&project, json!([]), json!([]), "").ok().prints("0 gates given");
    assert_eq!(project.runs(), "");
}

#[test]
fn a_chained_plan_gets_its_files_loses_its_needless_edges_and_runs() {
    let section = |n: usize, name: &str, gate: &str| {
        format!("## Task {n}: {name}\n**Step 1: Go**\nRun: `{gate}`\nExpected: PASS\n")
    };
    let plan = section(1, "a", "test -d .")
        + &section(2, "b", "grep -qx done task-2.txt")
        + &section(3, "c", "grep -qx done task-3.txt");
    let (project, _) = imported(&plan, "");
    project.sh("git init -q").ok();
    let other_gate = json!({"verify": "false", "independent_of": ["task-1"]});
    let nodes =
        json!([task("task-1", ""), with(task("task-2", ""), other_gate), task("task-3", "")]);

    let ran = propose(&project, nodes.clone(), nodes.clone(), "").ok();
    ran.prints("topo set task-2 --deps ''").prints("edges kept, as you have not agreed");
    assert_eq!(project.edges(), "task-1 task-2<task-1 task-3<task-2");

    // The plan's own gate for the first task passes already, so the planner replaces it.
    let ran = propose(&project, nodes.clone(), nodes, "--yes").ok();
    ran.prints("1 gate given").prints("edges dropped: task-2 → task-1").notes("next: topo run");
    assert_eq!(project.node("task-2")["verify"], "grep -qx done task-2.txt");
    project.import(&plan, "").ok();
    assert_eq!(project.edges(), "task-1 task-2 task-3<task-1,task-2");
    project.run(HONEST, "").ok().prints("sealed");
}
