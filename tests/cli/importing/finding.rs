//! `topo import` with no path, or with a folder that holds plans.

use crate::support::Project;
use crate::transcripts::assert_recorded;

#[test]
fn the_plans_in_the_usual_places_are_listed_with_their_commands() {
    let project = Project::empty();
    project.topo("import").ok().record();
    for (path, text) in [
        (".kiro/specs/log in/tasks.md", "- [x] 1. a\n- [ ] 2. b\n"),
        (".kiro/specs/out/tasks.md", "- [ ] 1. a\n"),
        ("specs/001-x/tasks.md", "- [ ] T001 a\n"),
        ("docs/plans/design.md", "# Only prose\n"),
        ("docs/plans/steps.md", "## Task 1: a\n**Files:**\n"),
        ("prd.json", "{\"userStories\": ["),
    ] {
        project.write(path, text);
    }
    project.topo("import").ok().record();
    project.topo("import .kiro/specs").exits(2).record();
    project.topo("import --strict").exits(2);
    assert!(!project.path("topology").exists());
    assert_recorded("the_plans_in_the_usual_places_are_listed_with_their_commands");

    let listed = project.topo("import --json").ok().json();
    for plan in listed["plans"].as_array().unwrap().iter().filter(|it| it["problem"].is_null()) {
        project.sh(plan["command"].as_str().unwrap()).ok().prints(plan["format"].as_str().unwrap());
    }
    project.topo("import .kiro/specs/out").ok().prints("kiro: 0 nodes added");
    project.topo("import topology").exits(2).notes("holds no plan");
}
