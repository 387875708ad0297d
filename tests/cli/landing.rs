//! What a landing does to the user's tree, and the commits that `branch` makes from it.

use serde_json::json;

use crate::job::{HONEST, task, with};
use crate::support::Project;
use crate::transcripts::assert_recorded;

/// Files of every kind, and a worker that changes each in some way.
const FILES: &str = r#"mkdir -p d/folder d/emptied d/to-file; cd d
    echo 1 | tee changed gone renamed to-folder to-link script plain private folder/kept emptied/x to-file/x
    printf 'a\0b' > binary; printf 'a\r\n' > crlf; chmod +x plain; chmod 600 private; chmod 700 emptied; ln -s changed link; ln -s folder way; cd .."#;
const WORK: &str = r#"set -e; cd d
    echo 2 | tee changed private > /dev/null; rm -r gone emptied to-file to-folder to-link link way; mv renamed folder/moved
    printf '\0\377' >> binary; printf 'b\r\n' >> crlf; chmod +x script; chmod -x plain
    mkdir -p to-folder way new/deep; touch to-folder/x to-file way/x new/deep/empty; ln -s /nowhere link; ln -s folder to-link
    for name in 'a b' "q'\"" '-n' ':(top)x' '*' 'é' 'back\slash' "$(printf 'two\nlines')"; do echo "$name" > "./$name"; done
    [ "$(uname)" = Darwin ] || touch "$(printf 'not-utf8-\377')"; cd .."#;

#[test]
fn every_kind_of_change_lands_is_undone_and_is_committed() {
    let expected = Project::empty();
    expected.sh(&format!("{FILES}\n{WORK}")).ok();
    let node = json!({"id": "a", "files": "d/", "verify": "test -e ~/pass && test -e d/new", "max-attempts": 1});
    let project = Project::job(FILES, json!([node]));
    let before = project.files();

    project.run(WORK, "").exits(3);
    assert_eq!(project.files(), before);
    project.sh(&format!("git apply --check {}", project.show("a")["diff"].as_str().unwrap())).ok();

    project.sh("touch ../pass; topo set a --max-attempts 2").ok();
    project.run(WORK, "").ok();
    assert_eq!(project.files(), expected.files());
    assert!(project.show("a")["diff"].is_null());
    let ran =
        project.sh("topo branch work; git add d; git diff --cached --exit-code work -- d").ok();
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn a_node_that_declares_no_files_has_what_it_wrote_recorded() {
    let project = Project::job(FILES, json!([{"id": "a", "verify": "test -e d/new"}]));
    project.run(WORK, "").ok();
    assert!(project.show("a")["files"].as_array().unwrap().contains(&json!("d/a b")));
    project.sh("echo again >> 'd/two\nlines'").ok();
    assert_eq!(project.states(), "stale");

    let project = Project::job("", json!([{"id": "a", "verify": "test -e many"}]));
    project.run("mkdir many; touch one; cd many; seq 300 | xargs touch", "").ok();
    assert_eq!(project.show("a")["files"], json!(["many", "one"]));
}

#[test]
fn the_workdir_may_be_below_the_top_and_the_graph_anywhere() {
    let project = Project::empty();
    project.sh("git init -q; mkdir app; touch app/x outer; git add -A; git commit -qm start; mkdir ../graph; cd ../graph; topo init --workdir ../shop/app").ok();
    let topo = "topo -f ../graph";
    project.sh(&format!("{topo} add a --files a.txt --verify 'test -e x -a -e a.txt'")).ok();
    let worker = format!(
        "[ $TOPO_ATTEMPT = 2 ] || echo 1 > ../outer; {HONEST}; topo verify a >> ~/said || true"
    );
    project.run(&worker, "-f ../graph").ok().prints("outside the workdir: ../outer");
    assert_eq!(project.read("../said").matches("outside the workdir: ../outer").count(), 1);
    assert_eq!(
        (project.read("app/a.txt").as_str(), project.read("outer").as_str()),
        ("done\n", "")
    );
    project.sh(&format!("{topo} branch work; git show work:app/a.txt")).ok();
}

#[test]
fn a_repository_with_no_commit() {
    let project = Project::with(json!([task("a", ""), task("b", "a")]));
    project.sh("git init -q; echo start > a.txt").ok();
    project.run("echo done >> $TOPO_NODE.txt", "").ok().notes("in worktrees");
    project.topo("branch main").exits(1).notes("exists");
    project.topo("branch a..b").exits(2);
    project
        .topo("branch work")
        .ok()
        .prints("Uncommitted work that the next commit builds on")
        .prints("3 new commits");
    assert_eq!(project.sh("git show work:a.txt").ok().stdout, "start\ndone\n");
    assert!(!project.path(".git/index").exists());
    project.sh("git rev-parse --verify -q HEAD").exits(1);
}

#[test]
fn a_linked_worktree_with_line_end_conversion() {
    let project = Project::job(
        "printf '*.txt text eol=crlf\\n' > .gitattributes; printf 'old\\r\\n' > a.txt",
        json!([with(task("a", ""), json!({"verify": "grep -q done a.txt"}))]),
    );
    project.sh("git worktree add -q ../linked").ok();
    project.run("printf 'done\\r\\n' >> a.txt", "-f ../linked/topology").ok();
    assert_eq!(
        (project.read("../linked/a.txt").as_str(), project.read("a.txt").as_str()),
        ("old\r\ndone\r\n", "old\r\n")
    );
}

#[test]
fn ignored_files_land_only_if_they_are_named() {
    let build =
        json!({"id": "build", "files": "src", "artifacts": "dist/", "verify": "test -e src"});
    let project = Project::job(
        "printf 'dist/\\ncache\\n' > .gitignore; echo 1 > lock",
        json!([build, task("use", "build")]),
    );
    project.topo("config allow-writes lock").ok();
    let worker = format!(
        "if [ $TOPO_NODE = build ]; then mkdir dist; touch src; else test -e dist/out && {HONEST}; fi; echo $TOPO_NODE | tee dist/out cache lock"
    );
    project.run(&worker, "").ok();
    assert_eq!(
        (project.read("dist/out").as_str(), project.read("lock").as_str()),
        ("build\n", "use\n")
    );
    assert!(!project.path("cache").exists());
    assert_eq!(
        project.sh("topo branch work > /dev/null; git diff --name-only main work").ok().stdout,
        "lock\nsrc\nuse.txt\n"
    );
}

#[test]
fn the_users_edits_during_an_attempt_are_merged_or_win() {
    let project = Project::job("seq 5 > a.txt", json!([task("a", "")]));
    project
        .run("echo done >> a.txt; as_owner 'perl -pi -e s/1/mine/ a.txt; echo new > notes'", "")
        .ok();
    assert_eq!(
        (project.read("a.txt").as_str(), project.read("notes").as_str()),
        ("mine\n2\n3\n4\n5\ndone\n", "new\n")
    );

    // One conflict costs no attempt. Repeated user edits cost attempts, but are never lost.
    let project =
        Project::job("touch a.txt", json!([with(task("a", ""), json!({"max-attempts": 1}))]));
    project.run("echo done >> a.txt; as_owner 'echo mine >> a.txt'", "").exits(3);
    assert_eq!(
        (project.read("a.txt").as_str(), project.history("a").as_str()),
        ("mine\nmine\n", "conflict")
    );

    let project = Project::job(
        "mkdir ../outside",
        json!([{"id": "a", "files": "d/x", "verify": "test -e d/x", "max-attempts": 1}]),
    );
    project.run("rm -f d; mkdir d; touch d/x; as_owner 'ln -sfn ~/outside d'", "").exits(3);
    assert!(!project.path("../outside/x").exists(), "it wrote through a link");
}

#[test]
fn an_undo_never_overwrites_what_someone_else_has_changed() {
    let gate = "test -e b || exit 1; test -d topology/.topo && echo mine >> a; false";
    let project = Project::job(
        "echo 1 > a",
        json!([{"id": "n", "files": "a b", "verify": gate.replace("echo mine >> a", "{ grep -q mine a || echo mine >> a; }")}]),
    ).copied();
    project.run("echo 2 | tee a b", "").exits(3).record();
    assert!(project.read("a") == "2\nmine\n" && !project.path("b").exists());
    assert_eq!(project.read(".git/topo/landing/earlier/a"), "1\n");
    project.topo("status").ok().record();
    project.topo("verify n").exits(3);
    project.topo("land --keep").ok();
    project.topo("verify n").exits(1);
    assert_eq!(project.read("a"), "2\nmine\n");
    assert_recorded("an_undo_never_overwrites_what_someone_else_has_changed");
}

#[test]
fn a_gate_that_formats_is_not_taken_for_a_person() {
    let gate = "test -e a.txt && perl -pi -e 's/ +$//' a.txt && grep -qx done a.txt";
    let project = Project::job("", json!([with(task("a", ""), json!({"verify": gate}))]));
    project.run("[ $TOPO_ATTEMPT = 1 ] && echo 'no  ' > a.txt || echo 'done  ' > a.txt", "").ok();
    assert_eq!(project.history("a"), "false-claim landed");
    assert_eq!(
        project.sh("topo branch work > /dev/null; git show work:a.txt").ok().stdout,
        "done\n"
    );
}

#[test]
fn a_node_may_change_a_test_that_it_names_and_an_approval_is_asked_for_again() {
    let guard = json!({"id": "guard", "kind": "check", "protect": "test", "verify": "sh test"});
    let human = json!({"id": "read", "gate": "human", "inputs": "test"});
    let writer = json!({"id": "writer", "deps": "guard read", "files": "test", "verify": "grep -q stricter test"});
    let project = Project::job("echo true > test", json!([guard, human, writer]));
    project.topo("approve read").ok();
    project.run("echo '# stricter' >> test", "").exits(3).prints("it needs approving again");
    assert_eq!(
        (project.states().as_str(), project.history("writer").as_str()),
        ("done held stale", "landed")
    );
    project.topo("approve read").ok();
    project.run("false", "").ok();
}

#[test]
fn a_sibling_that_is_red_anyway_is_not_the_attempts_fault() {
    let sibling =
        json!({"id": "sibling", "kind": "check", "inputs": "a.txt", "verify": "test ! -e ~/down"});
    let project = Project::job("", json!([sibling, task("a", "")]));
    project.topo("verify sibling").ok();
    project.run(&format!("[ $TOPO_NODE = a ] || exit 1; touch ~/down; {HONEST}"), "").exits(3);
    assert_eq!(project.history("a"), "landed");
}

#[test]
fn a_branch_leaves_out_what_was_committed_or_thrown_away() {
    let project = Project::job("", json!([task("a", ""), task("b", "a"), task("c", "b")]));
    project.topo("branch early").exits(1).notes("no landed work");
    project.run(HONEST, "--nodes a b").ok();
    project.sh("git add a.txt; git commit -qm a; echo more >> a.txt; git commit -qm more a.txt; rm b.txt").ok();
    project.run("printf 'again\\ndone\\n' > $TOPO_NODE.txt", "").ok();
    let branch = project.topo("branch work --json").ok().json();
    let nodes: Vec<_> =
        branch["commits"].as_array().unwrap().iter().map(|commit| commit["node"].clone()).collect();
    assert_eq!((json!(nodes), &branch["differs"]), (json!(["b", "c"]), &json!([])));
}

#[test]
fn the_only_copy_of_a_file_is_not_lost_by_a_move_to_an_ignored_name() {
    let project = Project::job(
        "echo '*.bak' > .gitignore",
        json!([{"id": "a", "files": "d/", "verify": "test ! -e d/n"}]),
    );
    project.write("d/n", "precious");
    project.run("mv d/n d/n.bak; echo other > d/x.bak", "").ok();
    assert!(project.read("d/n.bak") == "precious" && !project.path("d/x.bak").exists());
}

#[test]
fn private_files_and_pythons_cache_stay_out_of_a_diff() {
    let project = Project::job(
        "mkdir src; echo local.cfg > .git/info/exclude; echo key > src/local.cfg",
        json!([with(task("a", ""), json!({"files": "a.txt src"}))]),
    );
    project
        .run(
            &format!(
                "mkdir src __pycache__; touch __pycache__/a.pyc; echo x >> src/local.cfg; {HONEST}"
            ),
            "--emit out",
        )
        .ok();
    assert_eq!(project.read("out/0001-a.patch").matches("diff --git").count(), 1);
    assert!(project.is_complete());
}

#[test]
fn a_stash_or_a_commit_during_a_landing_is_noticed() {
    let meddling = |git: &str| {
        let gate = format!(
            "grep -q done a.txt || exit 1; [ -e ~/met ] && exit; touch ~/met; git -c user.name=u -c user.email=u@example.com {git}; false"
        );
        Project::job("touch a.txt", json!([with(task("a", ""), json!({"verify": gate}))])).copied()
    };
    let project = meddling("stash -q -- a.txt");
    project.run(HONEST, "").ok().prints("something took its diff out");
    assert_eq!(project.history("a"), "landed");
    meddling("commit -qm mine a.txt")
        .run(HONEST, "")
        .ok()
        .notes("a commit may hold its work: a.txt");
}

#[test]
fn an_edit_made_while_an_undo_tries_the_gate_again_is_kept() {
    let gate =
        "grep -q 2 b || exit 1; echo 3 > a; [ -d topology/.topo ] || echo mine >> ~/shop/b; false";
    let project =
        Project::job("echo 1 | tee a b", json!([{"id": "n", "files": "a b", "verify": gate}]))
            .copied();
    project.run("echo 2 | tee a b", "").exits(3).prints("something else has changed b");
    assert_eq!((project.read("a").as_str(), project.read("b").as_str()), ("1\n", "2\nmine\n"));
}

#[test]
fn a_merged_file_that_a_gate_has_formatted_is_undone_even_at_the_time_limit() {
    let gate =
        "grep -q new a || exit 1; perl -pi -e 's/ +$//' a; [ ! -d topology/.topo ] || sleep 600";
    let project = Project::job("seq 5 > a", json!([{"id": "n", "files": "a", "verify": gate}]));
    project
        .run("echo 'new ' >> a; as_owner 'perl -pi -e s/1/mine/ a'", "--max-time 3s --gate-in tree")
        .exits(4);
    assert!(!project.read("a").contains("new") && !project.path(".git/topo/landing").exists());
}

#[test]
fn ignored_files_are_never_another_attempts_to_land() {
    let reader = json!({"id": "reader", "kind": "check", "inputs": "data.db", "verify": "true"});
    let (sloppy, builder) = (
        json!({"id": "sloppy", "verify": "test -e x"}),
        json!({"id": "builder", "deps": "sloppy", "files": "dist", "verify": "test -e dist/app"}),
    );
    let project = Project::job(
        "printf '*.db\\ndist\\n' > .gitignore; echo mine > data.db",
        json!([reader, sloppy, builder]),
    );
    project.topo("config setup true").ok();
    project.run("mkdir -p dist; touch dist/app; [ $TOPO_NODE = builder ] || { touch x dist/stray; rm data.db; }", "--jobs 1").ok();
    assert!(project.path("data.db").exists() && !project.path("dist/stray").exists());
    assert_eq!(project.history("builder"), "landed");
}

#[test]
fn an_incidental_write_is_not_work_and_a_lease_excuses_no_sibling() {
    let golden = json!({"id": "a", "files": "a.txt", "preflight": "green", "verify": "true", "max-attempts": 2});
    let sibling = json!({"id": "sibling", "kind": "check", "inputs": "a.txt b.txt", "verify": "test ! -e a.txt"});
    let project = Project::job("", json!([golden, sibling, task("b", "")]));
    project.sh("topo config allow-writes cache; topo verify sibling; topo next --agent person --nodes b").ok();
    project.run(&format!("touch cache; [ $TOPO_ATTEMPT = 1 ] || {HONEST}"), "--nodes a").exits(3);
    assert_eq!(project.history("a"), "false-claim broke-sibling");
}

#[test]
fn a_landing_that_is_partly_redone_is_still_on_the_branch() {
    let project =
        Project::job("", json!([{"id": "n", "files": "a b", "verify": "test -e a -a -e b"}]));
    project.run("echo 1 | tee a b", "").ok();
    project.sh("rm b").ok();
    project.run("echo 2 > b", "").ok();
    assert_eq!(
        project.sh("topo branch work > /dev/null; git show work:a work:b").ok().stdout,
        "1\n2\n"
    );
}

#[test]
fn pruning_during_a_workers_turn_costs_it_nothing() {
    let project = Project::job("", json!([task("a", "")]));
    project.write("untracked", "Only topo's own index has this file.");
    project.run(&format!("mkdir ~/once && as_owner 'git gc -q --prune=now'; {HONEST}"), "").ok();
    assert_eq!((project.history("a").as_str(), project.runs().as_str()), ("landed", "a"));
}
