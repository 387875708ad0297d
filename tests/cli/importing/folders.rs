//! GSD and Backlog.md, whose plans are folders.

use serde_json::json;

use crate::support::Project;
use crate::transcripts::assert_recorded;

const PHASE: &str = ".planning/phases/04-maps";

fn gsd_phase() -> Project {
    let project = Project::empty();
    let task = |name: &str, rest: &str| {
        format!("<task type=\"auto\">\n  <name>Task 1: {name}</name>\n  {rest}\n</task>\n")
    };
    let tiles = task(
        "Draw tiles",
        "<files>tile.ts, tile.test.ts (new)</files>\n<action>Take Map<Tile> if z < 9.</action>\n\
         <verify><automated>tsc &amp;&amp; vitest run</automated></verify><done>They line up</done>",
    ) + &task(
        "Cache them",
        "<verify><automated>MISSING — no test yet</automated></verify>",
    );
    let look = "<task type=\"checkpoint:human-verify\"><what-built>The map</what-built></task>";
    for (number, depends_on, body) in [
        (1, "[]", task("Fetch", "")),
        (
            2,
            "[01, \"03-02\"]",
            format!("<tasks>\n{tiles}</tasks>\n<verification>\n- [ ] Fast\n</verification>"),
        ),
        (3, "\n  - 04-02", format!("<feature><name>Zoom</name></feature>\n{look}")),
        (4, "[04-09]", task("Label", "")),
    ] {
        let front = format!(
            "depends_on: {depends_on}\nfiles_modified: [map{number}.ts]\nmust_haves: \"a\" b"
        );
        let text = format!("---\n{front}\n---\n<objective>\nShow a map.\n</objective>\n{body}");
        project.write(&format!("{PHASE}/04-0{number}-PLAN.md"), &text);
    }
    project.write(&format!("{PHASE}/04-01-SUMMARY.md"), "");
    project
}

#[test]
fn a_gsd_phase_is_its_plans_tasks() {
    let project = gsd_phase();
    project.topo(&format!("import {PHASE}")).ok().record();
    assert_eq!(
        project.edges(),
        "04-01.1 04-02.1<04-01.1 04-02.2<04-02.1 04-03.1<04-02.2 04-03.2<04-03.1 04-04.1"
    );
    assert_eq!(project.states(), "unproven ready waiting waiting waiting held");
    assert_eq!(project.node("04-02.1")["files"], json!(["tile.ts", "tile.test.ts"]));
    assert_eq!(project.node("04-02.2")["files"], json!(["map2.ts"]));
    assert_eq!(project.node("04-03.2")["gate"], "human");
    project.sh("cat topology/nodes/04-02.*.md").ok().record();
    assert_recorded("a_gsd_phase_is_its_plans_tasks");
}

#[test]
fn one_gsd_plan_waits_until_its_phase_is_imported() {
    let project = gsd_phase();
    project.topo(&format!("import {PHASE}/04-03-PLAN.md")).ok().prints("import the phase's folder");
    assert_eq!(project.states(), "held waiting");
    project.topo("import .planning").ok().prints("4 nodes added");
    assert_eq!(project.ready(), "04-02.1");
    let again = project.topo(&format!("import {PHASE}/04-02-PLAN.md --json")).ok().json();
    assert_eq!(again["removed"], json!([]));

    project
        .write(&format!("{PHASE}/04-05-PLAN.md"), "<objective></objective>\n<task>\n<task></task>");
    let ran = project.topo(&format!("import {PHASE}")).exits(2);
    ran.notes("04-05-PLAN.md, line 2: this <task> has no </task>");
}

fn backlog() -> Project {
    let project = Project::empty();
    project.write(
        "backlog/config.yml",
        "project_name: Hive\nstatuses: [Open, Done, Sold]\ntask_prefix: bee\n",
    );
    for (folder, id, status, rest) in [
        ("completed", "BEE-1", "Open", ""),
        ("tasks", "BEE-2", "sold", ""),
        ("tasks", "BEE-03", "Done", "dependencies: [bee-001, 2]\nmodified_files:\n  - comb.py"),
        ("tasks", "BEE-10", "Open", "dependencies:\n- BEE-3\nparent_task_id: BEE-4\nassignee: @me"),
        ("tasks", "BEE-4", "Open", "dependencies: [BEE-5]"),
        ("drafts", "BEE-5", "Open", ""),
    ] {
        let body = "## Description\nFill it.\n\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [x] #1 It is full";
        let text =
            format!("---\nid: {id}\ntitle: 'Job: {id}'\nstatus: {status}\n{rest}\n---\n{body}");
        project.write(&format!("backlog/{folder}/{id} - Job.md"), &text);
    }
    project
}

#[test]
fn backlog_has_a_node_for_each_file_and_only_the_edges_that_it_states() {
    let project = backlog();
    project.topo("import backlog").ok().record();
    assert_eq!(project.edges(), "BEE-1 BEE-2 BEE-03<BEE-1,BEE-2 BEE-4 BEE-10<BEE-03");
    assert_eq!(project.states(), "unproven unproven ready held waiting");
    project.sh("cat topology/nodes/BEE-03.md").ok().record();
    project.unchanged_by(|| project.topo("import backlog/tasks").ok());
    assert_recorded("backlog_has_a_node_for_each_file_and_only_the_edges_that_it_states");

    project.write("backlog/tasks/BEE-6 - Job.md", "---\nid: BEE-6\ntitle: a: b\n---\n");
    project.topo("import backlog").exits(2).notes("BEE-6 - Job.md, line 3: title: not valid YAML");
}

#[test]
fn no_link_leads_an_import_out_of_the_project() {
    let project = backlog();
    project.write("../private.md", "---\nid: BEE-7\ntitle: Secret\nstatus: Open\n---\n");
    project.sh("ln -s ../../../private.md 'backlog/tasks/BEE-7 - Job.md'").ok();
    project.topo("import backlog").exits(2).notes("outside the project");

    project.write("../elsewhere/tasks.md", "- [ ] 1. Secret\n");
    project.sh("mkdir -p .kiro/specs; ln -s ../../../elsewhere .kiro/specs/x").ok();
    let listed = project.topo("import --json").ok().json();
    assert!(listed["plans"].as_array().unwrap().iter().all(|plan| plan["tasks"].is_null()));
    project.topo("import .kiro").exits(2).notes("outside the project");
    assert!(!project.path("topology").exists());
}

#[test]
fn a_stray_tag_cannot_hide_a_gsd_task() {
    let task = |name| format!("<task>\n<name>{name}</name>\n<action>Add </b></action>\n</task>\n");
    let text = format!("<objective>x</objective>\nUse <b>\n{}{}", task("a"), task("b"));
    Project::empty().import(text, "").exits(2).notes("2 of </task>, but only 1 can be read");
}
