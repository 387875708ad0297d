use serde_json::json;

use super::imported;
use crate::transcripts::assert_recorded;

const TASKS: &str = "\
# Tasks: Login
- [P] tasks = different files
<!--
- [ ] T900 A sample from the template
-->
## Phase 1: Setup
- [X] T001 Make `src/`
## Phase 2: Foundational
- [ ] T002 [P] [HIGH] Add the user model in
  src/user.py, per data-model.md
  - [ ] It has an email
- [ ] T003 [P] Add sessions in src/session.py
## Phase 3: Nothing yet
## Phase 4: User Story 1 - Sign in (Priority: P1)
### Tests
- [ ] T005 [P] [US1] Test it
### Implementation
- [ ] **T004** [P] [US1] Build it
- [~] T010–T012 — REVERTED
- [x] T004a [US1] Done early
- [ ] T004' [US1] Again
## Phase 5: User Story 2 - Sign out (Priority: P2)
- [ ] T006 [US2] Build it (depends on T004 and T011)
## Phase 6: User Story 3
- [ ] T007 [US3] Build it
## Phase 7: Polish
- [ ] T008 Document it
## Dependencies
- US3 (which is like US1) depends on US2
- US2 does not depend on US3
```
- [ ] T901 An example
```
## Checklist
- [ ] All tests pass
";

#[test]
fn spec_kits_order_is_inferred_from_phases_and_marks() {
    let (project, ran) = imported(TASKS, "");
    let ran = ran.record();
    ran.record();
    assert_eq!(
        project.edges(),
        "T001 T002<T001 T003<T001 T005<T002,T003 T004<T005 T010-T012<T004 T004a<T004 \
         T004-2<T004,T004a T006<T002,T003,T004 T007<T002,T003,T006 T008<T004-2,T006,T007"
    );
    assert_eq!(project.ready(), "T002 T003");
    let (model, story) = (project.node("T002"), project.node("T006"));
    assert!(model["files"] == json!(["src/user.py"]) && model["priority"] == 1);
    assert!(model["track"] == "Foundational" && story["track"] == "US2" && story["priority"] == 2);
    assert!(project.read("topology/nodes/T002.md").contains("- [ ] It has an email"));
    assert_eq!(project.node("T010-T012")["state"], "killed");

    for other in [
        TASKS.replace('\n', "\r\n"),
        TASKS.replace("- [", "*   ["),
        format!("\u{feff}{TASKS}"),
        TASKS.replace(' ', "\u{a0}"),
    ] {
        assert_eq!(imported(other, "").0.edges(), project.edges());
    }
    assert!(imported(TASKS, "--format checklist").0.edges().contains("all-tests-pass"));
    assert_recorded("spec_kits_order_is_inferred_from_phases_and_marks");
}

#[test]
fn a_stated_order_beats_an_inferred_one() {
    let text = "## Phase 3.1: Setup\n- [ ] T001 One (depends on T002)\n- [ ] T002 Two\n\
        ## Phase 3.2: Core\n- [ ] T003 [P] Three\n- [ ] T004 [P] Four\n## Dependencies\n- T004 blocks T003";
    let (project, ran) = imported(text, "--strict");
    ran.prints("cut: T002 → T001 (the file states another order)");
    assert_eq!(project.edges(), "T001<T002 T002 T003<T002,T004 T004<T002");
}

#[test]
fn a_checklist_has_the_order_that_it_shows_and_no_more() {
    let text = "\
# Move
- [x] Pack
* [ ] Book a van
\t- [ ] Compare prices
\t  on two sites
\t- [-] Ask a friend

\tIt has to hold the sofa.
-[ ] Crêpes
- [x](https://example.com) is a link
## On the day
1. [ ] Pack
2) [x] Load
3. [ ] Drive
   - [ ] Buy fuel
";
    let (project, _) = imported(text, "--strict");
    assert_eq!(
        project.edges(),
        "pack book-a-van<compare-prices-on-two-sites compare-prices-on-two-sites ask-a-friend crepes \
         pack-2 load<pack-2 drive<pack-2,load,buy-fuel buy-fuel<pack-2,load"
    );
    assert_eq!(project.ready(), "compare-prices-on-two-sites crepes pack-2");
    assert!(
        project.node("crepes")["title"] == "Crêpes"
            && project.node("load")["track"] == "On the day"
    );
    assert!(project.read("topology/nodes/book-a-van.md").contains("hold the sofa"));

    let moved =
        text.replace("- [x] Pack\n", "- [ ] Cre\u{302}pes\n- [x] Pack\n").replace("-[ ]", "-[x]");
    project.import(moved, "").ok().prints("1 node added to topology/topology.html, 1 updated");
    assert!(
        project.node("crepes")["state"] == "unproven"
            && project.node("crepes-2")["title"] == "Cre\u{302}pes"
    );
}

#[test]
fn no_box_is_lost_for_how_it_is_marked() {
    let text = "## Phase 1\n- [x] T001 a\n- [WIP] T002 b\n- [P] T003 c\n- [ ] [P] T004 d\n\
        - [ ] ~~T005 e~~\n- [o] T006 f\n- [ ] TXXX g\n";
    let (project, ran) = imported(text, "");
    ran.prints("held: T006 (its status was \"o\")");
    assert_eq!(project.states(), "unproven ready waiting waiting killed held waiting");
    assert_eq!(project.node("T004")["deps"], json!(["T002"]));

    let text = "## Phase 1\n- [ ] T1 a\n- [*] b\n> - [ ] c\n- [ ](d)\n- [-] e\n  - [ ] f\n";
    assert_eq!(imported(text, "").0.states(), "ready held ready ready killed held");
}

#[test]
fn a_storys_stated_order_is_read_in_the_templates_words() {
    let stories = (1..=4).map(|n| format!("## Phase {n}: User Story {n}\n- [ ] T00{n} x\n"));
    let order = "### User Story Dependencies\n\
        - **User Story 2 (P2)**: Can start after User Story 1 is complete\n\
        - **User Story 3**: Depends on User Story 2 (needs albums, but not sharing)\n\
        - **User Story 4**: Can start after Foundational (Phase 2) - May integrate with US1\n";
    assert_eq!(
        imported(String::from_iter(stories) + order, "").0.edges(),
        "T001 T002<T001 T003<T002 T004"
    );
}

#[test]
fn a_storys_order_is_read_from_phase_numbers() {
    let stories = (1..=3).map(|n| format!("## Phase {}: User Story {n}\n- [ ] T00{n} x\n", n + 2));
    let stories = String::from_iter(stories) + "## Dependencies\n";
    for (order, edges) in [
        ("- **User Story 2 (Phase 4)**: Depends on Phase 3", "T001 T002<T001 T003"),
        ("- Phase 5 depends on Phases 3-4", "T001 T002 T003<T001,T002"),
        ("```\nPhase 2 → Phase 3 → Phase 4 -> Phase 5\n```", "T001 T002<T001 T003<T002"),
        ("- Phase 5: Depends on Phase 4, and can run beside Phase 3", "T001 T002 T003<T002"),
        ("- Phase 5: Depends on the base (can run beside Phase 3)", "T001 T002 T003"),
        ("- Phase 4 does not depend on Phase 3", "T001 T002 T003"),
    ] {
        assert_eq!(imported(format!("{stories}{order}"), "").0.edges(), edges, "{order}");
    }
}

#[test]
fn a_bare_file_name_is_short_for_its_only_match() {
    let project = crate::support::Project::empty();
    for path in ["lib/old.py", "a/two.py", "b/two.py", "top.py", "c/top.py"] {
        project.write(path, "");
    }
    let text =
        "- [ ] T001 Make src/new.py\n- [ ] T002 Edit new.toml, new.py, old.py, two.py, top.py";
    project.import(text, "").ok().prints("skipped: the file two.py of T002 (several paths");
    assert_eq!(
        project.node("T002")["files"],
        json!(["new.toml", "src/new.py", "lib/old.py", "top.py"])
    );
}
