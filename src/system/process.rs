//! Running a shell command to its end, with a time limit, and leaving nothing behind.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::interrupt;
use super::output::Output;

/// How long a group has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(5);
/// How long output is still read after the shell exits, if something else holds the pipe.
const DRAIN: Duration = Duration::from_millis(200);
/// The longest that a deadline or an interrupt goes unnoticed.
const TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    /// The end of stdout and stderr, as they were interleaved.
    pub tail: String,
    pub took: Duration,
    /// Background processes still held the output when the shell exited, and were killed.
    pub leaked: bool,
}

/// Runs `script` in `folder`, in a process group of its own, with no input.
pub fn shell(
    script: &str,
    folder: &Path,
    limit: Duration,
    log: Option<File>,
) -> io::Result<Finished> {
    let started = Instant::now();
    let (child, pipe) = match spawn("bash", &["-o", "pipefail"], script, folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            spawn("/bin/sh", &[], script, folder)
        }
        other => other,
    }?;
    let mut group = Group {
        child,
        pipe: Some(pipe),
        output: Output::new(log),
        pause: Duration::from_micros(50),
    };

    let mut ending = None;
    while ending.is_none() && !group.leader_has_exited() {
        if let Some(signal) = interrupt::received() {
            ending = Some(Ending::Interrupted);
            group.stop(signal);
        } else if started.elapsed() >= limit {
            ending = Some(Ending::TimedOut);
            group.stop(Signal::TERM);
        } else {
            group.read();
        }
    }
    let took = started.elapsed();

    let exited = Instant::now();
    while group.pipe.is_some() && exited.elapsed() < DRAIN {
        group.read();
    }
    let leaked = group.pipe.is_some() && ending.is_none();
    // The leader is not yet reaped, so its id still names this group and no other.
    group.signal(Signal::KILL);
    let status = group.child.wait()?;

    // A gate that is being stopped may well exit 0. That is not a pass.
    let ending = interrupt::received().map(|_| Ending::Interrupted).or(ending).unwrap_or(
        match status.code() {
            Some(code) => Ending::Exited(code),
            None => Ending::Signalled(status.signal().unwrap_or_default()),
        },
    );
    Ok(Finished { ending, tail: group.output.finish(), took, leaked })
}

fn spawn(
    shell: &str,
    options: &[&str],
    script: &str,
    folder: &Path,
) -> io::Result<(Child, PipeReader)> {
    let (reader, writer) = io::pipe()?;
    let child = Command::new(shell)
        .args(options)
        .args(["-c", "--", script])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    Ok((child, reader))
}

struct Group {
    child: Child,
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    output: Output,
    pause: Duration,
}

impl Group {
    fn leader_has_exited(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(
            waitid(WaitId::Pid(Pid::from_child(&self.child)), peek),
            Ok(None) | Err(rustix::io::Errno::INTR)
        )
    }

    fn signal(&self, signal: Signal) {
        // Fails only if the group is already empty.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    fn stop(&mut self, signal: Signal) {
        self.signal(signal);
        let asked = Instant::now();
        while !self.leader_has_exited() && asked.elapsed() < GRACE && !interrupt::is_insistent() {
            self.read();
        }
    }

    /// Takes whatever output arrives within a tick.
    fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else {
            // The exit usually follows the end of the output within microseconds.
            thread::sleep(self.pause);
            self.pause = (self.pause * 2).min(TICK);
            return;
        };
        let tick = Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos().into() };
        if poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&tick)).unwrap_or(0) == 0 {
            return;
        }
        let mut buffer = [0; 32 << 10];
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => self.pipe = None,
            Ok(length) => self.output.push(&buffer[..length]),
        }
    }
}
