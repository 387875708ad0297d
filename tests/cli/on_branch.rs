//! A job that runs on a branch of its own, while the owner goes on working.

use serde_json::json;

use crate::job::{HONEST, finish, task, with};
use crate::support::{Project, TOPO};

fn job() -> Project {
    Project::job("echo old > notes; echo .env > .gitignore", json!([task("a", ""), task("b", "a")]))
}

fn log(project: &Project) -> String {
    project.sh("git log --reverse --format=%s main..work").ok().stdout
}

#[track_caller]
fn is_sealed_in_a_clone(project: &Project) {
    let clone = "rm -rf ~/clone; git clone -q -b work . ~/clone; cd ~/clone; topo seal --check; topo status";
    project.sh(&format!("set -e; {clone}")).ok().prints("done, sealed");
}

/// Everything of the owner's: files, the graph, `HEAD`, the index and the stash.
fn owners_state(project: &Project) -> impl PartialEq + std::fmt::Debug + use<> {
    let git = "cat .git/HEAD; git rev-parse HEAD; cksum .git/index topology/topology.html; git stash list; git worktree list";
    (project.files(), project.sh(git).stdout)
}

#[test]
fn the_owner_edits_switches_stashes_and_deletes_the_graph_and_the_run_seals() {
    let project = job();
    project.write(".env", "secret\n");
    let worker = format!("test -e .env || exit; touch ~/begun; await go; {HONEST}");
    let run = project.start_run(&worker, "--branch work");
    project.await_file("../begun");
    let meddle = "echo mine > a.txt; echo new >> notes; git switch -qc other; git stash -qu
        echo again > b.txt; rm -rf topology .env; git gc -q --prune=now";
    project.sh(meddle).ok();
    let before = owners_state(&project);
    project.topo("status").ok().notes("using the job on the branch work").prints("doing");
    project.write("../go", "");
    finish(run).ok().notes("git log -p HEAD..work");

    assert_eq!(owners_state(&project), before);
    assert_eq!(log(&project), "a\nb\nThe job's graph and its receipts\n");
    is_sealed_in_a_clone(&project);
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn uncommitted_files_that_the_graph_names_come_first_and_others_are_left_out() {
    let project = job();
    project.sh("echo mine >> notes; echo x > draft; echo y > data; topo set a --inputs data").ok();
    let before = owners_state(&project);
    project
        .run(
            &format!("test -e data && test ! -e draft && ! grep mine notes && {HONEST}"),
            "--branch work",
        )
        .ok();
    let files = project.sh("git log --reverse --format=%s --name-only main..work").ok().stdout;
    let expected = "Uncommitted files that the graph names\n\ndata\na\n\na.txt\nb\n\nb.txt\n\
        The job's graph and its receipts\n\ntopology/FINDINGS.md\ntopology/nodes/a.md\ntopology/topology.html\n";
    assert_eq!(files, expected);
    assert_eq!(owners_state(&project), before);
    is_sealed_in_a_clone(&project);
}

#[test]
fn no_graph_leaves_the_workspace_off_the_branch() {
    let project = job();
    project.run(HONEST, "--branch work --no-graph").ok();
    assert_eq!(log(&project), "a\nb\n");
    project.topo("status --branch work").ok().prints("2/2 done, sealed");
}

#[test]
fn what_the_seals_gates_write_is_on_the_branch() {
    let project = job();
    project.topo_args(&["config", "verify", "echo built > stamp"]).ok();
    project.run(HONEST, "--branch work").ok();
    assert!(
        log(&project).contains("b\nFiles that the gates wrote\n")
            && !project.path("stamp").exists()
    );
    is_sealed_in_a_clone(&project);
}

#[test]
fn commands_reach_the_job_until_its_branch_is_checked_out_or_merged() {
    let project = job();
    project.topo("status --branch work").exits(2).notes("there is no job on the branch work");
    project.run(HONEST, "--branch work --dry-run").ok().prints("on the branch work");
    assert!(!project.path(".git/topo").exists());
    project.run(HONEST, "--branch work --nodes a").ok();
    assert_eq!(project.states(), "done ready");
    let graph = project.read("topology/topology.html");
    project.topo("set b --title Second").ok().notes("using the job on the branch work");
    assert_eq!(project.read("topology/topology.html"), graph);

    project.run(HONEST, "--branch second --nodes a").ok();
    assert_eq!(project.states(), "ready waiting");
    project.sh("git branch -qD second").ok();
    project.run(HONEST, "").ok().notes("on the branch work");
    assert!(log(&project).contains("b: Second"));

    for step in ["git switch -q work", "git switch -q main; git merge -q work"] {
        assert_eq!(
            project
                .sh(&format!("{step}; topo status"))
                .ok()
                .stderr
                .matches("using the job")
                .count(),
            0
        );
    }
    project.sh("git branch -qd work; topo add c --verify 'test -e c.txt' --files c.txt").ok();
    project.run(HONEST, "--branch third").ok();
    assert_eq!(project.sh("ls ~/.local/state/topo | wc -l").ok().stdout.trim(), "1");
}

#[test]
fn a_later_run_carries_on_from_the_owners_commits() {
    let project = job();
    project.run(HONEST, "--branch work --nodes a").ok();
    project
        .sh("git switch -q work; echo fix > fix; git rm -q notes; git add fix; git commit -qm mine")
        .ok();
    project.run(HONEST, "--branch work").exits(1).notes("the branch work is checked out");
    project.sh("git switch -q main").ok();
    project.run(&format!("test -e fix && test ! -e notes && {HONEST}"), "--branch work").ok();
    let graph = "The job's graph and its receipts";
    assert_eq!(log(&project), format!("a\n{graph}\nmine\nb\n{graph}\n"));
    is_sealed_in_a_clone(&project);
}

#[test]
fn a_job_whose_checkout_is_lost_goes_on_from_its_branch() {
    let project = job();
    project.run(HONEST, "--branch work --nodes a").ok();
    project.sh("rm -rf ~/.local").ok();
    project.topo("status --branch work").exits(1).notes("topo run --branch work");
    project.run(HONEST, "--branch work").ok();
    assert_eq!(project.runs(), "a b");
    is_sealed_in_a_clone(&project);
}

#[test]
fn a_branch_that_is_checked_out_during_the_run_is_not_moved() {
    let project = job();
    let worker = format!(
        "[ $TOPO_NODE = a ] || as_owner 'git switch -q work; git rev-parse HEAD > ~/tip'; {HONEST}"
    );
    project.run(&worker, "--branch work").exits(3).prints("the branch work is checked out");
    assert_eq!(project.sh("git rev-parse HEAD; git status -s").ok().stdout, project.read("../tip"));
    project.sh("git switch -q main").ok();
    project.run("false", "--branch work").ok();
    is_sealed_in_a_clone(&project);
}

#[test]
fn the_users_variables_and_ignored_scripts_lead_to_the_jobs_own_files() {
    let mut project = Project::job(
        "echo env > .gitignore",
        json!([with(task("a", ""), json!({"verify": "check"}))]),
    );
    let root = project.root.display().to_string();
    project.write("env/check", &format!("#!/bin/sh\ngrep -q done '{root}/a.txt'\n"));
    project.sh("chmod +x env/check").ok();
    project.prefer_programs_in(&project.path("env"));
    project.run(&format!("{HONEST}; check"), "--branch work").ok();
    project.topo("seal --check --branch work").ok();
    assert!(!project.path("a.txt").exists());
}

#[test]
fn flags_that_do_not_go_with_a_branch_are_refused_before_it_is_made() {
    let project = job();
    for flags in [
        "--branch work --emit out",
        "--branch work --isolation none",
        "--no-graph",
        "--branch a..b",
    ] {
        project.run(HONEST, flags).exits(2);
    }
    project.run(HONEST, "--branch main").exits(1).notes("the branch main is checked out");
    project.topo("init --branch work").exits(2).notes("leave out --branch");
    assert_eq!(project.sh("git branch").ok().stdout, "* main\n");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build has the points to crash at")]
fn a_kill_at_each_step_leaves_one_commit_for_each_node() {
    for step in 1.. {
        let project = Project::job("", json!([task("a", "")]));
        let mut run = project.command(TOPO);
        run.env("TOPO_CRASH_AT", step.to_string())
            .args(["run", "--branch", "work", "--exec", HONEST]);
        if run.output().unwrap().status.success() {
            return assert!(step > 10, "{step}");
        }
        project.run("false", "--branch work").ok();
        assert!(
            log(&project).starts_with("a\nThe job's graph")
                && log(&project).matches("a\n").count() == 1
        );
        is_sealed_in_a_clone(&project);
    }
}

#[test]
fn a_jobs_branch_is_never_added_to_and_its_diff_is_found_after_the_merge() {
    let project = job();
    project.run(HONEST, "--branch work").ok();
    project.topo("branch work").exits(1).notes("already has a commit for each node");

    project.sh("git merge -q work").ok();
    for line in ["diff", "strength"] {
        project.topo(line).exits(1).notes("add `--branch work`");
    }
    project.feed("add", &task("c", "b").to_string()).ok();
    project.run(HONEST, "").ok();
    project.topo("branch work").exits(1).notes("an earlier job");
    project.topo("branch more").ok().prints("1 new commit");
}

#[test]
fn the_owner_can_change_a_spec_and_do_a_node_by_committing_to_the_branch() {
    let project = job();
    project.run("exit 1", "--branch work").exits(3);
    let script =
        "git switch -q work; echo done > a.txt; topo verify a; echo Hurry >> topology/nodes/b.md
        git add -A; git commit -qm mine; git switch -q main";
    project.sh(script).ok();
    project.run(HONEST, "--branch work").ok();
    assert!(project.brief("b", 1).contains("Hurry"));
    is_sealed_in_a_clone(&project);
}
