use serde_json::{Value, json};

use super::imported;
use crate::job::with;

fn story(id: &str, priority: u32, passes: bool) -> Value {
    json!({"id": id, "title": id, "priority": priority, "passes": passes, "acceptanceCriteria": ["Typecheck passes"]})
}

#[test]
fn the_original_takes_the_first_open_story_by_priority() {
    let stories =
        [story("d", 12, false), story("a", 1, true), story("b", 2, false), story("c", 3, true)];
    let file = json!({"project": "Shop", "userStories": stories});
    for (flags, edges) in [("", "d<b,c a b<a c<b"), ("--open-only", "d<b b")] {
        let (project, ran) = imported(&file, flags);
        ran.prints("inferred: every edge");
        assert_eq!((&*project.edges(), &*project.ready()), (edges, "b"));
        assert!(project.node("d")["priority"] == 4 && project.node("b")["priority"] == 2);
        assert!(project.read("topology/nodes/b.md").contains("- [ ] Typecheck passes"));
        project.topo("config project").ok().prints("Shop");
    }
}

#[test]
fn with_depends_on_priority_makes_no_edge() {
    let after = |story, deps| with(story, json!({ "dependsOn": deps }));
    let stories = [
        story("a", 1, false),
        after(story("b", 1, false), json!(["a"])),
        after(story("c", 2, false), json!(["gone"])),
    ];
    let (project, ran) = imported(json!({"name": "x", "userStories": stories}), "");
    ran.prints("cut: c → gone");
    assert_eq!((&*project.edges(), &*project.ready()), ("a b<a c", "a c"));
}

#[test]
fn no_key_of_a_variant_is_dropped_unsaid() {
    let prd = json!({"qualityGates": ["npm run lint", "npm test"], "stack": "Vue", "stories": [
        {"id": "a", "files": ["a.ts (new)"], "testFiles": ["a.test.ts"], "units": "metres",
         "verificationCommands": ["npm test a"]},
        {"id": "b", "blocked": "no watch"}, {"id": "c", "skipped": true}, {"id": "d", "blocked": false},
    ]});
    let (project, ran) = imported(&prd, "");
    ran.prints("skipped: the key stack").prints("whole gate: npm run lint && npm test");
    assert_eq!(project.states(), "ready held held waiting");
    let a = project.node("a");
    assert!(a["files"] == json!(["a.ts", "a.test.ts"]) && a["verify"] == "npm test a");
    assert!(project.read("topology/nodes/a.md").contains("### units\n\nmetres"));
    project.topo("config verify").ok().prints("npm run lint && npm test");
}
