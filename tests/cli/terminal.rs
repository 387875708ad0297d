//! `topo run` on a terminal: the live view, and the prompts at checkpoints.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::job::{HONEST, task};
use crate::support::{Project, TOPO, eventually};

struct Terminal {
    keys: File,
    shown: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

impl Terminal {
    fn run(project: &Project, args: &[&str]) -> Self {
        let keys = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keys).and_then(|()| unlockpt(&keys)).unwrap();
        let name = ptsname(&keys, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let end =
            || rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap();
        let mut command = project.command(TOPO);
        let child = command
            .args(args)
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();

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
