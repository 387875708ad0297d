//! Running many gates at once, and each distinct command only once.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use super::{Error, Result, Snapshot, Verdict, Workspace};
use crate::model::{Setting, Span, text};
use crate::system::interrupt;
use crate::system::process::{self, Ending, Finished};

/// Gates are mostly test suites, which have threads of their own.
const MOST_JOBS_BY_DEFAULT: usize = 4;
const TAIL_LINES: usize = 20;
const TAIL_LINE_CHARS: usize = 200;

/// Told how a run of gates is going.
pub trait Observer {
    /// So many more gates are going to run.
    fn planned(&mut self, gates: usize);
    fn started(&mut self, name: &str);
    fn finished(&mut self);
    /// A node's verdict is final, and recorded if it is going to be.
    fn decided(&mut self, verdict: &Verdict);
}

/// How gates are to be run.
pub struct Running<'a> {
    pub jobs: Option<usize>,
    /// Overrides the nodes' own timeouts and the setting.
    pub timeout: Option<Span>,
    pub observer: &'a mut dyn Observer,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Command {
    pub script: String,
    pub limit: Span,
}

/// One run of a command.
#[derive(Clone, Debug)]
pub struct Run {
    pub ending: Ending,
    pub limit: Span,
    pub took: Duration,
    /// The last lines of output, fit for a terminal and for the file.
    pub tail: String,
    pub leaked: bool,
    pub log: Option<PathBuf>,
}

pub enum Progress {
    /// The run that answers a ticket. Tickets with the same command get the same run.
    Finished(usize, Run),
    /// Nothing finished in the time given.
    Busy,
    Idle,
}

struct Ticket {
    number: usize,
    name: String,
}

enum Slot {
    Waiting(Vec<Ticket>),
    Ran(Run),
}

/// Dropping a pool waits for the gates that it has started.
pub struct Pool<'a> {
    /// Where logs go, if they are kept.
    logs: Option<&'a Workspace>,
    workdir: Arc<Path>,
    jobs: usize,
    running: usize,
    slots: HashMap<Command, Slot>,
    queue: VecDeque<(Command, String)>,
    answered: VecDeque<(usize, Run)>,
    sender: Sender<(Command, io::Result<Run>)>,
    receiver: Receiver<(Command, io::Result<Run>)>,
}

impl Running<'_> {
    /// The gate of the node at `at`, if it has one.
    pub(super) fn command(&self, snapshot: &Snapshot, at: usize) -> Option<Command> {
        let node = snapshot.node(at);
        Some(Command {
            script: node.command()?.to_owned(),
            limit: self.timeout.unwrap_or_else(|| snapshot.topology.timeout_of(node)),
        })
    }
}

impl<'a> Pool<'a> {
    pub fn new(
        snapshot: &Snapshot,
        jobs: Option<usize>,
        logs: Option<&'a Workspace>,
    ) -> Result<Self> {
        let workdir = snapshot.scope.workdir()?.into();
        if let Some(workspace) = logs {
            workspace.make_scratch()?;
        }
        interrupt::listen();
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let cap = snapshot
            .topology
            .settings
            .count(Setting::MaxParallel)
            .map_or(usize::MAX, |cap| cap as usize);
        let jobs = jobs.unwrap_or(cores.min(MOST_JOBS_BY_DEFAULT).min(cap)).max(1);
        let (sender, receiver) = mpsc::channel();
        Ok(Self {
            logs,
            workdir,
            jobs,
            running: 0,
            slots: HashMap::new(),
            queue: VecDeque::new(),
            answered: VecDeque::new(),
            sender,
            receiver,
        })
    }

    /// `name` names the log.
    pub fn submit(&mut self, number: usize, name: &str, command: Command) {
        let ticket = Ticket { number, name: name.to_owned() };
        match self.slots.get_mut(&command) {
            Some(Slot::Waiting(tickets)) => tickets.push(ticket),
            Some(Slot::Ran(run)) => self.answered.push_back(answer(self.logs, &ticket, run)),
            None => {
                self.queue.push_back((command.clone(), ticket.name.clone()));
                self.slots.insert(command, Slot::Waiting(vec![ticket]));
            }
        }
    }

    /// After an interrupt nothing new is started, and runs that were cut short answer no ticket.
    pub fn next(&mut self, patience: Duration, observer: &mut dyn Observer) -> Result<Progress> {
        loop {
            self.start_what_fits(observer)?;
            if let Some((number, run)) = self.answered.pop_front() {
                observer.finished();
                return Ok(Progress::Finished(number, run));
            }
            if self.running == 0 {
                return Ok(Progress::Idle);
            }
            let Ok((command, run)) = self.receiver.recv_timeout(patience) else {
                return Ok(Progress::Busy);
            };
            self.running -= 1;
            let run = run.map_err(|error| could_not_start(&command, &error))?;
            if let (Some(Slot::Waiting(tickets)), false) = (
                self.slots.insert(command, Slot::Ran(run.clone())),
                run.ending == Ending::Interrupted,
            ) {
                self.answered.extend(tickets.iter().map(|ticket| answer(self.logs, ticket, &run)));
            }
        }
    }

    /// Every run, by ticket number, once all have finished.
    pub fn drain(mut self, observer: &mut dyn Observer) -> Result<Vec<(usize, Run)>> {
        let mut runs = Vec::new();
        loop {
            match self.next(Duration::from_secs(60), observer)? {
                Progress::Finished(number, run) => runs.push((number, run)),
                Progress::Busy => {}
                Progress::Idle => break,
            }
        }
        runs.sort_by_key(|(number, _)| *number);
        unless_interrupted(runs)
    }

    fn start_what_fits(&mut self, observer: &mut dyn Observer) -> Result<()> {
        while self.running < self.jobs && interrupt::received().is_none() {
            let Some((command, name)) = self.queue.pop_front() else { break };
            observer.started(&name);
            let (sender, workdir, log) = (
                self.sender.clone(),
                Arc::clone(&self.workdir),
                self.logs.map(|logs| logs.log_of(&name)),
            );
            let job = command.clone();
            let thread = thread::Builder::new().spawn(move || {
                let run = run(&job, &workdir, log);
                let _ = sender.send((job, run));
            });
            thread.map_err(|error| could_not_start(&command, &error))?;
            self.running += 1;
        }
        Ok(())
    }
}

impl Drop for Pool<'_> {
    fn drop(&mut self) {
        self.receiver.iter().take(self.running).for_each(drop);
    }
}

pub fn unless_interrupted<T>(value: T) -> Result<T> {
    interrupt::received().map_or(Ok(value), |_| Err(Error::interrupted()))
}

/// Gives a ticket a run, and a log under its own name.
fn answer(logs: Option<&Workspace>, ticket: &Ticket, run: &Run) -> (usize, Run) {
    if let Some((shared, own)) = run
        .log
        .as_ref()
        .zip(logs.map(|logs| logs.log_of(&ticket.name)))
        .filter(|(shared, own)| *shared != own)
    {
        let _ = fs::remove_file(&own);
        let _ = fs::hard_link(shared, own);
    }
    (ticket.number, run.clone())
}

fn run(command: &Command, workdir: &Path, log: Option<PathBuf>) -> io::Result<Run> {
    // A new file, so that a log which is linked under another node's name stays as it is.
    let file = log.as_ref().and_then(|log| {
        let _ = fs::remove_file(log);
        File::create(log)
            .or_else(|_| {
                fs::create_dir_all(log.parent().unwrap_or(log)).and_then(|()| File::create(log))
            })
            .ok()
    });
    let log = log.filter(|_| file.is_some());
    let Finished { ending, tail, took, leaked } =
        process::shell(&command.script, workdir, command.limit.duration(), file)?;
    Ok(Run { ending, limit: command.limit, took, tail: last_lines(&tail, workdir), leaked, log })
}

/// Paths are made relative, since the tail may be written to a file that others will clone.
fn last_lines(output: &str, workdir: &Path) -> String {
    let output = text::printable(output);
    let output = if workdir.parent().is_some() {
        output.replace(&format!("{}/", workdir.display()), "")
    } else {
        output
    };
    let mut lines: Vec<_> = output
        .trim_end()
        .lines()
        .rev()
        .take(TAIL_LINES)
        .map(|line| text::clip(line, TAIL_LINE_CHARS))
        .collect();
    lines.reverse();
    lines.join("\n")
}

fn could_not_start(command: &Command, error: &io::Error) -> Error {
    let fix = match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            "put a gate this long in a script, and protect the script"
        }
        _ => {
            "this is not the gate's failure, and was not recorded as one; check that a shell can start, or lower --jobs"
        }
    };
    Error::refused(
        format!("cannot start the gate `{}`: {error}", text::clip(&command.script, 60)),
        fix,
    )
}
