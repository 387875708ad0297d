//! `next` and `release`.

use serde_json::json;

use crate::proof::proven_chain;
use crate::support::{FILE, Project, Ran, eventually};

fn leased(ran: Ran) -> Vec<String> {
    ran.ok().json()["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| node["id"].as_str().unwrap().to_owned())
        .collect()
}

fn next(project: &Project) -> String {
    leased(project.topo("next --agent w --json")).concat()
}

#[test]
fn the_pick_is_by_priority_then_chain_and_never_overlaps_a_lease() {
    let project = Project::with(json!([
        {"id": "plain", "verify": "false"},
        {"id": "rival", "files": "src/a.py", "priority": 1, "verify": "false"},
        {"id": "long", "verify": "false"},
        {"id": "tail", "deps": "long", "verify": "false"},
        {"id": "urgent", "files": "src/", "priority": 0, "verify": "false"},
    ]));
    assert_eq!([(); 4].map(|()| next(&project)), ["urgent", "long", "plain", ""]);
    project.topo("frontier").ok().prints("doing: plain long urgent\n");
    assert!(project.read(FILE).contains("id=\"urgent\" data-status=\"doing\""));

    project.topo("release urgent --agent other").exits(1).notes("leased to w");
    project.sh("topo release urgent; topo set urgent --priority 4").ok();
    assert_eq!(next(&project), "rival");
    project.topo("release --agent w").ok();
    assert_eq!(project.states(), "ready ready ready waiting ready");
}

#[test]
fn sixteen_racers_lease_eight_nodes_once_each() {
    let project =
        Project::with((0..8).map(|n| json!({"id": format!("n{n}"), "verify": "false"})).collect());
    let racers: Vec<_> =
        (0..16).map(|n| project.spawn(&format!("next --json --agent w{n}"))).collect();
    let mut won: Vec<_> = racers
        .into_iter()
        .flat_map(|racer| leased(racer.wait_with_output().unwrap().into()))
        .collect();
    won.sort();
    assert_eq!(won, (0..8).map(|n| format!("n{n}")).collect::<Vec<_>>());
}

#[test]
fn a_lease_outlasts_a_failure_and_ends_with_a_pass_or_the_clock() {
    let project = Project::with(json!({"id": "a", "verify": "test -f a"}));
    project.topo("next --agent dead --ttl 100ms").ok();
    eventually("the lease has expired", || project.states() == "ready");
    project.sh("topo next --agent w; ! topo verify a").ok().prints("test -f a");
    assert_eq!(project.states(), "doing");
    project.sh("touch a; topo verify a").ok();
    assert_eq!(project.show("a")["lease"], json!(null));
}

#[test]
fn a_shard_is_leased_whole_or_not_at_all() {
    let project = Project::with(
        [("a", "f"), ("b", "f"), ("c", "f"), ("d", "g")]
            .map(|(id, files)| json!({"id": id, "files": files, "verify": "false"}))
            .into(),
    );
    assert_eq!(leased(project.topo("next --json --agent one --nodes a,b")), ["a", "b"]);
    project.topo("next --agent two --nodes d a").exits(1).notes("a is leased to one");
    project.topo("next --agent two --nodes c").exits(1).notes("shares a file");
    assert_eq!(project.states(), "doing doing ready ready");
    assert_eq!(leased(project.topo("next --json --agent one --nodes a c")), ["a", "c"]);
}

#[test]
fn next_leaves_alone_the_rechecks_that_a_lease_covers() {
    let project = proven_chain();
    project
        .sh("topo add editor --files c --verify false; \
        topo next --agent one; echo 'half writ' > c; echo ok ok > b")
        .ok();
    assert_eq!(next(&project), "");
    assert_eq!((project.states(), project.runs()), ("done done stale doing".into(), "b".into()));
}

#[test]
fn the_brief_ends_with_a_command_that_works_as_printed() {
    let project = Project::with(json!({"id": "a", "verify": "test -d ."}));
    let agent = "it's $(me)";
    let brief = project.topo_args(&["next", "--json", "--agent", agent]).ok().json();
    project.sh(brief["nodes"][0]["next"].as_str().unwrap()).ok();
    assert_eq!(project.show("a")["receipt"]["agent"], agent);
}
