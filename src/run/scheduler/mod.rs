//! The run's loop: land what has finished, recheck what is stale, start what fits, and wait.

mod barriers;
mod conclude;
mod dispatch;
mod finish;
mod last_review;
mod start;
mod stock;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::attempt::Finished;
use super::backoff::Backoff;
use super::bench::Benches;
use super::judgement::advice::Advice;
use super::purse::Purse;
use super::shop::Shop;
use super::{Ending, Event, Options, Plan, Summary, Watcher};
use crate::model::{Id, Node};
use crate::policy::budget::Repeats;
use crate::system::git::Entry;
use crate::system::interrupt::Deadline;
use crate::system::memory;
use crate::workspace::{
    Error, ErrorKind, Observer, Report, Result, Ruling, Running, Survey, Tenure, Verdict,
    Workspace, unless_interrupted,
};

/// The longest that an interrupt goes unnoticed while waiting.
const TICK: Duration = Duration::from_millis(50);
/// How often the graph is read again while the run waits for someone else.
const POLL: Duration = Duration::from_millis(500);

/// Why the loop ended, and what the user should do about it.
struct Stop {
    ending: Ending,
    why: String,
    next: String,
}

/// What this run knows of a node that the graph does not.
#[derive(Default)]
struct Memory {
    /// How many landings there had been when it was found done.
    done_at: Option<usize>,
    /// Why it gets no more workers in this run.
    left: Option<String>,
    /// Why its last attempt would not merge.
    conflict: Option<String>,
    /// The plan that was scored, until an attempt has followed it.
    plan: Option<String>,
    advice: Option<Advice>,
    /// Kept only where attempts have no limit.
    repeats: Repeats,
    /// Turns that cost it no attempt. Counting them is what makes a run end.
    free_turns: u32,
}

/// Notes the rechecks that fail, wherever they are run from.
#[derive(Default)]
struct Rechecks(Vec<Verdict>);

struct Scheduler<'run, 'env> {
    workspace: &'env Workspace,
    options: &'env Options,
    plan: &'env Plan,
    tenure: &'env Tenure,
    watcher: &'env dyn Watcher,
    shop: &'env Shop<'env>,
    threads: &'run Scope<'run, 'env>,
    channel: (Sender<Finished>, Receiver<Finished>),

    survey: Option<Survey>,
    /// The user's tree when the run began, and what has landed in it since.
    origin: Option<String>,
    landed: BTreeMap<PathBuf, Option<Entry>>,
    landings: usize,
    /// Where the job began, in this run or an earlier one.
    start: Option<String>,

    benches: Benches<'run>,
    /// The nodes whose attempts are running or waiting to land.
    busy: BTreeMap<Id, Node>,
    /// Each with whether its reviews are on record yet.
    queue: VecDeque<(Finished, bool)>,
    memories: HashMap<Id, Memory>,
    backoff: Backoff,
    purse: Purse,

    /// The nodes that were done when the run began, once that is known.
    done_before: Option<HashSet<Id>>,
    attempts: usize,
    /// The last wave that an attempt was started in.
    wave: Option<usize>,
    /// How many landings there had been when the hopeless nodes' gates were last tried.
    last_look: Option<usize>,
    seals: u32,
    /// How many landings there had been when the whole last passed its review.
    reviewed: Option<usize>,
    progress: (usize, usize, usize),
    notice: String,
}

pub fn drive(
    workspace: &Workspace,
    options: &Options,
    plan: &Plan,
    tenure: &Tenure,
    watcher: &dyn Watcher,
    deadline: Deadline,
) -> Result<Summary> {
    memory::forgo_huge_pages();
    let (began, yard) = (Instant::now(), tenure.yard.path());
    let shop = Shop::new(
        Some(workspace),
        workspace.load_quietly()?.workdir()?,
        yard,
        &options.hiring,
        watcher,
    );
    let patience = shop.patience;
    // Work in place needs no picture of the tree, unless it is to be reviewed as a whole.
    let needs_survey = plan.site.is_some() || plan.last_review.is_some();
    let survey = needs_survey.then(|| Survey::new(&shop.lab()?.site, yard)).transpose()?;

    thread::scope(|threads| {
        let mut scheduler = Scheduler {
            workspace,
            options,
            plan,
            tenure,
            watcher,
            shop: &shop,
            threads,
            channel: mpsc::channel(),
            survey,
            origin: None,
            start: None,
            landed: BTreeMap::new(),
            landings: 0,
            benches: Benches::default(),
            busy: BTreeMap::new(),
            queue: VecDeque::new(),
            memories: HashMap::new(),
            backoff: Backoff::new(patience),
            purse: Purse::new(options.hiring.max_cost),
            done_before: None,
            attempts: 0,
            wave: None,
            last_look: None,
            seals: 0,
            reviewed: None,
            progress: (0, 0, 0),
            notice: String::new(),
        };
        watcher.see(&Event::Start { jobs: plan.jobs, isolation: plan.isolation() });
        let result = match scheduler.begin() {
            Err(error) if !matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Stuck) => {
                return Err(error);
            }
            begun => begun.and_then(|()| scheduler.work(patience)),
        };
        let stop = result.unwrap_or_else(|error| scheduler.stop_for(error));
        deadline.bring_forward_to_now();
        scheduler.wind_down();
        drop(deadline);
        Ok(scheduler.summarise(stop, began.elapsed()))
    })
}

impl Scheduler<'_, '_> {
    fn work(&mut self, patience: Duration) -> Result<Stop> {
        let mut invalid_since = None;
        loop {
            match unless_interrupted(()).and_then(|()| self.step()) {
                Ok(Some(stop)) => return Ok(stop),
                Ok(None) => invalid_since = None,
                // Someone is in the middle of an edit. Nothing has been lost, so the step can be made again.
                Err(error)
                    if matches!(error.kind, ErrorKind::Invalid { .. })
                        && invalid_since.get_or_insert_with(Instant::now).elapsed() < patience =>
                {
                    self.notice(format!("{}; waiting for it to be mended", error.message));
                    self.wait(Some(Instant::now() + POLL));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn step(&mut self) -> Result<Option<Stop>> {
        while let Ok(finished) = self.channel.1.try_recv() {
            self.receive(finished);
        }
        self.conclude_one()?;
        let (snapshot, assessment) = self.take_stock()?;
        let stall = match self.dispatch(&snapshot, &assessment)? {
            Some(stall) if self.queue.is_empty() => stall,
            _ => return Ok(None),
        };
        if self.busy.is_empty() && stall.until.is_none() {
            return stall
                .stop
                .map_or_else(|| self.finish(&snapshot, &assessment), |stop| Ok(Some(stop)));
        }
        self.wait(stall.until);
        Ok(None)
    }

    /// Until an attempt finishes, the time comes, or the run is told to stop.
    fn wait(&mut self, until: Option<Instant>) {
        while unless_interrupted(()).is_ok() && until.is_none_or(|until| Instant::now() < until) {
            if let Ok(finished) = self.channel.1.recv_timeout(TICK) {
                return self.receive(finished);
            }
        }
    }

    fn memory(&mut self, id: &Id) -> &mut Memory {
        self.memories.entry(id.clone()).or_default()
    }

    fn report(&self, report: &Report) {
        self.workspace.add_finding(report);
        self.watcher.see(&Event::Outcome(report));
    }

    fn notice(&mut self, message: String) {
        if self.notice != message {
            self.watcher.see(&Event::Notice { message: &message });
            self.notice = message;
        }
    }
}

impl Stop {
    fn new(ending: Ending, why: impl Into<String>, next: impl Into<String>) -> Self {
        Self { ending, why: why.into(), next: next.into() }
    }
}

impl Observer for Rechecks {
    fn decided(&mut self, verdict: &Verdict) {
        if verdict.recheck && matches!(verdict.ruling, Ruling::Failed(_)) {
            self.0.push(verdict.clone());
        }
    }
}

/// Gates have their own limit on how many run at once: they use the cores, where agents mostly wait.
fn gates(observer: &mut dyn Observer) -> Running<'_> {
    Running { jobs: None, timeout: None, observer }
}

/// The error for a gate that was proven, and can no longer start.
fn tool_is_missing(id: &Id, cause: impl std::fmt::Display) -> Error {
    Error::stuck(
        format!("the gate of {id} once passed, and now cannot start: {cause}"),
        format!(
            "put back what it needs, and `topo run` again; `topo verify {id} --no-record` tries it"
        ),
    )
}
