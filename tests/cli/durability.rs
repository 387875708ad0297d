//! Races, kills and failed writes: nothing is lost, and nothing is half written.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::{FILE, Project, Ran, TOPO};

#[test]
fn thirty_two_verifies_at_once_lose_no_receipt() {
    let project = Project::with(
        (0..32).map(|n| json!({"id": format!("n{n}"), "verify": "test -d ."})).collect(),
    );
    let racers: Vec<_> = (0..32).map(|n| project.spawn(&format!("verify n{n}"))).collect();
    racers.into_iter().for_each(|racer| drop(Ran::from(racer.wait_with_output().unwrap()).ok()));
    assert_eq!(project.states(), ["done"; 32].join(" "));
}

#[test]
fn an_edit_made_while_a_gate_runs_is_kept() {
    let edit = format!("'{TOPO}' add b --verify false && echo '<!-- by hand -->' >> {FILE}");
    let project = Project::with(json!({"id": "a", "verify": edit}));
    project.topo("verify a").ok();
    assert_eq!(project.states(), "done ready");
    assert!(project.read(FILE).ends_with("<!-- by hand -->\n"));
}

#[test]
fn a_kill_during_a_write_leaves_the_old_file_or_the_new() {
    let padding = "padding ".repeat(500_000);
    let project = Project::typed(&format!(
        "<article class=\"node\" id=\"a\"><h3>a — 0</h3></article><p>{padding}</p>"
    ));
    let staged = project.path("topology/.topo/staged");
    let mut caught = 0;
    for round in 1.. {
        let (old, title) =
            (project.read(FILE), project.show("a")["title"].as_str().unwrap().to_owned());
        let new = old.replace(&format!("a — {title}"), &format!("a — {round}"));
        let _ = fs::remove_file(&staged);
        let mut writer = project.spawn(&format!("set a --title {round}"));
        while !staged.exists() && writer.try_wait().unwrap().is_none() {}
        writer.kill().unwrap();
        writer.wait().unwrap();

        assert!([old, new].contains(&project.read(FILE)));
        caught += usize::from(staged.exists());
        if caught == 5 {
            break;
        }
        assert!(round < 200, "no kill landed in the middle of a write");
    }
    project.topo("set a --title last").ok();
    assert!(!staged.exists());
}

#[test]
fn a_write_that_runs_out_of_room_loses_nothing() {
    let project = Project::with(json!({"id": "a", "verify": "test -d ."}));
    project.unchanged_by(|| {
        project
            .sh("ulimit -f 1; topo verify a")
            .exits(1)
            .notes("cannot write topology/topology.html")
            .notes("free some space")
    });
    assert!(!project.path("topology/.topo/staged").exists());
    project.topo("verify a").ok();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare, and leave to mount a tmpfs in a namespace"]
fn a_full_disk_loses_nothing() {
    let project = Project::with(json!({"id": "a", "verify": "echo output"}));
    let script = r#"set -e; mkdir small; mount -t tmpfs -o size=512k tmpfs small; cp -r topology small; cd small
        cat /dev/zero > filler 2>/dev/null || true
        if "$0" verify a; then exit 9; fi
        cmp topology/topology.html ../topology/topology.html
        rm filler; "$0" verify a"#;
    let flags = if rustix::process::geteuid().is_root() { "-m" } else { "-rm" };
    Ran::from(project.command("unshare").args([flags, "sh", "-c", script, TOPO]).output().unwrap())
        .ok()
        .notes("No space left on device");
}

#[test]
fn a_read_only_folder_gives_a_clear_error_and_can_still_be_read() {
    let project = Project::with(json!({"id": "a", "verify": "test -d ."}));
    project
        .sh("cp \"$TOPO\" ../topo; chmod -R a+rX ..; \
        chmod a+w topology/.topo topology/.topo/lock; chmod a-w topology")
        .ok();
    let as_a_user = |line: &str| {
        let mut command = project.command("../topo");
        // File permissions do not apply to root.
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        Ran::from(command.args(line.split(' ')).output().unwrap())
    };
    project.unchanged_by(|| {
        as_a_user("verify a").exits(1).notes("Permission denied").notes("writable")
    });
    as_a_user("status").ok();
    as_a_user("seal --check").ok();
    project.sh("chmod u+w topology").ok();
}

#[test]
fn a_save_keeps_permissions_and_links_and_respects_a_read_only_file() {
    let project = Project::with(json!({"id": "a", "verify": "test -d ."}));
    project
        .sh(&format!(
            "chmod 640 {FILE}; ln -s {FILE} link.html; \
        topo verify a -f link.html; test -L link.html"
        ))
        .ok();
    assert_eq!(fs::metadata(project.path(FILE)).unwrap().permissions().mode() & 0o777, 0o640);
    project.unchanged_by(|| {
        project.sh(&format!("chmod 440 {FILE}; topo set a --title x")).exits(1).notes("read-only")
    });
}
