//! What a killed run leaves behind.

use serde_json::json;

use crate::job::{HONEST, task, with};
use crate::support::{Project, eventually};

#[test]
fn a_kill_during_the_setup_the_work_or_a_gate_leaves_nothing_after_the_next_run() {
    let stall = "{ test -e ~/begun || { (sleep 600 &); touch ~/begun; sleep 600; }; }";
    for stage in ["setup", "work", "gate"] {
        let at = |name| if name == stage { stall } else { "true" };
        let gate = json!({"verify": format!("grep -q done a.txt && {}", at("gate"))});
        let files = "echo build > .gitignore; mkdir build; touch build/a.o";
        let project = Project::job(files, json!([with(task("a", ""), gate)]));
        project.topo_args(&["config", "setup", at("setup")]).ok();
        let worker = format!("{}; {HONEST}", at("work"));
        let mut run = project.start_run(&worker, "--gate-in checkout");
        project.await_file("../begun");
        run.kill().unwrap();
        run.wait().unwrap();

        if project.is_mounted() {
            let is_folder = |name: &String| name.starts_with("topo-yard");
            eventually("its processes end", || project.leftovers().iter().all(is_folder));
            let mounts = std::fs::read_to_string("/proc/self/mountinfo").unwrap();
            assert!(!mounts.contains(project.root.parent().unwrap().to_str().unwrap()));
        }
        assert!(!project.leftovers().is_empty() && !project.path("a.txt").exists());
        project.run(&worker, "--gate-in checkout").ok();
        assert_eq!(project.leftovers(), [""; 0], "{stage}");
    }
}

#[test]
fn a_process_whose_environment_shows_no_mark_is_ended_by_the_next_run() {
    let project = Project::job("true", json!([task("a", "")])).copied();
    let mut run =
        project.start_run(r#"exec env -i HOME="$HOME" /bin/sh -c 'touch ~/begun; sleep 600'"#, "");
    project.await_file("../begun");
    run.kill().unwrap();
    run.wait().unwrap();
    project.run(HONEST, "").ok();
    eventually("it ends", || project.leftovers().is_empty());
}

#[test]
fn a_run_clears_what_any_killed_command_left_and_nothing_else() {
    let project = Project::job("true", json!([task("a", "")]));
    let others = "cd ~; mkdir -p topo-yard-dead/work topo-yard-new topo-yard-live mine/kept
        touch topo-yard-dead/lock topo-yard-live/lock mine/lock; ln -s mine topo-yard-link";
    project.sh(others).ok();
    let live = std::fs::File::open(project.path("../topo-yard-live/lock")).unwrap();
    live.lock().unwrap();
    project.run(HONEST, "").ok();
    let left = project.sh("cd ~; ls -d topo-yard-* mine/*").ok().stdout;
    assert_eq!(left, "mine/kept\nmine/lock\ntopo-yard-link\ntopo-yard-live\ntopo-yard-new\n");
}

#[test]
fn folders_that_a_worker_made_read_only_are_reset_and_removed() {
    let project = Project::job("echo cache > .gitignore", json!([task("a", ""), task("b", "a")]));
    let lock = "mkdir cache && mkdir cache/mod && touch cache/mod/file && chmod 0 cache/mod && chmod 500 cache";
    project.run(&format!("{lock} && {HONEST}"), "--jobs 1").ok();
    assert_eq!(project.leftovers(), [""; 0]);
}
