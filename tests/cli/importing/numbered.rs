//! Kiro, cc-sdd and OpenSpec, whose numbers come after the box.

use super::imported;
use crate::support::Project;
use crate::transcripts::assert_recorded;

const KIRO: &str = "\
# Implementation Plan

- [x] 1. Read the meter
  - _Requirements: 3.1_
- [-] 2. Build the bill
  - Keep amounts in pence
- [x] 2.1 Add up the units
- [-] 2.2 Apply the tariff
  - [ ] Nights are cheaper
- [ ]* 2.3 Test the rounding
- [~] 3. Print the bill
  - [ ]\\* 3.1 Test the layout
- [ ] 4. Post it

## Notes
- [ ] Ask about stamps
";

#[test]
fn kiros_leaves_are_the_work_and_its_dashes_are_open() {
    let project = Project::empty();
    project.import_at(".kiro/specs/bills/tasks.md", KIRO).ok().record();
    assert_eq!(project.edges(), "1 2<2.1,2.2 2.1<1 2.2<2.1 2.3<2.2 3<2.2 3.1<3 4<3");
    assert_eq!(project.states(), "unproven waiting unproven ready held waiting held waiting");
    assert_eq!(project.node("2")["kind"], "milestone");
    project.sh("cat topology/nodes/2.2.md").ok().record();
    assert_recorded("kiros_leaves_are_the_work_and_its_dashes_are_open");
    assert_eq!(imported(KIRO, "--open-only").0.edges(), "2<2.2 2.2 3<2.2 4<3");
}

#[test]
fn cc_sdd_says_what_runs_together_and_what_it_depends_on() {
    let text = "- [ ] 1. Base\n- [ ] 2. Parts\n- [ ] 2.1 (P) Left\n- [ ] 2.2 (P) Right\n\
        - [ ] 2.3 (P) Top\n  - _Depends: 2.1 (see 4.4)_\n- [ ] 2.4* Extra\n- [ ] 3.1 (P) Join\n";
    assert_eq!(
        imported(text, "--strict").0.edges(),
        "1 2<2.1,2.2,2.3 2.1<1 2.2<1 2.3<1,2.1 2.4<2.1,2.2,2.3 3.1<2.1,2.2,2.3"
    );
}

#[test]
fn kiros_waves_beat_the_order_of_its_file() {
    let plan = |waves: &str| {
        format!(
            "- [ ] 1. Model\n- [ ] 1.1 a\n- [ ] 1.2 b\n- [ ] 2. Checkpoint\n- [ ] 3. c\n\
            - [ ] 4. d\n## Task Dependency Graph\n```json\n{{\"waves\": [{waves}]}}\n```\n"
        )
    };
    for (waves, edges) in [
        (
            r#"{"id": 0, "tasks": ["1.2", "4"]}, {"id": 1, "tasks": [1.1, 3]}"#,
            "1<1.1,1.2 1.1<1.2,4 1.2 2<1.1,1.2 3<1.2,4 4",
        ),
        (
            r#"{"wave": 2, "tasks": ["3", "4"], "dependsOn": {"4": ["3"]}}, {"wave": 1, "tasks": ["1"]}"#,
            "1<1.1,1.2 1.1 1.2 2<1.1,1.2 3<1.1,1.2 4<1.1,1.2,3",
        ),
    ] {
        assert_eq!(imported(plan(waves), "--strict").0.edges(), edges);
    }
    Project::empty().import(plan("{\"tasks\": [1,]}"), "").exits(2).notes("line 9: its waves");
    Project::empty().import(plan("{\"tasks\": [9]}"), "--strict").exits(1).notes("9, in a wave");
}

#[test]
fn wide_waves_meet_in_a_milestone() {
    let tasks = String::from_iter((1..=60).map(|n| format!("- [ ] {n}. Task {n}\n")));
    let waves = serde_json::json!({"waves": [
        {"tasks": Vec::from_iter(1..=30)}, {"tasks": Vec::from_iter(31..=60)},
    ]});
    let (project, _) = imported(format!("{tasks}## Dependencies\n```\n{waves}\n```"), "");
    assert_eq!(project.node("60")["deps"], serde_json::json!(["wave-2"]));
    assert_eq!(project.node("wave-2")["deps"].as_array().unwrap().len(), 30);
}

#[test]
fn openspec_is_one_chain_across_its_headings() {
    let text = "## 1. Store\n- [x] 1.1 a\n- [ ] 1.2 b\n  - [ ] 1.2.1 c\n  - [ ] plain one\n\
        ## 2. Show\n- [ ] 2.1 d\n- [~] 2.2 e\n";
    let project = Project::empty();
    project.import_at("openspec/changes/dusk/tasks.md", text).ok().prints("openspec: 6 nodes");
    assert_eq!(
        project.edges(),
        "1.1 1.2<1.2.1,plain-one 1.2.1<1.1 plain-one<1.2.1 2.1<1.2 2.2<2.1"
    );
    assert_eq!(project.states(), "unproven waiting ready waiting waiting held");
    assert_eq!(project.node("2.1")["track"], "Show");
    assert!(project.read("topology/nodes/2.1.md").contains("`openspec/changes/dusk/proposal.md`"));
    let archived = "openspec/changes/archive/2026-01-31-dusk/tasks.md";
    project.import_at(archived, text).ok().prints("0 nodes added");
}

#[test]
fn numbers_alone_do_not_make_a_file_kiros() {
    let (project, ran) = imported("- [ ] 1. Pack\n# Later\n- [ ] 2. Drive\n", "");
    ran.prints("inferred: that it is a plain checklist (every box is a task; for a plan with");
    assert_eq!(project.edges(), "1-pack 2-drive<1-pack");
    let either = "- [ ] 1. Pack\n- [-] 2. Drive\n";
    Project::empty().import(either, "").exits(2).notes("line 2: [-] means cancelled in a");
    assert_eq!(imported(either, "--format kiro").0.states(), "ready waiting");
    assert_eq!(imported(either, "--format checklist").0.states(), "ready killed");
}
