//! `topo run` on a terminal: the live view, and the prompts at checkpoints.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::job::{HONEST, signal, task};
use crate::support::{Project, TOPO, eventually, let_children_get_hangups};

struct Terminal {
    keys: File,
    shown: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

/// Starts `topo` on a new terminal. Returns the end that a person would have, and the process.
fn start(project: &Project, args: &[&str]) -> (File, Child) {
    let keys = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    fcntl_setfd(&keys, FdFlags::CLOEXEC).unwrap();
    grantpt(&keys).and_then(|()| unlockpt(&keys)).unwrap();
    let name = ptsname(&keys, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let end =
        || rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap();
    let mut command = project.command(TOPO);
    command.args(args).env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
    (keys, command.spawn().unwrap())
}

impl Terminal {
    fn run(project: &Project, args: &[&str]) -> Self {
        let (keys, child) = start(project, args);
        let shown = Arc::<Mutex<Vec<u8>>>::default();
        let (mut screen, written) = (keys.try_clone().unwrap(), Arc::clone(&shown));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { keys, shown, child }
    }

    fn shows(&self, text: &str) {
        eventually(text, || String::from_utf8_lossy(&self.shown.lock().unwrap()).contains(text));
    }
}

#[test]
fn a_person_sees_each_attempt_and_is_asked_at_each_checkpoint() {
    let project = Project::job("", json!([task("a", ""), task("b", "a"), task("c", "b")]));
    project.topo("config autostart per-wave").ok();
    let worker = format!("until [ -e ~/go ]; do sleep 0.02; done; {HONEST}");
    let mut terminal = Terminal::run(&project, &["run", "--exec", &worker]);
    terminal.shows("do      attempt 1, command");
    terminal.shows("0/3 done");
    project.write("../go", "");
    for (wave, answer) in [("b", "y"), ("c", "no")] {
        terminal.shows(&format!("the next is ready: {wave}. Go on?"));
        writeln!(terminal.keys, "{answer}").unwrap();
    }
    assert_eq!(terminal.child.wait().unwrap().code(), Some(4));
    assert_eq!(project.states(), "done done ready");
}

#[test]
fn a_closed_terminal_ends_a_run_only_by_its_hangup_which_keeps_the_work() {
    let_children_get_hangups();
    for hangs_up in [false, true] {
        let project = Project::job("", json!([task("a", ""), task("b", "")]));
        let worker =
            format!("{HONEST}; touch ~/$TOPO_NODE; until [ -e ~/go ]; do sleep 0.02; done");
        let (mut keys, mut child) = start(&project, &["run", "--exec", &worker]);
        eventually("both are working", || {
            assert!(keys.read(&mut [0; 1 << 16]).unwrap() > 0);
            ["../a", "../b"].iter().all(|it| project.path(it).exists())
        });
        drop(keys);
        if hangs_up {
            signal(&child, Signal::HUP)
        } else {
            project.write("../go", "")
        }
        assert_eq!(child.wait().unwrap().code(), Some(if hangs_up { 130 } else { 0 }));
        assert_eq!(project.is_complete(), !hangs_up);
        assert!(!hangs_up || ["a", "b"].iter().all(|id| project.show(id)["diff"].is_string()));
    }
}
