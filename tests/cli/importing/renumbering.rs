//! Importing again, where a task's number is only its position.

use super::imported;
use crate::support::Project;
use crate::transcripts::assert_recorded;

/// A spec-kit file of the comma-separated titles.
fn tasks(titles: &str) -> String {
    titles.split(',').zip(1..).map(|(title, n)| format!("- [ ] T00{n} {title}\n")).collect()
}

#[test]
fn proof_and_edits_follow_the_title() {
    let (project, _) = imported(tasks("List lockers,Open one,Log it,Paint them"), "");
    let edits = "for n in T001 T002; do topo set $n --verify true; topo verify $n; done
        topo set T003 --title Mine --verify 'make log'";
    project.sh(edits).ok();
    let later = tasks("List the lockers,Hash codes,Open one,Log it");
    project.import(&later, "").ok().record();
    assert_eq!(project.edges(), "T001 T002<T001,T002-2 T003<T002 T004<T003 T002-2<T001");
    assert_eq!(project.node("T002-2")["state"], "ready");
    assert_eq!(project.node("T003")["verify"], "make log");
    assert_eq!(project.node("T004")["state"], "killed");
    project.unchanged_by(|| project.import(&later, "").ok());

    project.import(later + "- [ ] T005 Paint them\n", "").ok().record();
    assert_eq!(project.node("T004")["state"], "waiting");
    assert_recorded("proof_and_edits_follow_the_title");
}

#[test]
fn a_task_that_replaces_a_finished_one_starts_open() {
    let (project, _) = imported(tasks("Add users"), "");
    project.topo("set T001 --status done").ok();
    project.import(tasks("Add orders"), "").ok().prints("removed from the plan: T001");
    assert_eq!(project.states(), "unproven ready");
}

#[test]
fn a_removed_node_stays_out_under_any_number() {
    let (project, _) = imported(tasks("One thing,Not wanted"), "");
    project.topo("remove T002").ok();
    project
        .import(tasks("One thing,Newcomer,Not wanted"), "")
        .ok()
        .prints("skipped: T002 (removed");
    assert_eq!(project.edges(), "T001 T002-2<T001");
}

#[test]
fn a_task_that_was_left_out_does_not_take_the_node_of_one_with_its_title() {
    let text = "- [x] T001 Dig\n- [x] T002 Check\n- [x] T003 Plant\n- [ ] T004 Check\n";
    let (project, _) = imported(text, "--open-only");
    project.unchanged_by(|| project.import(text, "--open-only").ok());
    project.sh("topo set T004 --verify true && topo verify T004").ok();
    project.unchanged_by(|| project.import(text, "--open-only").ok());
    assert_eq!((&*project.edges(), &*project.states()), ("T004", "done"));

    let text = tasks("Check,Check");
    let (project, _) = imported(&text, "");
    project.sh("topo set T002 --deps '' --verify false && topo remove T001").ok();
    project.import(&text, "").ok().prints("0 nodes added");
    assert_eq!((&*project.edges(), &*project.states()), ("T002", "ready"));
}

#[test]
fn two_specs_with_the_same_tasks_stay_apart() {
    let project = Project::empty();
    project.import_at(".kiro/specs/ios/tasks.md", "- [ ] 1. Build\n- [ ] 2. Checkpoint\n").ok();
    project.import_at(".kiro/specs/web/tasks.md", "- [x] 1. Build\n- [x] 2. Checkpoint\n").ok();
    assert_eq!(project.edges(), "1 2<1 web-1 web-2<web-1");
    assert_eq!(project.states(), "ready waiting unproven unproven");
}

#[test]
fn a_plan_that_came_in_as_a_checklist_keeps_its_nodes() {
    let text = "# Implementation Plan\n- [-] 1. Dig\n- [ ] 2. Plant\n";
    let (project, _) = imported(text, "--format checklist");
    project.topo("set 2-plant --verify false").ok();
    project.import(text, "").ok().prints("kiro: 0 nodes added");
    assert_eq!((&*project.edges(), &*project.states()), ("1-dig 2-plant<1-dig", "ready waiting"));
    project.unchanged_by(|| project.import(text, "").ok());
}
