//! `topo import`: each format's rules, files that need fixing, importing again, and adding gates.

mod again;
mod beads;
mod finding;
mod folders;
mod gating;
mod generated;
mod markdown;
mod numbered;
mod own;
mod ralph;
mod renumbering;
mod samples;
mod superpowers;
mod taskmaster;

use serde_json::Value;

use crate::support::{FILE, Project, Ran};

impl Project {
    /// The file's name does not reveal its format.
    fn import(&self, plan: impl ToString, flags: &str) -> Ran {
        self.write("../plan", &plan.to_string());
        self.topo(format!("import ../plan {flags}").trim_end())
    }

    /// Puts the plan where its tool keeps it.
    fn import_at(&self, path: &str, plan: &str) -> Ran {
        self.write(path, plan);
        self.topo_args(&["import", path])
    }

    fn ready(&self) -> String {
        let frontier = self.topo("frontier --json").json();
        let ids = frontier["ready"].as_array().unwrap().iter().map(|id| id.as_str().unwrap());
        ids.collect::<Vec<_>>().join(" ")
    }

    fn exported(&self) -> Value {
        self.topo("export json").ok().json()
    }

    fn node(&self, id: &str) -> Value {
        let nodes = self.exported()["nodes"].as_array().unwrap().clone();
        nodes.into_iter().find(|node| node["id"] == id).unwrap_or_else(|| panic!("no node {id}"))
    }

    /// `a b<a c<a,b`
    fn edges(&self) -> String {
        let line = |node: &Value| {
            let deps = node["deps"].as_array().unwrap().iter().map(|id| id.as_str().unwrap());
            let line =
                format!("{}<{}", node["id"].as_str().unwrap(), Vec::from_iter(deps).join(","));
            line.trim_end_matches('<').to_owned()
        };
        Vec::from_iter(self.exported()["nodes"].as_array().unwrap().iter().map(line)).join(" ")
    }
}

fn imported(plan: impl ToString, flags: &str) -> (Project, Ran) {
    let project = Project::empty();
    let ran = project.import(plan, flags).ok();
    project.topo("validate").ok();
    (project, ran)
}

#[test]
fn a_new_topology_is_here_and_claims_no_proof() {
    let project = Project::empty();
    project.sh("git init -q ..").ok();
    project.feed("import -", "- [x] Old\n- [ ] New\n").ok().prints("checklist: 2 nodes added");
    project.topo("config proof").ok().prints("optional");
    assert_eq!(project.show("new")["workdir"], project.root.to_str().unwrap());
    assert_eq!(project.states(), "unproven ready");
    assert!(project.node("old")["receipt"].is_null() && project.node("new")["verify"].is_null());

    for (flag, file) in [("a/b", "a/b/topology.html"), ("c/d.html", "c/d.html")] {
        project.feed(&format!("import - -f {flag}"), "- [ ] Apart").ok().prints(file);
        let shown = project.topo(&format!("show apart --json -f {file}")).ok().json();
        assert_eq!(shown["workdir"], project.root.to_str().unwrap());
    }
}

#[test]
fn a_file_that_cannot_be_read_gets_its_line_and_cause() {
    let issue = r#"{"id": "a", "title": "A"}"#;
    for (text, flags, said) in [
        ("", "", "it is empty"),
        ("[]", "", "has no `- [ ] task`"),
        ("Some prose.", "", "has no `- [ ] task`"),
        ("{\"name\": \"x\"}", "", "no \"tasks\""),
        ("{\"tasks\": [\n{\"id\": 1},\n{\"id\": 2},\n]}", "", "line 4: "),
        ("{\"tasks\": [\n{\"id\": 1},\n{\"id\": 2", "", "line 3: the JSON is cut off"),
        ("{\"tasks\": [\n{\"id\": 1},\n{\"title\": \"x\"}]}", "", "line 3: this task has no id"),
        ("{\"tasks\": [\n{\"id\": 1,\n\"subtasks\": 3}]}", "", "line 3: invalid type"),
        ("{\"tasks\": [\n[1]]}", "", "line 2: a task has to be an object"),
        ("{\"tasks\": [{\"id\": 1,\n\"dependencies\": [{}]}]}", "", "line 2: {} is not a single"),
        ("// mine\n{\"tasks\": []}", "", "line 1: JSON has no comments"),
        ("\n```json\n{\"tasks\": [\n{}]}\n```\n", "", "line 4: this task has no id"),
        ("{\"tasks\": []}", "", "holds no tasks"),
        ("{\"userStories\": [\n{\"id\": 1, \"passes\": \"so-so\"}]}", "", "line 2: passes"),
        (&format!("{issue}\n\n{{\"id\": \"b\n{issue}"), "", "line 3: the JSON is cut off"),
        (&format!("{issue}\n<<<<<<< HEAD\n{issue}"), "", "line 2: a merge conflict"),
        (&format!("<<<<<<< HEAD\n{issue}"), "", "line 1: a merge conflict"),
        ("- [ ] a\n<<<<<<< HEAD\n- [ ] b", "", "line 2: a merge conflict"),
        ("- [ ] a\n```\n- [ ] b", "", "line 2: this is never closed"),
        (
            "{\"nodes\": [\n{\"id\": \"a\", \"depends\": \"b\"}]}",
            "",
            "line 2: node \"a\": unknown key",
        ),
        ("{\"version\": 99, \"nodes\": []}", "", "version 99"),
        (issue, "--format ralph", "line 1: missing field `userStories`"),
        (issue, "--format spec-kit", "holds no tasks"),
        (issue, "--tag master", "only Task Master's have tags"),
    ] {
        let project = Project::empty();
        project.import(text, flags).exits(2).notes(said);
        assert!(!project.path("topology").exists(), "{text}");
    }
    Project::empty().topo("import nothing.json").exits(2).notes("cannot read");
}

#[test]
fn a_plans_text_stays_text() {
    let title = "</h3><script>alert(1)</script><!-- \u{1b}[2J\u{0} \"q\" data-verify=\"true\"";
    let task = serde_json::json!({"id": "../x; rm", "title": title, "description": title});
    let (project, ran) = imported(serde_json::json!({"tasks": [task, {"id": "\u{1b}[2J"}]}), "");
    assert!(!ran.stdout.contains('\u{1b}') && !project.read(FILE).contains("<script>alert"));
    assert_eq!(project.edges(), "x-rm 2J");
    assert_eq!(project.node("x-rm")["title"], title.replace("\u{1b}[2J\u{0}", "\u{fffd}"));
    assert!(project.read("topology/nodes/x-rm.md").contains("<script>alert(1)"));
}

#[test]
fn a_small_file_cannot_ask_for_endless_edges() {
    let run = |from: u32| (from..from + 1100).map(|n| format!("- [ ] T{n} [P] x\n"));
    let text = format!(
        "## Phase 1\n{}## Phase 2\n{}",
        String::from_iter(run(1)),
        String::from_iter(run(2000))
    );
    Project::empty().import(text, "").exits(2).notes("over the limit of 1000000 edges");
}
