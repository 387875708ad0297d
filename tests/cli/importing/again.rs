use serde_json::{Value, json};

use super::beads::{issue, lines};
use super::imported;
use crate::job::{task, with};
use crate::support::Project;
use crate::transcripts::assert_recorded;

fn plan() -> Vec<Value> {
    let described = |issue| with(issue, json!({"description": "Old words"}));
    ["", "blocks:a", "blocks:b", ""]
        .into_iter()
        .zip(["a", "b", "c", "d"])
        .map(|(links, id)| described(issue(id, "open", links)))
        .collect()
}

#[test]
fn the_files_changes_are_taken_and_ours_are_kept() {
    let (project, _) = imported(lines(&plan()), "");
    project
        .sh("echo done > a.txt; topo set a --files a.txt --verify 'grep -q done a.txt'; topo verify a
            topo set b --title Mine --priority 0 --deps 'a mine' || topo add mine
            topo set b --title Mine --priority 0 --deps 'a mine' --verify 'make b'
            topo remove d; echo 'Seen by me' >> topology/nodes/b.md")
        .ok();
    project.replace("topology/nodes/c.md", "prompt\n\nOld words", "prompt\n\nMy words");
    project.unchanged_by(|| project.import(lines(&plan()), "").ok().record());

    let changes = json!({"title": "Theirs", "description": "New words", "issue_type": "bug"});
    let later = [
        issue("a", "closed", ""),
        issue("b", "open", "blocks:e"),
        issue("c", "closed", "blocks:b"),
        issue("d", "open", ""),
        issue("e", "open", "blocks:d"),
    ];
    let later = lines(&later.map(|issue| with(issue, changes.clone())));
    let ran = project.import(&later, "").ok().record();
    ran.record();
    assert_eq!(project.edges(), "a b<mine,e c<b mine e");
    assert_eq!(project.states(), "done waiting unproven ready ready");
    let b = project.node("b");
    assert!(
        b["title"] == "Mine" && b["priority"] == 0 && b["verify"] == "make b" && b["type"] == "bug"
    );
    assert_eq!(project.node("a")["title"], "Theirs");
    let spec = project.read("topology/nodes/b.md");
    assert!(["New words", "make b", "Seen by me"].iter().all(|it| spec.contains(it)), "{spec}");
    assert!(
        !spec.contains("Old words") && project.read("topology/nodes/c.md").contains("My words")
    );
    project.unchanged_by(|| project.import(&later, "").ok().record());
    assert_recorded("the_files_changes_are_taken_and_ours_are_kept");
}

#[test]
fn a_red_gate_outweighs_a_tick() {
    let (project, _) = imported("- [ ] a", "");
    project.topo("set a --verify false").ok();
    project.topo("verify a").exits(1);
    project.import("- [x] a", "").ok().prints("kept: the status of a");
    assert_eq!(project.states(), "ready");
}

#[test]
fn a_tick_in_the_file_outdates_no_receipt() {
    let (project, _) = imported("1. [ ] a\n2. [x] b\n3. [ ] c", "");
    project.sh("for n in a c; do topo set $n --verify true; topo verify $n; done").ok();
    for later in ["1. [x] a\n2. [x] b\n3. [ ] c", "1. [ ] a\n2. [x] b\n3. [ ] c"] {
        project.import(later, "").ok();
        assert_eq!(project.states(), "done unproven done");
    }

    let (project, _) = imported("- [ ] T001 Add a.py", "");
    project.sh("topo set T001 --verify true; topo verify T001").ok();
    project
        .import("- [ ] T001 Add b.py", "")
        .ok()
        .prints("the gate of T001")
        .prints("the files of T001");
    assert_eq!(project.states(), "done");
}

#[test]
fn what_has_ended_or_gone_since_is_followed() {
    let (project, _) = imported(lines(&plan()), "--open-only");
    let later =
        [issue("a", "closed", ""), issue("b", "tombstone", ""), issue("c", "open", "blocks:b")];
    project.import(lines(&later), "--open-only").ok().prints("kept: d (no longer in the file)");
    assert_eq!(project.states(), "unproven killed ready ready");
    project.import(lines(&plan()), "").ok();
    assert_eq!(project.states(), "ready waiting waiting ready");
}

#[test]
fn an_edge_of_ours_is_never_the_one_that_is_cut() {
    let (project, _) = imported(lines(&plan()), "");
    project.topo("set a --deps d").ok();
    let mut later = plan();
    later[3] = issue("d", "open", "blocks:c");
    project.import(lines(&later), "").ok().prints("cut: d → c");
    assert_eq!(project.edges(), "a<d b<a c<b d");
}

#[test]
fn required_proof_stays_required() {
    let project = Project::with(json!([task("mine", "")]));
    let ran = project.import("- [x] old\n- [ ] new\n- [ ] mine", "").ok();
    ran.record();
    project.topo("config proof").ok().record();
    assert_eq!(project.states(), "ready held");
    project.unchanged_by(|| project.import("- [x] old\n- [ ] new\n- [ ] mine", "").ok());
    project.topo("set new --verify false").ok();
    assert_eq!(project.states(), "ready ready");

    let empty = Project::empty();
    empty.topo("init").ok();
    empty.import("- [ ] new", "").ok().record();
    assert_eq!(empty.states(), "ready");
    assert_recorded("required_proof_stays_required");
}

#[test]
fn a_plan_is_known_by_its_title_or_its_tasks() {
    let (project, _) = imported("# Build Tasks: Login\n- [x] T001 Log in", "");
    project.import("# Build Tasks: Billing\n- [ ] T001 Bill", "").ok();
    project
        .import("# Billing, second draft\n- [x] T001 Bill", "")
        .ok()
        .prints("updated: billing-T001");
    assert_eq!(project.edges(), "T001 billing-T001");
}

#[test]
fn finished_work_that_was_dropped_comes_back_if_it_is_reopened() {
    let (project, _) = imported("1. [x] a\n2. [ ] b", "");
    project.sh("topo set b --verify false; topo adopt --drop-finished").ok();
    project.import("1. [ ] a\n2. [ ] b", "").ok();
    assert_eq!((&*project.edges(), &*project.states()), ("b<a a", "waiting held"));
}

#[test]
fn releasing_a_task_or_ticking_a_criterion_does_not_freeze_it() {
    let file =
        |status, criteria| with(issue("a", status, ""), json!({"acceptance_criteria": criteria}));
    let (project, ran) = imported(file("deferred", "x"), "");
    ran.prints("held: a (imported as deferred)");
    project.topo("set a --status todo").ok();
    project.replace("topology/nodes/a.md", "- [ ] x", "- [x] x");
    project.import(file("closed", "x\ny"), "").ok();
    assert_eq!(project.states(), "unproven");
    assert!(project.read("topology/nodes/a.md").contains("- [x] x\n- [ ] y\n"));
}

#[test]
fn specs_that_could_not_be_written_come_with_the_next_import() {
    let project = Project::typed("");
    project.write("topology/nodes", "in the way");
    project.import(lines(&plan()), "").exits(1).notes("the graph was saved");
    project.sh("rm topology/nodes; topo set a --verify 'make a'").ok();
    project.import(lines(&plan()), "").ok();
    let spec = project.read("topology/nodes/a.md");
    assert!(spec.contains("Old words") && spec.contains("make a"), "{spec}");
}
