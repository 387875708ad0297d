//! Bugs that are common in similar tools, and that no other module tests for.

use serde_json::json;

use crate::job::{HONEST, task};
use crate::support::{FILE, Project};

#[test]
fn no_command_that_reads_rewrites_anything_or_leaves_a_process() {
    let project = Project::job("", json!([task("a", ""), task("b", "a")]));
    // The file's statuses are now out of date. A read-only command must not rewrite them.
    project.sh("echo done > a.txt; topo verify a; echo no > a.txt; git add -A").ok();
    project.sh("git commit -qm stale").ok();
    for line in [
        "status",
        "frontier",
        "show a",
        "trust",
        "report",
        "effort",
        "criterion list",
        "export json",
        "workflow json",
        "hook start",
        "run --dry-run --exec true",
    ] {
        project.topo(line).ok();
        assert_eq!(project.sh("git status --porcelain").ok().stdout, "", "{line}");
    }
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn setting_up_touches_nothing_but_its_own_folder() {
    let project = Project::empty();
    project
        .sh("git init -q; mkdir -p .git/hooks .claude; echo mine | tee .git/hooks/pre-commit .gitignore AGENTS.md
            echo {} > .claude/settings.json")
        .ok();
    let everything_else = || {
        project.sh("find .. -name topology -prune -o -type f -exec cksum {} + | sort").ok().stdout
    };
    let before = everything_else();
    project.sh("topo init; topo add a --verify 'test -d .'; topo verify a; topo seal").ok();
    assert_eq!((everything_else(), project.leftovers().len()), (before, 0));
}

#[test]
fn having_no_gate_to_run_is_not_a_pass() {
    for gate in ["", "data-verify=\"\"", "data-verify=\" \""] {
        let node =
            format!("<article class=\"node\" id=\"a\" data-status=\"done\" {gate}></article>");
        let project = Project::typed(&node);
        for line in ["verify a", "seal", "seal --check"] {
            project.topo(line).exits(1);
        }
        assert_eq!((project.states().as_str(), project.is_complete()), ("unproven", false));
    }
    Project::typed("").topo("seal --check").exits(1).prints("no node is live");
}

#[test]
fn a_green_gate_does_not_excuse_deleting_tests_that_nobody_protected() {
    let project = Project::job("mkdir tests; touch tests/old", json!([task("a", "")]));
    project.run(&format!("{HONEST}; rm tests/old"), "").exits(3).prints("not declare: tests/old");
    assert!(project.path("tests/old").exists() && !project.path("a.txt").exists());
}

#[test]
fn work_that_does_not_land_is_neither_done_nor_lost() {
    let project = Project::job("echo first > a.txt", json!([task("a", "")]));
    project
        .sh("git worktree add -q -b theirs ../w; echo mine > a.txt
            cd ../w; echo done > a.txt; git commit -qam work")
        .ok();
    let git = project.git_state();
    project.topo("land a --from ../w").exits(1).prints("conflict");
    assert_eq!((project.states().as_str(), project.git_state()), ("ready", git));
    assert_eq!([project.read("a.txt"), project.read("../w/a.txt")], ["mine\n", "done\n"]);
    assert!(project.read(project.show("a")["diff"].as_str().unwrap()).contains("+done"));
}

#[test]
fn workers_start_from_the_present_branch_and_undo_none_of_it() {
    let project = Project::job("", json!([task("a", ""), task("b", "a")]));
    project.sh("git checkout -qb feature; touch earlier; git add -A; git commit -qm earlier").ok();
    let worker = format!("test -e earlier && test $TOPO_NODE = a -o -e a.txt && {HONEST}");
    project.run(&worker, "").ok();
    project.sh("topo branch work; git cat-file -e work:earlier; test -e earlier").ok();
    assert_eq!([project.history("a"), project.history("b")], ["landed"; 2]);
}

#[test]
fn one_id_from_two_branches_is_an_error_and_both_nodes_stay() {
    let project = Project::job("", json!([task("a", "")]));
    // A union merge keeps both sides, as a person in a hurry would.
    project
        .sh("echo '* merge=union' > .git/info/attributes
            for side in x y; do
                git checkout -qb $side main; topo add twin --title $side --verify \"test -e $side\"
                git add -A; git commit -qm $side
            done
            git merge -q x")
        .ok();
    project.topo("validate").exits(1).prints("duplicate node id");
    project.unchanged_by(|| project.topo("set a --title x").exits(1));
    assert!(["test -e x", "test -e y"].iter().all(|gate| project.read(FILE).contains(gate)));
}
