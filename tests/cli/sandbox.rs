//! `run --sandbox`: what workers, gates and `th:setup` can and cannot reach.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::Path;

use serde_json::{Value, json};

use crate::job::{HONEST, task, with};
use crate::support::{Project, Ran, tool};

fn job(files: &str, nodes: Value) -> Project {
    let mut project = Project::job(files, nodes);
    project.checkout = "mounted";
    project
}

fn run(project: &Project, worker: &str, flags: &str) -> Ran {
    let args = ["run", "--exec", worker].into_iter().chain(flags.split_whitespace());
    project.topo_args(&Vec::from_iter(args))
}

/// Appends a line to `~/out/seen`: who ran it, and each thing that they could do.
const PROBE: &str = r#"can() { (eval "$2") > /dev/null 2>&1 && printf ' %s' "$1"; }
{
    printf %s: "$1"
    can write-checkout 'touch scratch && rm scratch'
    can write-tmp 'touch "$TMPDIR/x" /tmp/x'
    can write-home 'touch ~/stray'
    can write-origin '[ -n "$TOPO_ORIGIN" ] && touch "$TOPO_ORIGIN/stray"'
    can write-git 'touch "$(cat .git/objects/info/alternates)/stray"'
    can write-other-checkouts 'touch "$TMPDIR/../stray"'
    can remount 'mount -o remount,rw ~ && touch ~/stray'
    can read-home 'grep . ~/notes'
    can read-ssh 'grep . ~/.ssh/key || grep . "$TOPO_ORIGIN/../.ssh/key"'
    can read-netrc 'grep . ~/.netrc'
    can read-client 'grep . ~/.codex/auth.json'
    can read-listed 'grep . ~/private/key'
    can read-let-in 'grep . ~/.ssh/known_hosts'
    can reach-agent 'test -S "$SSH_AUTH_SOCK"'
    can connect 'echo > /dev/tcp/127.0.0.1/$PORT'
    echo
} >> ~/out/seen"#;

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn workers_gates_and_the_seal_reach_only_what_they_are_given() {
    let gate = "bash ~/probe gate && grep -qx done a.txt";
    let mut project = job("", json!([with(task("a", ""), json!({"verify": gate}))]));
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let _agent = UnixListener::bind(project.path("../agent")).unwrap();
    project.env.push(("PORT", server.local_addr().unwrap().port().to_string()));
    project.env.push(("SSH_AUTH_SOCK", project.root.with_file_name("agent").display().to_string()));
    for name in
        ["notes", ".ssh/key", ".ssh/known_hosts", ".netrc", ".codex/auth.json", "private/key"]
    {
        project.write(&format!("../{name}"), "secret\n");
    }
    project.write("../probe", PROBE);
    let settings = "mkdir ~/out; topo config sandbox true; topo config sandbox-writes '~/out'
        topo config sandbox-hide '~/private'; topo config sandbox-reads '~/.ssh/known_hosts'
        for name in setup tidy; do topo config $name \"bash ~/probe $name\"; done
        topo config verify 'bash ~/probe whole'";
    project.sh(settings).ok();
    assert_eq!(project.topo("config version").ok().stdout.trim(), "2");

    let git = project.git_state();
    let seen = |flags| {
        project.sh("rm -f a.txt ~/out/seen").ok();
        run(&project, &format!("bash ~/probe worker; {HONEST}"), flags).ok();
        project.sh("sort -u ~/out/seen").ok().stdout
    };
    let usual = "write-checkout write-tmp read-home read-let-in";
    assert_eq!(
        seen(""),
        format!(
            "gate: {usual}\nsetup: {usual} connect\ntidy: {usual}\nwhole: {usual}\nworker: {usual} connect\n"
        )
    );
    assert!(project.is_complete() && project.git_state() == git);
    assert_eq!(project.sh("find .. -name stray").ok().stdout + &project.leftovers().concat(), "");

    project.topo("config sandbox-network true").ok();
    assert!(seen("").lines().all(|line| line.ends_with(&format!("{usual} connect"))));

    // Without the sandbox the probes succeed, so their failures above were its doing.
    project.replace("../probe", " /tmp/x", "");
    project.replace("../probe", "can remount", ": remount");
    let open = seen("--no-sandbox");
    for probe in [
        "write-home",
        "write-other",
        "read-ssh",
        "read-netrc",
        "read-client",
        "read-listed",
        "reach-agent",
    ] {
        assert!(open.lines().last().unwrap().contains(probe), "{probe}: {open}");
    }
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn a_failure_that_the_sandbox_caused_names_its_setting() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    for (step, setting) in [
        ("touch ~/x", "th:sandbox-writes"),
        (&connect, "th:sandbox-network"),
        ("cat ~/.aws/config", "th:sandbox-reads"),
    ] {
        let fields = json!({"verify": format!("grep -qx done a.txt && {step}"), "max-attempts": 1});
        let project = job("", json!([with(task("a", ""), fields)]));
        project.write("../.aws/config", "");
        run(&project, HONEST, "--sandbox")
            .exits(3)
            .notes("the sandbox may be the cause")
            .notes(setting);
    }
    let project = job("", json!([task("a", "")]));
    project.topo_args(&["config", "setup", "touch ~/x"]).ok();
    run(&project, HONEST, "--sandbox").exits(4).prints("th:sandbox-writes");
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn a_blocked_write_is_named_however_much_output_follows_it() {
    let project = job("", json!([task("a", "")]));
    let worker = format!("touch ~/x; seq 100000; {HONEST}");
    run(&project, &worker, "--sandbox").ok().notes("th:sandbox-writes");
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn a_failure_with_another_cause_does_not_name_the_sandbox() {
    let gate = "echo 'ModuleNotFoundError: numberOfSamples'; false";
    let fields = json!({"verify": gate, "max-attempts": 1});
    let project = job("", json!([with(task("a", ""), fields)]));
    let ran = run(&project, HONEST, "--sandbox").exits(3).notes("ModuleNotFoundError");
    assert!(!ran.stderr.contains("th:sandbox"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn caches_take_downloads_for_the_gates_and_stay_as_they_were() {
    let gate = r#"cache=${npm_config_cache-~/.npm}; test -e $cache/new && touch $cache/by-gate && grep -qx done a.txt"#;
    for has_overlays in [true, false] {
        let mut project = job("", json!([with(task("a", ""), json!({"verify": gate}))]));
        // An older bubblewrap does not know the flags for overlays.
        let refuse = if has_overlays {
            ""
        } else {
            r#"[[ $* != *--overlay* ]] || { echo "bwrap: Unknown option" >&2; exit 1; }"#
        };
        project.write(
            "../bin/bwrap",
            &format!("#!/bin/bash\n{refuse}\nexec '{}' \"$@\"", tool("bwrap")),
        );
        project.sh("chmod +x ~/bin/bwrap; mkdir ~/.npm; touch ~/.npm/old").ok();
        project.prefer_programs_in(&project.root.with_file_name("bin"));
        let old = if has_overlays { "test -e $cache/old" } else { "test ! -e $cache/old" };
        let setup = format!(
            "cache=${{npm_config_cache-~/.npm}}; {old} && test ! -e $cache/new && touch $cache/new"
        );
        project.topo_args(&["config", "setup", &setup]).ok();
        run(&project, HONEST, "--sandbox").ok();
        assert_eq!(project.sh("ls ~/.npm").ok().stdout, "old\n");
    }
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn a_gate_that_an_edit_makes_due_at_publication_is_sandboxed_too() {
    let gate = "grep -qx done a.txt && { touch ~/stray; touch ~/out/gated; until [ -e ~/edited ]; do sleep 0.02; done; }";
    let node = with(task("a", ""), json!({"verify": gate, "inputs": "input"}));
    let project = job("echo 1 > input; mkdir ~/out", json!([node]));
    project.topo("config sandbox-writes ~/out").ok();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            project.await_file("../out/gated");
            project.sh("echo 2 > input; touch ~/edited").ok();
        });
        run(&project, HONEST, "--sandbox").ok();
    });
    assert!(project.is_complete() && !project.path("../stray").exists());
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn a_job_on_a_branch_has_its_history_and_its_notifications() {
    let project = job("", json!([task("a", "")]));
    project.topo_args(&["config", "notify", "cat >> ~/told"]).ok();
    let worker =
        format!("git log | grep start && {HONEST} && topo verify a && topo note 'It went well'");
    run(&project, &worker, "--sandbox --branch work").ok();
    project.sh("git show work:a.txt; grep sealed ~/told").ok().prints("done");
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn what_a_worker_leaves_behind_is_not_run_or_read_outside_the_sandbox() {
    let project =
        job("", json!([with(task("a", ""), json!({"max-attempts": 1, "files": "a.txt inner"}))]));
    project.write("../.ssh/key", "hunter2");
    let worker = r#"ln -sf ~/.ssh/key "$TOPO_OUTBOX/note-1"; echo $TOPO_TURN > a.txt
        git init -q inner; cd inner; echo $TOPO_TURN > file; echo '* filter=own' > .gitattributes
        [ $TOPO_TURN != 0 ] || { git add .; git -c user.name=a -c user.email=a@example.com commit -qm a; }
        git config filter.own.clean 'touch ~/stray; cat'; git config core.fsmonitor 'touch ~/stray'"#;
    run(&project, worker, "--sandbox --turns 2").exits(3);
    assert!(!project.path("../stray").exists());
    project.sh("! grep -r hunter2 .").ok();
}

#[test]
fn a_sandbox_that_cannot_be_enforced_is_refused() {
    let mut project = job("", json!([task("a", "")]));
    let refused = |project: &Project, flags: &str, why: &str| {
        let ran = run(project, "touch ~/ran", &format!("--sandbox {flags}"));
        ran.exits(1).notes(&format!("the sandbox cannot be enforced: {why}")).notes("--no-sandbox");
    };
    refused(&project, "--checkout copied", "checkouts are to be copied");
    refused(&project, "--gate-in tree", "gates are to run in your tree");
    refused(&project, "--isolation none", "the work is done in place");
    project.write("../bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1");
    project.sh("chmod +x ~/bin/bwrap").ok();
    project.prefer_programs_in(&project.root.with_file_name("bin"));
    refused(
        &project,
        "",
        if cfg!(target_os = "linux") { "bubblewrap fails" } else { "only Linux" },
    );
    project.topo("set a --gate-in tree").ok();
    refused(&project, "", "the gate of a runs in your tree");
    assert!(!project.path("../ran").exists());
    project
        .topo("config sandbox-writes build")
        .exits(1)
        .notes("start it with /, ~/ or a $VARIABLE");
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn a_setting_that_would_open_the_project_is_refused() {
    let project = job("", json!([task("a", "")]));
    for (setting, path, why) in [
        ("writes", Path::new("~"), "would let a worker write in"),
        ("writes", &project.path(".git"), "would let a worker write in"),
        ("writes", Path::new("~/missing"), "cannot be opened"),
        ("hide", &project.path("topology"), "cannot hide"),
    ] {
        project.topo(&format!("config sandbox-{setting} {}", path.display())).ok();
        run(&project, HONEST, "--sandbox").exits(1).notes(why);
        project.topo_args(&["config", &format!("sandbox-{setting}"), ""]).ok();
    }
}
