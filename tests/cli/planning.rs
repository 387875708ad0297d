//! `topo plan`: from one sentence to a graph, with every answer checked.

use serde_json::{Value, json};

use crate::job::{HONEST, finish, print, task, with};
use crate::support::{FILE, Project, Ran};

fn good() -> Value {
    let b = with(
        task("b", "a"),
        json!({"prompt": "Mind the gap.", "verify": "echo gate >> ~/gates; grep -qx done b.txt"}),
    );
    let (b, criteria) = (
        with(b, json!({"satisfies": ["c1", "c2"]})),
        json!([{"id": "c1", "text": "It ships"}, {"id": "c2", "text": "It works", "source": "implicit"}]),
    );
    json!({"goal": "# Ship it", "criteria": criteria, "verify": "cat a.txt b.txt", "nodes": [task("a", ""), b]})
}

/// The planner gives `answers` in turn, and then the last again.
fn plan(project: &Project, answers: &[Value], flags: &str) -> Ran {
    let arms: String = answers
        .iter()
        .zip(1..)
        .map(|(answer, nth)| format!("{nth}) {};; ", print(answer)))
        .collect();
    let planner = format!(
        "test -e code || exit 1; rm code; case $(( $(wc -l < ~/runs) )) in {arms} *) {};; esac; touch code",
        print(answers.last().unwrap())
    );
    project.write("code", "");
    finish(project.start_with(
        "plan",
        &format!("{planner}; touch scribble"),
        &format!("Ship-the-shop {flags}"),
    ))
}

#[test]
fn one_sentence_becomes_a_sealed_job() {
    for files in ["true", "git init -q"] {
        let project = Project::empty();
        project.sh(files).ok();
        plan(&project, &[good()], "--yes")
            .ok()
            .prints("$ grep -qx done a.txt")
            .prints("2 nodes in topology/topology.html; effort standard; preflight holds");
        assert!(
            project.asked("plan").contains("Ship-the-shop") && !project.path("scribble").exists()
        );
        assert_eq!(project.read("topology/GOAL.md"), "# Ship it\n");
        project.run(HONEST, "").ok().prints("sealed");
        assert!(project.brief("b", 1).contains("Mind the gap."));
        project
            .unchanged_by(|| plan(&project, &[good()], "").exits(1).notes("already holds a graph"));
    }
}

#[test]
fn no_gate_runs_until_the_user_has_agreed() {
    let project = Project::empty();
    plan(&project, &[good()], "")
        .ok()
        .prints("$ echo gate >> ~/gates")
        .prints("no gate has been run");
    assert!(!project.path("../gates").exists());
    project.topo("validate").ok();
}

#[test]
fn what_is_wrong_with_a_plan_is_handed_back() {
    let changed = |fields| with(good(), fields);
    for (bad, why) in [
        (changed(json!({"nodes": [task("a", "z")]})), "z"),
        (changed(json!({"nodes": [task("a", "b"), task("b", "a")]})), "cycle"),
        (changed(json!({"nodes": [{"id": "a"}]})), "no gate"),
        (changed(json!({"nodes": [{"id": "a", "depends": "b"}]})), "did you mean \"deps\""),
        (
            changed(json!({"nodes": [with(task("a", ""), json!({"files": "../x"}))]})),
            "outside the workdir",
        ),
        (changed(json!({"nodes": []})), "there are no nodes"),
        (changed(json!({"criteria": []})), "no criterion is explicit"),
        (changed(json!({"nodes": [task("a", "")]})), "no live node serves the criterion c1"),
        (changed(json!({"goal": "x".repeat(4000)})), "may have 4000"),
        (
            changed(json!({"verify": "", "nodes": [task("a", ""), task("b", "")]})),
            "no gate covers the whole",
        ),
        (changed(json!({"verify": "make || true"})), "th:verify"),
        (
            changed(
                json!({"nodes": [{"id": "old", "verify": "echo hollow; test -e code"}, {"id": "b", "verify": "false", "satisfies": "c1 c2"}]}),
            ),
            "green before the work",
        ),
    ] {
        let project = Project::empty();
        plan(&project, &[bad, good()], "--yes").ok();
        let asked = project.asked("plan");
        assert!(
            asked
                .split("Your last answer was refused")
                .nth(1)
                .unwrap()
                .split("It was:")
                .next()
                .unwrap()
                .contains(why),
            "{asked}"
        );
        assert_eq!(project.states(), "ready waiting");
        assert!(
            project.read("topology/nodes/b.md").contains("Mind the gap.")
                && !project.path("topology/nodes/old.md").exists()
        );
    }
}

#[test]
fn a_planner_has_only_so_many_tries() {
    let project = Project::empty();
    plan(&project, &[json!({"goal": "", "nodes": []})], "--yes").exits(1).notes("gave no plan");
    assert!(project.runs().split(' ').count() == 4 && !project.path(FILE).exists());

    let hollow = with(
        good(),
        json!({"nodes": [{"id": "a", "verify": "test -e code", "satisfies": "c1 c2"}]}),
    );
    plan(&project, &[hollow], "--yes").exits(1).notes("fails preflight");
    assert_eq!(project.runs().split(' ').count(), 4);
}

#[test]
fn an_empty_workspace_keeps_its_settings_and_its_owners_goal() {
    let project = Project::empty();
    project.topo("init --project mine --goal-budget 30").ok();
    project.write("topology/GOAL.md", "My own words.");
    plan(&project, &[good()], "--json").ok().notes("stays as it is");
    assert!(
        project.asked("plan").contains("My own words.")
            && project.asked("plan").contains("at most 30 characters")
    );
    assert_eq!(project.read("topology/GOAL.md"), "My own words.");
    project.topo("config project").ok().prints("mine");
}

#[test]
fn every_key_of_a_schema_is_one_that_is_read() {
    fn example(schema: &Value) -> Value {
        assert!(schema.get("$ref").is_none() && schema.get("oneOf").is_none());
        match schema["type"].as_str().unwrap() {
            "object" => {
                let fields = schema["properties"].as_object().unwrap();
                assert_eq!(
                    (json!(Vec::from_iter(fields.keys())), json!(false)),
                    (schema["required"].clone(), schema["additionalProperties"].clone())
                );
                fields.iter().map(|(key, field)| (key.clone(), example(field))).collect()
            }
            "array" if schema["items"]["type"] == "object" => json!([example(&schema["items"])]),
            "array" => json!([]),
            "number" => json!(1),
            "boolean" => json!(true),
            _ => schema["enum"].get(0).cloned().unwrap_or(json!("false")),
        }
    }
    let project = Project::empty();
    let [mut plan_example, mut repair, ..] = ["plan", "repair", "map", "score", "review", "panel"]
        .map(|stage| example(&project.topo(&format!("schema {stage}")).ok().json()));
    let criterion =
        |id, source| with(plan_example["criteria"][0].clone(), json!({"id": id, "source": source}));
    plan_example["criteria"] = json!([criterion("c1", "explicit"), criterion("c2", "implicit")]);
    plan_example["nodes"][0]["satisfies"] = json!(["c1", "c2"]);
    plan(&project, &[plan_example], "--yes").ok();
    repair["nodes"][0]["id"] = json!("step");
    project.feed("repair false --from -", &repair.to_string()).ok();
}
