//! Gates as processes: their shell, their time limit, their output, and what they leave behind.

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::json;

use crate::support::{FILE, Project, Ran, eventually};
use crate::transcripts::assert_recorded;

fn gate(script: &str) -> Project {
    Project::with(json!({"id": "a", "files": "f", "verify": script}))
}

fn assert_ended(project: &Project, pid_file: &str) {
    let pid = project.read(pid_file).trim().parse().unwrap();
    // A container may have no process that reaps orphans.
    let is_zombie = || {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
    };
    eventually("the process has ended", || {
        test_kill_process(Pid::from_raw(pid).unwrap()).is_err() || is_zombie()
    });
}

#[test]
fn a_failure_anywhere_in_a_pipe_fails_the_gate() {
    gate("false | cat").topo("verify a").exits(1);
}

#[test]
fn sh_stands_in_where_there_is_no_bash() {
    gate("test -d topology").sh("PATH=/nowhere topo verify a").ok();
}

#[test]
fn a_gate_gets_no_input() {
    let project = gate("cat");
    let mut topo = project.spawn("verify a");
    let _held_open = topo.stdin.take();
    Ran::from(topo.wait_with_output().unwrap()).ok();
}

#[test]
fn a_timeout_is_a_failure_and_ends_the_whole_group() {
    let project =
        gate("trap 'exit 0' TERM; (trap '' TERM; exec sleep 600) & echo $! > ../pid; wait");
    project.sh("topo config timeout 1h; topo set a --timeout 1s").ok();
    project.topo("verify a").exits(1).prints("timed out after 1s");
    assert_eq!(project.show("a")["budget"]["spent"], 1);
    assert_ended(&project, "../pid");
    project.topo("verify a --timeout 50ms").exits(1).prints("timed out after 50ms");
}

#[test]
fn a_process_left_running_is_killed_and_reported() {
    let project = gate("sleep 600 & echo $! > ../pid");
    project.topo("verify a").ok().notes("left a process running");
    assert_ended(&project, "../pid");
}

#[test]
fn an_interrupt_is_neither_a_pass_nor_a_failure() {
    crate::support::let_children_get_hangups();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let slow = "trap 'exit 0' INT TERM HUP; sleep 600 & echo $! > ../pid.new; mv ../pid.new ../pid; wait";
        let project = Project::with(
            json!([{"id": "quick", "verify": "test -d ."}, {"id": "slow", "deps": "quick", "verify": slow}]),
        );
        let topo = project.spawn("verify quick slow");
        eventually("the gate has started", || project.path("../pid").exists());
        kill_process(Pid::from_child(&topo), signal).unwrap();
        Ran::from(topo.wait_with_output().unwrap()).exits(130);
        assert_eq!(project.states(), "done ready");
        assert_eq!(project.show("slow")["attempts"], json!([]));
        assert_ended(&project, "../pid");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn under_nohup_a_hangup_changes_nothing() {
    gate("kill -HUP $PPID; sleep 0.2").sh("trap '' HUP; topo verify a").ok();
}

#[test]
fn a_long_list_of_verdicts_is_counted() {
    let node =
        |n| json!({"id": format!("n{n}"), "verify": if n % 2 == 0 { "true" } else { "false" }});
    let project = Project::with((0..100).map(node).collect());
    project.topo("preflight").exits(1).prints("and 10 more\n");
    project.topo("seal").exits(1).prints("and 10 more passed\nand 10 more did not pass\n");
}

#[test]
fn output_is_kept_within_bounds() {
    let project =
        gate("echo first; yes 'some noise' | head -c 40000000; echo; echo \"$PWD/last\"; false");
    let ran =
        project.topo("verify a").exits(1).notes("| last\n").notes("log: topology/.topo/logs/a.log");
    let log = project.read("topology/.topo/logs/a.log");
    assert!(
        log.starts_with("first\n")
            && log.contains("bytes left out")
            && log.ends_with("/last\n")
            && log.len() < 9 << 20
    );
    assert!(
        ran.stderr.len() < 2000
            && project.show("a")["failure"]["tail"].as_str().unwrap().len() < 2000
    );
    assert!(!project.read(FILE).contains(project.root.to_str().unwrap()));
}

#[test]
fn jobs_says_how_many_gates_run_at_once() {
    let meets = |(id, other)| json!({"id": id, "timeout": "60s", "verify": format!("touch ../{id}; until test -e ../{other}; do sleep 0.01; done")});
    Project::with([("a", "b"), ("b", "c"), ("c", "a")].map(meets).into())
        .topo("verify a b c --jobs 3")
        .ok();

    let alone = |id| json!({"id": id, "verify": format!("mkdir ../busy && sleep 0.05 && rmdir ../busy # {id}")});
    Project::with(["a", "b", "c"].map(alone).into()).topo("verify a b c --jobs 1").ok();
}

#[test]
fn a_gate_that_changes_its_files_runs_once_more() {
    let formatter = gate("echo run >> ../runs; echo tidy > f");
    formatter.topo("verify a").ok();
    assert_eq!((formatter.states(), formatter.runs()), ("done".into(), "run run".into()));

    let restless = gate("echo run >> ../runs; echo more >> f");
    restless.topo("verify a").exits(1).prints("twice: f changed");
    assert_eq!((restless.states(), restless.runs()), ("ready".into(), "run run".into()));
}

#[test]
fn a_formatter_does_not_fail_its_neighbours_or_leave_its_ancestors_stale() {
    let project = Project::with(json!([
        {"id": "base", "files": "f", "verify": "test -s f"},
        {"id": "reader", "deps": "base", "inputs": "f", "verify": "sleep 0.1; test -s f"},
        {"id": "format", "deps": "base", "verify": "echo tidy > f"},
        {"id": "last", "deps": "reader format", "verify": "grep -q tidy f"},
    ]));
    project.write("f", "messy");
    project.topo("verify base reader format last --jobs 4").ok();
    assert_eq!(project.states(), "done done done done");
}

#[test]
fn gates_that_undo_each_other_come_to_an_end() {
    let writer = |id| json!({"id": id, "files": "f", "verify": format!("echo {id} > f")});
    let project = Project::with(["a", "b"].map(writer).into());
    project.topo("verify a b --jobs 1").exits(1);
    assert_ne!(project.states(), "done done");
}

#[test]
fn preflight_fails_a_wrong_colour_only_where_it_is_conclusive() {
    let project = Project::with(json!([
        {"id": "red", "verify": "test -f made"},
        {"id": "golden", "gate": "golden-diff", "verify": "test -d ."},
        {"id": "check", "kind": "check", "verify": "test -d ."},
        {"id": "skipped", "preflight": "skip", "verify": "echo skipped >> ../runs"},
        {"id": "later", "deps": "red", "verify": "test -d ."},
    ]));
    project.topo("preflight").ok().record();
    assert_eq!(
        (project.states(), project.runs()),
        ("ready ready ready ready waiting".into(), String::new())
    );

    project.write("made", "");
    project.topo("preflight").ok().record();
    project.sh("topo set red --verify 'test -e made'; topo preflight").exits(1).record();
    project.sh("topo verify red; topo preflight").exits(1).record();
    project.sh("topo set golden --verify false; topo preflight golden").exits(1).record();
    assert_recorded("preflight_fails_a_wrong_colour_only_where_it_is_conclusive");
}
