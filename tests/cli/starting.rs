//! `init`, `goal`, `demo`, `open` and `completions`.

use serde_json::json;

use crate::job::{HONEST, approval, print, staged, task};
use crate::support::{FILE, Project};

#[test]
fn init_writes_a_workspace_and_ends_with_its_path() {
    let project = Project::empty();
    let flags = [
        "init",
        "--project",
        "a \"b\" <c>",
        "--arc",
        "ship it",
        "--max-parallel",
        "2",
        "--goal-budget",
        "900",
        "--executor",
        "codex",
        "--codex-model",
        "m",
    ];
    assert_eq!(
        project.topo_args(&flags).ok().stdout.lines().last().unwrap(),
        project.path("topology").to_str().unwrap()
    );
    project
        .sh("cd topology; test -s GOAL.md; test -s FINDINGS.md; \
        test -s REVIEW.md; test -d nodes; test -d maps")
        .ok();
    let settings = project.topo("config --json").ok().json();
    let names = [
        "project",
        "arc",
        "max-parallel",
        "goal-budget",
        "executor",
        "codex-model",
        "workdir",
        "proof",
    ];
    assert_eq!(
        names.map(|name| settings[name].clone()),
        ["a \"b\" <c>", "ship it", "2", "900", "codex", "m", "..", "required"]
    );
    project.topo("goal").ok().prints("/900 chars");
    project
        .sh("git init -q; git status --porcelain --ignored topology/.topo")
        .ok()
        .prints("!! topology/.topo/");
}

#[test]
fn init_has_three_modes_and_a_root() {
    let project = Project::empty();
    project
        .topo("init --mode inline --max-parallel 3")
        .ok()
        .prints("<meta name=\"th:max-parallel\" content=\"3\">");
    let folder = project.root.with_file_name("x_hypergraph");
    project.topo("init --mode tmpdir --project x").ok().prints(folder.to_str().unwrap());
    project.topo("config workdir -f ../x_hypergraph").ok().prints(project.root.to_str().unwrap());
    assert_eq!(project.sh("ls -A").stdout, "");

    project.sh("mkdir src; topo init --root docs/plan --workdir src").ok();
    assert_eq!(project.topo("config workdir -f docs/plan").ok().stdout, "../../src\n");
}

#[test]
fn init_overwrites_neither_nodes_nor_edited_notes() {
    let project = Project::with(json!({"id": "a", "verify": "false"}));
    project.write("topology/GOAL.md", "mine");
    project.unchanged_by(|| project.topo("init").exits(1).notes("--force"));

    let replaced = project.read(FILE);
    project.topo("init --force --project renamed").ok().notes("kept GOAL.md");
    assert_eq!(
        (project.states(), project.read("topology/GOAL.md")),
        (String::new(), "mine".into())
    );
    assert!(project.read("topology/REVIEW.md").contains("renamed"));
    assert_eq!(project.read("topology/.topo/replaced.html"), replaced);
}

#[test]
fn the_goal_is_measured_in_characters() {
    let project = Project::empty();
    project.write("g.md", "héllo ☃");
    assert_eq!(project.topo("goal g.md").ok().stdout, "OK: g.md 7/4000 chars\n");
    assert_eq!(project.topo("goal g.md 7").ok().stdout, "OK: g.md 7/7 chars\n");
    let over = project.topo("goal g.md 5").exits(1);
    assert_eq!([over.stdout, over.stderr], ["", "OVER: g.md 7/5 chars (over by 2)\n"]);
    project.topo("goal missing.md").exits(2);
}

#[test]
fn the_demo_runs_to_the_seal_and_catches_its_liar() {
    let project = Project::empty();
    let ran = project
        .topo("demo .")
        .ok()
        .prints("false-claim   payments")
        .prints("auth has 14 new commits");
    assert_eq!(ran.stdout.lines().last().unwrap(), project.path(FILE).to_str().unwrap());
    assert!(project.is_complete());
    assert_eq!(project.read("app/handlers/payments.sh"), "echo \"200 payments\"\n");
}

#[test]
fn the_demo_by_hand_tells_a_true_story_that_can_be_finished() {
    let project = Project::empty();
    let ran = project
        .topo("demo --by-hand .")
        .ok()
        .prints("FAIL  payments")
        .prints("app/handlers/orders.sh changed");
    assert_eq!(ran.stdout.lines().last().unwrap(), project.path(FILE).to_str().unwrap());
    assert_eq!(
        project.states(),
        "done done stale done done done ready ready ready ready ready ready ready waiting waiting"
    );
    project.topo("demo .").exits(1).notes("not empty");

    let worker = r#"while id=$(topo next --agent w | sed -n '1s/ .*//p'); [ -n "$id" ]; do sh work.sh "$id"; topo verify "$id" --agent w; done"#;
    project.sh(worker).ok();
    project.topo("seal").ok().prints("sealed: 15 nodes done");
}

#[test]
fn open_hands_the_page_to_the_browser() {
    let project = Project::typed("");
    project.write("a browser", "#!/bin/sh\nprintf %s \"$1\" > opened\n");
    project.unchanged_by(|| {
        project
            .sh("chmod +x 'a browser'; BROWSER=\"$PWD/a browser\" topo open")
            .ok()
            .notes("topo render")
    });
    crate::support::eventually("the browser has the path", || {
        project.path("opened").exists() && project.read("opened").ends_with(FILE)
    });
    project.sh("BROWSER=no-such-browser topo open").exits(1).notes("not installed");
}

#[test]
fn completions_know_the_commands_and_flags() {
    let project = Project::empty();
    for shell in ["bash", "zsh", "fish"] {
        project
            .topo(&format!("completions {shell}"))
            .ok()
            .prints("frontier")
            .prints("max-attempts");
    }
}

#[test]
fn a_new_graph_inherits_nothing_from_the_job_that_was_there() {
    for start_again in ["topo init --force", "rm -r topology; topo init"] {
        let project = Project::job("", serde_json::json!([task("first", ""), task("a", "")]));
        project.topo("config autostart gate-once").ok();
        let map = print(&serde_json::json!({"premise_holds": true, "plan": "An old plan."}));
        let work =
            "case $TOPO_NODE in first) echo done;; *) echo old attempt;; esac > $TOPO_NODE.txt";
        project.run(&staged(&[("map", &map), ("do", work)]), "--yes --map").exits(3);

        project
            .sh(&format!(
                "git add -A; git commit -qm first; {start_again}; topo config autostart gate-once"
            ))
            .ok();
        project.feed("add", &task("a", "").to_string()).ok();
        let shown = project.show("a");
        assert!(
            ["diff", "map", "log", "worker_log"].iter().all(|key| shown[key].is_null()),
            "{shown}"
        );
        let worker = staged(&[("do", HONEST), ("review", &print(&approval()))]);
        project.run(&worker, "").exits(4).prints("gate-once");
        project.run(&worker, "--yes --review 1").ok();
        assert!(
            project.asked("review").contains("a.txt")
                && !project.asked("review").contains("first.txt")
        );
        project.sh("grep -q 'old attempt' .git/topo/*/replaced/1/kept/a.patch").ok();
    }
}
