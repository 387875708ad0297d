use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::imported;
use crate::job::with;
use crate::support::{Dice, Project};
use crate::transcripts::assert_recorded;

pub fn task(id: impl Into<Value>, status: &str, deps: Value) -> Value {
    let id = id.into();
    json!({"id": id, "title": format!("Task {id}"), "description": "Do it", "priority": "medium", "status": status, "dependencies": deps})
}

fn parent(task: Value, subtasks: Value) -> Value {
    with(task, json!({ "subtasks": subtasks }))
}

#[test]
fn subtasks_wait_for_siblings_and_for_what_their_task_does() {
    let parts = json!([
        task(1, "done", json!([])),
        task("2", "pending", json!([1])),
        task(3, "pending", json!(["2", "1.1"])),
        task(10, "pending", json!([4])),
    ]);
    let tasks = json!([
        parent(task(1, "done", json!([])), json!([task(1, "completed", json!(null))])),
        parent(task("2", "in-progress", json!(["1"])), parts),
        task(4, "review", json!([1])),
    ]);
    let text = json!({ "tasks": tasks }).to_string().replace("\"1.1\"", "1.1");
    let (project, ran) = imported(text, "--strict");
    ran.prints("inferred: 2.10 → 4 (it has no such sibling");
    assert_eq!(
        project.edges(),
        "1<1.1 1.1 2<1,2.1,2.2,2.3,2.10 2.1<1 2.2<1,2.1 2.3<1,1.1,2.2 2.10<1,4 4<1"
    );
    assert_eq!(project.ready(), "2.2 4");
}

#[test]
fn prose_goes_to_the_spec_and_no_test_strategy_becomes_a_gate() {
    let part = json!({"id": 1, "acceptanceCriteria": "- It is fast\n- [ ] It is right"});
    let whole = json!({
        "id": 1, "title": "Cache", "description": "Keep\nresults.\n\nMore.", "details": "Use a map.",
        "testStrategy": "npm test", "priority": "critical", "subtasks": [part],
    });
    let (project, _) = imported(json!({"tasks": [whole]}), "");
    let (node, spec) = (project.node("1"), project.read("topology/nodes/1.md"));
    assert!(node["objective"] == "Keep results." && node["verify"].is_null());
    assert!(["More.", "Use a map.", "npm test"].iter().all(|part| spec.contains(part)), "{spec}");
    assert_eq!(project.node("1.1")["priority"], 0);
    assert!(
        project.read("topology/nodes/1.1.md").contains("- [ ] It is fast\n- [ ] It is right\n")
    );
}

#[test]
fn tags_are_named_and_do_not_overwrite_each_other() {
    let list =
        |title| json!({"tasks": [{"id": 1, "title": title}, task(2, "pending", json!([1]))]});
    let file = json!({"Next/Up": list("next"), "master": list("main"), "tasks": list("odd")});
    let (project, ran) = imported(&file, "");
    ran.record();
    project.import(&file, "--tag nope").exits(2).record();
    project.import(&file, "--tag Next/Up --strict").ok().record();
    assert_eq!(project.edges(), "1 2<1 next-up-1 next-up-2<next-up-1");
    assert!(
        project.node("1")["title"] == "main" && project.node("next-up-1")["track"] == "Next/Up"
    );
    project.unchanged_by(|| project.import(&file, "--tag Next/Up").ok().record());

    let (project, _) = imported(json!({"only": list("alone")}), "");
    assert_eq!(project.node("1")["title"], "alone");
    assert_recorded("tags_are_named_and_do_not_overwrite_each_other");
}

#[test]
fn a_broken_file_is_mended_in_the_open_or_refused() {
    let open = |id: u32, deps| task(id, "pending", deps);
    for (tasks, said, edges, ready) in [
        (
            json!([parent(open(1, json!([])), json!([open(1, json!([])), open(1, json!([]))]))]),
            "renamed: 1.1 as 1.1-2",
            "1<1.1,1.1-2 1.1 1.1-2",
            "1.1 1.1-2",
        ),
        (
            json!([{"id": "a b"}, {"id": "a-b"}, {"id": "None", "dependencies": ["a b"]}]),
            "a b as a-b-2",
            "a-b-2 a-b task-None<a-b-2",
            "a-b-2 a-b",
        ),
        (json!([open(1, json!([2])), open(2, json!([1]))]), "cut: 1 → 2 (it closed", "1 2<1", ""),
        (json!([open(1, json!([2])), task(2, "done", json!([1]))]), "cycle", "1 2<1", "1"),
        (json!([open(1, json!([1])), open(2, json!([]))]), "held: 1 (it waited for 1", "1 2", "2"),
        (json!([open(1, json!([16])), open(2, json!([]))]), "cut: 1 → 16", "1 2", "2"),
    ] {
        let file = json!({ "tasks": tasks });
        let project = Project::empty();
        project.import(&file, "--strict").exits(1).notes("nothing was imported");
        assert!(!project.path("topology").exists());
        project.import(&file, "").ok().prints(said);
        assert_eq!((&*project.edges(), &*project.ready()), (edges, ready));
        project.unchanged_by(|| project.import(&file, "").ok().prints(said));
        project.unchanged_by(|| project.import(&file, "--strict").exits(1));
    }
}

#[test]
fn what_task_master_would_not_hand_out_is_held() {
    let part = || json!([task(1, "pending", json!([]))]);
    let tasks = json!([
        parent(task(1, "done", json!([5])), part()),
        parent(task(2, "cancelled", json!([])), part()),
        task(3, "pending", json!([1, 2])),
        task(4, "deferred", json!([])),
        task(5, "needs-legal", json!([])),
    ]);
    let (project, ran) = imported(json!({ "tasks": tasks }), "--strict");
    ran.record();
    assert_eq!(project.states(), "unproven held killed held ready held held");

    let (project, ran) = imported(json!({ "tasks": tasks }), "--open-only");
    ran.record();
    assert_eq!((&*project.edges(), &*project.ready()), ("1.1<5 2.1 3 4 5", "3"));
    assert_recorded("what_task_master_would_not_hand_out_is_held");
}

/// A task is ready in Task Master if it, or one of its subtasks, is ready in `topo`.
pub fn assert_agrees_with_task_master(file: &Value) {
    let (project, _) = imported(file, "");
    let ready = project.ready();
    let ours =
        BTreeSet::from_iter(ready.split_whitespace().map(|id| id.split('.').next().unwrap()));

    project.write(".taskmaster/tasks/tasks.json", &file.to_string());
    project.write(".taskmaster/config.json", r#"{"global": {"anonymousTelemetry": false}}"#);
    let peers = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers");
    let listed =
        project.sh(&format!("'{peers}/task-master' list --ready --format json > ../listed"));
    assert!(!listed.ok().stderr.contains("network"));
    let listed = project.read("../listed");
    let listed = serde_json::Deserializer::from_str(&listed[listed.find('{').unwrap()..]);
    let listed: Value = listed.into_iter().next().unwrap().unwrap();
    let ids = listed["tasks"].as_array().unwrap().iter().map(|task| task["id"].to_string());
    let theirs: Vec<_> = ids.collect();
    assert_eq!(ours, theirs.iter().map(|id| id.trim_matches('"')).collect());
    assert!(!ours.is_empty());
}

#[test]
#[ignore = "needs task-master-ai; tests/run installs it"]
fn the_ready_set_is_the_real_task_masters() {
    let statuses =
        ["pending", "in-progress", "review", "done", "done", "cancelled", "deferred", "blocked"];
    let mut dice = Dice(8);
    let mut random = |id: usize| {
        // Some of these dependencies point forward, form a cycle, or name a missing task.
        let deps: Vec<_> = (0..dice.below(3)).map(|_| 1 + dice.below(id + 12)).collect();
        let deps = if id.is_multiple_of(2) {
            json!(deps)
        } else {
            json!(Vec::from_iter(deps.iter().map(usize::to_string)))
        };
        let parts = (1..=dice.below(4)).map(|part| {
            let status = ["pending", "in-progress", "done", "cancelled"][dice.below(4)];
            task(part, status, if part > 1 { json!([part - 1]) } else { json!([]) })
        });
        let parts = json!(Vec::from_iter(parts));
        parent(task(id, statuses[dice.below(8)], deps), parts)
    };
    let tasks: Vec<_> = (1..=400).map(&mut random).collect();
    assert_agrees_with_task_master(&json!({"master": { "tasks": tasks }}));
    assert_agrees_with_task_master(&json!({"tasks": tasks[..40]}));
}
