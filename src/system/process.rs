//! Runs a command with a time limit, and kills whatever remains of its process group.

use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, Write};
use std::ops::ControlFlow;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
pub use rustix::process::Signal;
use rustix::process::{Pid, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};

use super::dialogue::{Connection, Dialogue};
use super::output::OutputLog;
use super::sandbox_hint::HintSearch;
use super::{git_env, interrupt, process_list};

/// How long a process group has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(5);
/// How long a process has to answer a cancellation, and then to exit once its stdin is closed.
const DIALOGUE_GRACE: Duration = Duration::from_secs(3);
/// How long output is still read after the shell exits, if something else holds the pipe.
const DRAIN: Duration = Duration::from_millis(200);
/// The longest that a deadline or an interrupt goes unnoticed.
const TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProcessEnd {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct ProcessOutput {
    pub ending: ProcessEnd,
    /// The end of stdout and stderr, as they were interleaved.
    pub tail: String,
    pub took: Duration,
    /// Background processes still held the output when the shell exited, and were killed.
    pub leaked: bool,
    /// An error in the output that the sandbox may have caused, with the setting to change.
    pub sandbox_hint: Option<String>,
}

/// Receives stdout as it arrives. Returning `Break` ends the command as a timeout would.
pub type Listener<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

/// Receives stdout and stderr together, as they arrive.
pub type Observer<'a> = &'a mut dyn FnMut(&[u8]);

/// A command, and how it is supervised.
pub struct ProcessSpec<'a> {
    pub command: Command,
    pub limit: Duration,
    pub log: Option<File>,
    pub input: Option<&'a str>,
    pub listener: Option<Listener<'a>>,
    pub observer: Option<Observer<'a>>,
    /// Takes the place of `input` and `listener`. The command is stopped once it is over.
    pub dialogue: Option<&'a mut dyn Dialogue>,
    /// The signal that asks the command to stop, in place of TERM or the one that `topo` was sent.
    pub stop_with: Option<Signal>,
    /// How long the command may run even though its launcher is stopped.
    pub grace: Duration,
}

impl ProcessSpec<'_> {
    pub fn program(program: &Path, folder: &Path, limit: Duration) -> Self {
        let (command, grace) = (command(program, folder), Duration::ZERO);
        Self {
            command,
            limit,
            log: None,
            input: None,
            listener: None,
            observer: None,
            dialogue: None,
            stop_with: None,
            grace,
        }
    }

    /// Runs `script` in bash, or in sh where there is no bash.
    pub fn script(script: &str, folder: &Path, limit: Duration) -> Self {
        static BASH: LazyLock<Option<PathBuf>> = LazyLock::new(|| which::which("bash").ok());
        let shell = BASH.as_deref().unwrap_or(Path::new("/bin/sh"));
        let mut spec = Self::program(shell, folder, limit);
        if BASH.is_some() {
            spec.command.args(["-o", "pipefail"]);
        }
        // The last argument is the name that the shell gives itself in its messages.
        spec.command.args(["-c", "--", script]).args(shell.file_name());
        spec
    }
}

/// Builds a command with its own process group, which the terminal's signals do not reach.
pub(super) fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).process_group(0).stdin(Stdio::null());
    for name in git_env::LOCATIONS {
        command.env_remove(name);
    }
    command
}

/// Puts `bytes` in a temporary file for stdin, so that a child that never reads cannot block topo.
pub(super) fn as_input(bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind().map(|()| file)
}

/// Runs `spawn` while no other process is being started. On macOS a new pipe is briefly open to
/// inheritance, and a child that inherited one would keep its reader waiting.
pub(super) fn spawning_alone<T>(spawn: impl FnOnce() -> T) -> T {
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _alone = SPAWNING.lock().unwrap_or_else(PoisonError::into_inner);
    spawn()
}

/// Starts the command with `spawn`, and waits for it. `stop_signal` is polled for an interrupt.
/// `is_wrapped` says that the command is bubblewrap.
pub(super) fn supervise(
    spec: ProcessSpec,
    is_wrapped: bool,
    hint_search: Option<HintSearch>,
    spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
    stop_signal: impl Fn() -> Option<Signal>,
) -> io::Result<ProcessOutput> {
    let ProcessSpec { limit, stop_with, grace, .. } = spec;
    let started = Instant::now();
    let mut group = spawning_alone(|| start(spec, hint_search, spawn))?;
    let mut ending = None;
    while ending.is_none() && !group.leader_has_exited() {
        if let Some(signal) = stop_signal().filter(|_| started.elapsed() >= grace) {
            ending = Some(ProcessEnd::Interrupted);
            group.stop(stop_with.unwrap_or(signal), is_wrapped);
        } else if started.elapsed() >= limit || group.listener_broke {
            ending = Some(ProcessEnd::TimedOut);
            group.stop(stop_with.unwrap_or(Signal::TERM), is_wrapped);
        } else if group.is_dialogue_over() {
            group.stop(Signal::TERM, is_wrapped);
            break;
        } else {
            group.read();
        }
    }
    let took = started.elapsed();

    let exited = Instant::now();
    while group.is_open() && exited.elapsed() < DRAIN {
        group.read();
    }
    let leaked = group.is_open() && ending.is_none();
    // The leader is not yet reaped, so its id cannot have been reused for another group.
    group.signal(Signal::KILL);
    let status = group.child.wait()?;

    let signalled = ProcessEnd::Signalled(status.signal().unwrap_or_default());
    let ending = ending.unwrap_or(status.code().map_or(signalled, ProcessEnd::Exited));
    // A gate that is being stopped may exit 0, which must not count as a pass.
    let ending = if stop_signal().is_some() { ProcessEnd::Interrupted } else { ending };
    let sandbox_hint = group.hint_search.and_then(HintSearch::finish);
    Ok(ProcessOutput { ending, tail: group.output.finish(), took, leaked, sandbox_hint })
}

/// Starts the command and drops it: its ends of the pipes must close before ours can reach EOF.
fn start<'a>(
    spec: ProcessSpec<'a>,
    hint_search: Option<HintSearch>,
    spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
) -> io::Result<ProcessGroup<'a>> {
    let ProcessSpec { mut command, log, input, listener, observer, dialogue, .. } = spec;
    let (stdout, writer) = io::pipe()?;
    // One pipe keeps stdout and stderr in order, but a listener needs them separate.
    let (stderr, error_writer) = match listener.is_some() || dialogue.is_some() {
        true => io::pipe().map(|(reader, writer)| (Some(reader), writer))?,
        false => (None, writer.try_clone()?),
    };
    let (connection, stdin) = dialogue.map(Connection::new).transpose()?.unzip();
    if let Some(stdin) = stdin {
        command.stdin(stdin);
    } else if let Some(input) = input {
        command.stdin(as_input(input.as_bytes())?);
    }
    command.stdout(writer).stderr(error_writer);
    Ok(ProcessGroup {
        child: spawn(&mut command)?,
        pipes: [Some(stdout), stderr],
        output: OutputLog::new(log),
        hint_search,
        listener,
        observer,
        connection,
        listener_broke: false,
        pause: Duration::from_micros(50),
    })
}

struct ProcessGroup<'a> {
    child: Child,
    /// Stdout and stderr. Each is `None` once every writer has closed it.
    pipes: [Option<PipeReader>; 2],
    output: OutputLog,
    hint_search: Option<HintSearch>,
    listener: Option<Listener<'a>>,
    observer: Option<Observer<'a>>,
    connection: Option<Connection<'a>>,
    listener_broke: bool,
    pause: Duration,
}

impl ProcessGroup<'_> {
    fn leader_has_exited(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), peek);
        !matches!(status, Ok(None) | Err(rustix::io::Errno::INTR))
    }

    fn is_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    fn signal(&self, signal: Signal) {
        // Fails only if the group is already empty.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    fn is_dialogue_over(&mut self) -> bool {
        self.connection.as_mut().is_some_and(|it| it.dialogue.is_over())
    }

    /// Lets the process end its side of the dialogue, and so save its state, before any signal.
    fn end_dialogue(&mut self) {
        let Some(connection) = &mut self.connection else { return };
        connection.dialogue.cancel();
        self.read();
        self.read_until(DIALOGUE_GRACE, Self::is_dialogue_over);
        self.connection.iter_mut().for_each(Connection::close);
        self.read_until(DIALOGUE_GRACE, |_| false);
    }

    /// Also returns when the leader exits, after `limit`, or when the user will not wait.
    fn read_until(&mut self, limit: Duration, is_done: impl Fn(&mut Self) -> bool) {
        let began = Instant::now();
        let must_stop = |it: &Self| {
            it.leader_has_exited() || began.elapsed() >= limit || interrupt::was_repeated()
        };
        while !must_stop(self) && !is_done(self) {
            self.read();
        }
    }

    fn stop(&mut self, signal: Signal, is_wrapped: bool) {
        self.end_dialogue();
        // A signal to bubblewrap would kill its command before that could clean up. So only the
        // others get it, once there are two: the namespace's first process, and the command.
        match is_wrapped.then(|| process_list::others_in_group(Pid::from_child(&self.child))) {
            Some(inner) if inner.len() >= 2 => {
                inner.into_iter().for_each(|pid| _ = kill_process(pid, signal));
            }
            _ => self.signal(signal),
        }
        self.read_until(GRACE, |_| false);
    }

    /// Reads any output that arrives within one tick.
    fn read(&mut self) {
        self.connection.iter_mut().for_each(Connection::send);
        if !self.is_open() {
            // The exit usually follows the end of the output within microseconds.
            thread::sleep(self.pause);
            self.pause = (self.pause * 2).min(TICK);
            return;
        }
        let tick = Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos().into() };
        let open =
            self.pipes.iter().enumerate().filter_map(|(nth, pipe)| Some((nth, pipe.as_ref()?)));
        let (open, mut polled): (Vec<_>, Vec<_>) =
            open.map(|(nth, pipe)| (nth, PollFd::new(pipe, PollFlags::IN))).unzip();
        let _ = poll(&mut polled, Some(&tick));
        let ready = open.into_iter().zip(polled).filter(|(_, polled)| !polled.revents().is_empty());
        for nth in ready.map(|(nth, _)| nth).collect::<Vec<_>>() {
            self.take_from(nth);
        }
    }

    fn take_from(&mut self, nth: usize) {
        let mut buffer = [0; 32 << 10];
        match self.pipes[nth].as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            Some(Ok(length @ 1..)) => {
                self.output.push(&buffer[..length]);
                self.hint_search.iter_mut().for_each(|search| search.push(&buffer[..length]));
                self.observer.iter_mut().for_each(|observer| observer(&buffer[..length]));
                if let Some(listener) = self.listener.as_mut().filter(|_| nth == 0) {
                    self.listener_broke |= listener(&buffer[..length]).is_break();
                }
                match (&mut self.connection, nth) {
                    (Some(connection), 0) => connection.dialogue.receive(&buffer[..length]),
                    (Some(connection), _) => connection.dialogue.receive_stderr(&buffer[..length]),
                    (None, _) => {}
                }
            }
            _ => self.pipes[nth] = None,
        }
    }
}

impl ProcessOutput {
    /// The output of a process that was interrupted before it began.
    pub fn not_started() -> Self {
        Self {
            ending: ProcessEnd::Interrupted,
            tail: String::new(),
            took: Duration::ZERO,
            leaked: false,
            sandbox_hint: None,
        }
    }
}

impl ProcessEnd {
    /// How the process ended, with the last line of its `output` if it exited.
    pub fn describe(&self, output: &str) -> String {
        match (self, output.lines().last()) {
            (Self::Exited(code), Some(line)) => format!("exit {code}: {line}"),
            (Self::Exited(code), None) => format!("exit {code}"),
            (Self::Signalled(signal), _) => format!("killed by signal {signal}"),
            (Self::TimedOut, _) => "it timed out".into(),
            (Self::Interrupted, _) => "it was interrupted".into(),
        }
    }
}
