//! Ordinary events on a busy machine, one kind to a test. `soak` mixes them.

use std::fs::File;
use std::io::{BufRead, BufReader};

use rustix::process::Signal;
use serde_json::json;

use crate::job::{HONEST, finish, signal, task, with};
use crate::support::Project;

#[test]
fn a_file_that_changes_as_git_reads_the_tree_ends_no_run() {
    for change in ["rm -f z", "rm -rf z; mkdir z; touch z/x", "rm -f z; mkfifo z", "rm -rf y"] {
        let project =
            Project::job("echo 'm filter=change' > .gitattributes", json!([task("a", "")]));
        // Git runs the filter after it has listed the files, and before it reads the later ones.
        project
            .write("../filter", &format!("mkdir ~/once && (cd {:?}; {change}); cat", project.root));
        let script =
            "git config filter.change.clean 'sh ~/filter'; mkdir y; echo mine | tee m y/x z";
        project.sh(script).ok();
        project.run(HONEST, "").ok();
        assert!(project.path("../once").exists() && project.read("m") == "mine\n", "{change}");
    }
}

#[test]
fn a_seal_is_made_again_if_a_file_came_and_went_meanwhile() {
    let project = Project::job("", json!([task("a", "")]));
    // The whole gate runs once before the seal, and then in it.
    let whole = "echo >> ~/calls; [ $(wc -l < ~/calls) != 2 ] || touch editor.swp";
    project.topo_args(&["config", "verify", whole]).ok();
    project.run(HONEST, "").ok();
    assert!(project.is_complete());
}

#[test]
fn pruning_at_every_stage_loses_no_work() {
    const PRUNE: &str = "(cd ~/shop; flock ~/gc git gc --quiet --prune=now || true)";
    let node =
        |id| with(task(id, ""), json!({"verify": format!("{PRUNE}; grep -qx done {id}.txt")}));
    for flags in ["--jobs 3", "--jobs 3 --branch work"] {
        let project = Project::job("", json!([node("a"), node("b"), node("c")])).copied();
        project.write("uncommitted", "mine");
        project.run(&format!("{HONEST}; {PRUNE}"), flags).ok();
        assert_eq!(["a", "b", "c"].map(|id| project.history(id)), ["landed"; 3]);
        project.sh(&format!("{PRUNE}; git fsck --no-dangling")).ok();
        project.topo("diff").ok().prints("+++ b/c.txt");
    }
}

#[test]
fn a_second_signal_does_not_wait_for_git() {
    let project = Project::job("echo 'a.txt filter=slow' > .gitattributes", json!([task("a", "")]));
    project.sh("git config filter.slow.clean 'touch ~/reading; exec sleep 600'").ok();
    let run = project.start_run(HONEST, "");
    project.await_file("../reading");
    signal(&run, Signal::TERM);
    signal(&run, Signal::INT);
    finish(run).exits(130);

    project.sh("git config --unset filter.slow.clean").ok();
    project.run(HONEST, "").ok();
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn hashing_a_huge_file_shows_its_progress_and_stops_at_a_signal() {
    let project = Project::with(json!({"id": "a", "inputs": "big", "verify": "test -s big"}));
    File::create(project.path("big")).unwrap().set_len(1 << 40).unwrap();
    let mut verify = project.spawn("verify a");
    let mut said = BufReader::new(verify.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line == "hashing big: 1.07 GB of 1.10 TB"));
    signal(&verify, Signal::INT);
    assert_eq!(verify.wait().unwrap().code(), Some(130));
    assert_eq!(project.states(), "ready");
}

#[test]
fn a_file_becomes_a_folder_after_a_failed_gate_left_ignored_files_in_it() {
    let verify = "test -d tool && touch tool/x.cache && grep -qx 2 tool/attempt";
    let node = json!({"id": "a", "files": "tool", "verify": verify});
    let project = Project::job("echo '*.cache' > .gitignore; echo old > tool", json!([node]));
    project.sh("echo mine >> tool").ok();
    let worker = "mv tool main; mkdir tool; mv main tool; echo $TOPO_ATTEMPT > tool/attempt";
    project.run(worker, "").ok();
    assert_eq!(project.history("a"), "false-claim landed");
    assert_eq!(project.read("tool/main"), "old\nmine\n");
}

#[test]
fn a_folder_with_ignored_files_is_removed_or_becomes_a_file_and_a_failure_puts_them_back() {
    for (work, verify) in [("", "test ! -e old"), ("; echo new > old", "test -f old")] {
        let node =
            json!({"id": "a", "files": "old", "verify": format!("{verify} && test -e ~/pass")});
        let files =
            "echo '*.cache' > .gitignore; mkdir -p old/in; echo 1 | tee old/x old/in/x.cache";
        let project = Project::job(files, json!([with(node, json!({"max-attempts": 1}))]));
        let (before, worker) = (project.files(), format!("rm -r old{work}"));
        project.run(&worker, "").exits(3);
        assert_eq!(project.files(), before);

        project.sh("touch ~/pass; topo set a --max-attempts 2").ok();
        project.run(&worker, "").ok();
        project.sh(verify).ok();
    }
}

#[test]
fn any_legal_name_lands_and_reaches_a_branch() {
    let names =
        r#"'a\b' 'a*b' 'a?b' '[x]' '{x,y}' ' lead' 'trail ' -rf ':(top)x' '"q"' "it's" 'a,b;c'
        '#1' 'x:10' none é '$(x)' '<b>&' "$(printf 'new\nline')" "$(printf 'tab\t\033')"
        "$(printf %0255d 0)" 'back\'"#
            .replace('\n', " ");
    for files in ["", "ok in/"] {
        let project =
            Project::job("", json!([{"id": "a", "files": files, "verify": "test -f ok"}]));
        let folder = if files.is_empty() { "." } else { "in" };
        let each = |action| format!("for name in {names}; do {action} {folder}/\"$name\"; done");
        project.run(&format!("mkdir -p in; touch ok; {}", each("echo x >")), "").ok();
        project.sh(&each("test -s")).ok();
        project
            .sh(&format!("topo branch b; git clone -qb b . ~/b; cd ~/b; {}", each("test -s")))
            .ok();
        for name in ["a\\b", "x:10", " lead", "none", "back\\"] {
            project.write(&format!("{folder}/{name}"), "changed");
            assert_eq!(project.states(), "stale", "{name}");
            project.write(&format!("{folder}/{name}"), "x\n");
        }
        assert!(project.is_complete());
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow; tests/run runs it"]
fn a_file_larger_than_the_memory_allowed_lands() {
    let project = Project::job("", json!([{"id": "a", "files": "a", "verify": "test -s a"}]));
    let script = "git config core.compression 0; ulimit -d 500000
        topo run --jobs 1 --exec 'truncate -s 600M a'; test $(wc -c < a) = 629145600";
    project.sh(script).ok();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs user namespaces; tests/run runs it"]
fn on_a_full_disk_the_work_is_saved_where_the_message_says() {
    let project =
        Project::job("", json!([{"id": "a", "files": "a", "verify": "test -s a"}])).copied();
    let script = "mount -t tmpfs -o size=2m none ~/small; cp -R . ~/small; cd ~/small
        \"$TOPO\" run --exec 'head -c 3000000 /dev/urandom | tee ~/written > a'";
    project.write("../script", script);
    let ran = project.sh("mkdir ~/small; unshare -rm sh -e ~/script 2>&1").exits(1);
    let saved = ran.stdout.split_whitespace().find(|word| word.contains("topo-work-"));
    let saved =
        saved.unwrap_or_else(|| panic!("{}", ran.stdout)).trim_end_matches([',', ';', '.', '`']);
    project.sh(&format!("topo land a --from {saved}; cmp a ~/written")).ok();
}
