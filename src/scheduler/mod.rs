//! The run's loop: queue what has finished, recheck what is stale, start what fits, and wait.
//!
//! Workers, gates and merges run on other threads, each of which ends by sending a [`Message`].

mod barriers;
mod branch;
mod budget;
mod busy;
mod conclude;
mod dispatch;
mod last_review;
mod need;
mod pick;
mod plan;
mod queueing;
mod rechecks;
mod repository;
mod rescue;
mod run_lock;
mod seal;
mod start;
mod state;
mod strength;
mod summary;
mod whole;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Builder, Scope};
use std::time::{Duration, Instant};

pub use plan::RunPlan;

use crate::agent::{AgentEnv, Backoff, ExecutorOptions, StageFlags, TurnEnd};
use crate::attempt::{FinishedAttempt, NextTurn};
use crate::checkout::{
    BaseBuilder, CheckoutChoice, CheckoutFlags, CheckoutOptions, CheckoutSource, GateCheckouts,
    SETUP_LIMIT,
};
use crate::event::{Event, EventSink, OutcomeKind, OutcomeReport, RunEnding, RunStart, RunSummary};
use crate::gate::{GateResult, GateSettings};
use crate::landing::{self, JobEnd, LandingEnv, LandingQueue};
use crate::model::{Dollars, Id, Isolation, Node, Setting};
use crate::system::{Launcher, interrupt, memory};
use crate::workspace::{Error, ErrorKind, Journal, NotifyEvent, Result, Workspace};
use budget::CostBudget;
use busy::Phase;
use repository::RepositoryState;
use run_lock::{RunLock, take_run_lock};
use start::StartEnd;
use state::{NodeRunState, RunState};

/// The longest that an interrupt goes unnoticed while waiting.
const TICK: Duration = Duration::from_millis(50);
/// How often the graph is reread while the run waits for an edit or another's lease.
const POLL: Duration = Duration::from_millis(500);
/// How many uncounted turns a node may have in one run.
const MAX_FREE_TURNS: u32 = 3;

/// Why the loop ended, and what the user should do about it.
struct RunStop {
    ending: RunEnding,
    why: String,
    next: String,
}

/// The end of a thread that the run has started.
enum Message {
    Started(Box<StartEnd>),
    Finished(Box<FinishedAttempt>),
    Job(Box<JobEnd>),
    Rechecked(Result<Vec<GateResult>>),
}

impl From<JobEnd> for Message {
    fn from(end: JobEnd) -> Self {
        Self::Job(Box::new(end))
    }
}

struct Scheduler<'run, 'env> {
    workspace: &'env Workspace,
    /// The workspace for other threads. Its launcher is cancelled when the run ends.
    attempts: &'env Workspace,
    options: &'env RunOptions,
    plan: &'env RunPlan,
    run_lock: &'env RunLock,
    owner: &'env dyn Owner,
    env: &'env AgentEnv,
    threads: &'run Scope<'run, 'env>,
    channel: (Sender<Message>, Receiver<Message>),
    queue: LandingQueue<'run, 'env, Message>,
    gate_settings: GateSettings<'env>,

    bases: Option<BaseBuilder>,
    choice: &'env CheckoutChoice,
    /// `None` if attempts work in place.
    gate_checkouts: Option<&'env GateCheckouts<'env>>,
    backoff: Backoff,
    budget: CostBudget,
    state: RunState,
}

fn drive(
    workspace: &Workspace,
    options: &RunOptions,
    plan: &RunPlan,
    run_lock: &RunLock,
    owner: &dyn Owner,
) -> Result<RunSummary> {
    memory::disable_huge_pages();
    let (began, temp_root) = (Instant::now(), run_lock.temp_root.path());
    let snapshot = workspace.load_quietly()?;
    let repository =
        plan.git.as_ref().map(|git| RepositoryState::read(&git.repository)).transpose()?;
    let choice =
        plan.choose_checkouts(&workspace.context.launcher, &snapshot, options, temp_root)?;
    let launcher = workspace.context.launcher.needing_sandbox(choice.is_sandboxed());
    let workspace = &workspace.with_context(workspace.context.with_launcher(launcher));
    // Attempts get their own launcher, so cancelling them does not stop the summary.
    let context = &workspace.context;
    let attempts = &workspace.with_context(context.with_launcher(context.launcher.child(None)));
    let (mounter, most) = (choice.mounter.clone(), plan.most_checkouts(&choice));
    let like = CheckoutOptions { mounter, has_ignored_files: true, most };
    let source = CheckoutSource::new(
        &attempts.context,
        Some(attempts),
        snapshot.workdir()?,
        temp_root,
        like,
    );
    let env = AgentEnv::new(source, &options.executors);
    let setup_limit = options.executors.attempt_timeout.map_or(SETUP_LIMIT, |it| it.duration());
    let gate_checkouts = GateCheckouts::new(&env.source, workspace, &choice, setup_limit);
    // Work in place needs no base, unless there is a last review.
    let needs_base = plan.git.is_some() || plan.last_review.is_some();
    let bases = needs_base.then(|| BaseBuilder::new(env.source.git()?, temp_root)).transpose()?;

    let gate_checkouts = plan.git.is_some().then_some(&gate_checkouts);
    let settings = GateSettings {
        checkouts: gate_checkouts,
        jobs: Some(plan.gate_jobs),
        timeout: None,
        has_second_tries: true,
    };
    let head = repository.as_ref().map(|it| it.head.clone());
    let landing_env = LandingEnv { workspace: attempts, settings, temp_root, head };

    thread::scope(|threads| {
        let channel = mpsc::channel();
        let mut scheduler = Scheduler {
            workspace,
            attempts,
            options,
            plan,
            run_lock,
            owner,
            env: &env,
            threads,
            queue: LandingQueue::new(&landing_env, threads, channel.0.clone()),
            gate_settings: settings,
            channel,
            bases,
            choice: &choice,
            gate_checkouts,
            backoff: Backoff::new(env.patience),
            budget: CostBudget::new(options.executors.max_cost),
            state: RunState { repository, has_news: true, ..RunState::default() },
        };
        context.emit(Event::Start(RunStart {
            max_cost: options.executors.max_cost,
            ..plan.describe(&choice)
        }));
        if plan.git.is_none() && snapshot.topology.settings.get(Setting::Tidy).is_some() {
            context
                .notice("th:tidy is not run for work in place, as it could change your own files");
        }
        let result = match scheduler.begin() {
            Err(error)
                if !matches!(
                    error.kind,
                    ErrorKind::Interrupted | ErrorKind::Stuck | ErrorKind::Stopped
                ) =>
            {
                return Err(error);
            }
            begun => begun.and_then(|()| scheduler.work()),
        };
        let mut stop = result.unwrap_or_else(|error| scheduler.stop_for(error));
        attempts.context.launcher.cancel();
        scheduler.stop_attempts();
        for rescue in &scheduler.state.rescues {
            stop.why += &format!("; {rescue}");
        }
        // The run has ended, so a failure here costs only the notice.
        let _ = scheduler.report_other_changes();

        scheduler.record_end(&stop);
        let stop = scheduler.finish_branch(stop);
        Ok(scheduler.summarise(stop, began.elapsed()))
    })
}

impl<'env> Scheduler<'_, 'env> {
    fn work(&mut self) -> Result<RunStop> {
        let (patience, mut invalid_since) = (self.env.patience, None);
        let (mut retries, mut last_progress) = (0, (0, 0));
        loop {
            let progress = (self.state.attempts, self.state.started);
            if std::mem::replace(&mut last_progress, progress) != progress {
                retries = 0;
            }
            match self.workspace.context.check_interrupt().and_then(|()| self.step()) {
                Ok(Some(stop)) => return Ok(stop),
                Ok(None) => invalid_since = None,
                // The graph may be in the middle of an edit. Nothing is lost, so retry the step.
                Err(error)
                    if matches!(error.kind, ErrorKind::Invalid { .. })
                        && invalid_since.get_or_insert_with(Instant::now).elapsed() < patience =>
                {
                    self.notice(format!("{}; waiting for it to be fixed", error.message));
                    self.workspace.context.launcher.sleep_until(Instant::now() + POLL);
                    self.state.has_news = true;
                }
                Err(error) if self.workspace.context.should_retry(&error, &mut retries) => {
                    self.state.has_news = true;
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn step(&mut self) -> Result<Option<RunStop>> {
        self.state.was_idle = false;
        while let Ok(message) = self.channel.1.try_recv() {
            self.receive(message)?;
        }
        // No job may start while the graph has errors, as it would only fail.
        let open = self.workspace.load_quietly()?.nodes().filter_map(Node::open_question).count();
        self.state.has_news |= open < std::mem::replace(&mut self.state.open_questions, open);
        self.conclude_landings()?;
        self.conclude_finished()?;
        let offered = Vec::from_iter(self.queue.base_for_work().diffs().map(|(ticket, _)| ticket));
        self.state.has_news |= !offered.is_empty() && offered != self.state.offered;
        self.state.offered = offered;

        let is_tree_settled = !self.queue.is_in_tree() && !self.state.is_rechecking;
        if is_tree_settled && std::mem::take(&mut self.state.has_news) {
            self.check_repository()?;
            self.commit_landings();
            if let Some((snapshot, assessment)) = self.assess()? {
                self.state.idle = self.dispatch(&snapshot, &assessment)?;
                if self.state.busy.is_empty()
                    && self.state.idle.until.is_none()
                    && !self.state.has_news
                {
                    (self.state.was_idle, self.state.has_news) = (true, true);
                    return match self.state.idle.stop.take() {
                        None => self.finish(&snapshot, &assessment),
                        stop => Ok(stop),
                    };
                }
            }
        }
        self.advance_queue()?;
        let is_tree_settled = !self.queue.is_in_tree() && !self.state.is_rechecking;
        if !(is_tree_settled && (self.state.has_news || self.queue.has_landings())) {
            let until = self.state.idle.until.filter(|_| is_tree_settled);
            let may_be_answered = (self.state.open_questions > 0).then(|| Instant::now() + POLL);
            self.wait([until, self.queue.deadline(), may_be_answered].into_iter().flatten().min())?;
            self.state.has_news |=
                self.state.idle.until.take_if(|it| *it <= Instant::now()).is_some();
        }
        Ok(None)
    }

    /// Blocks until a thread ends, `until` passes, or the run is stopped.
    fn wait(&mut self, until: Option<Instant>) -> Result<()> {
        let launcher = &self.workspace.context.launcher;
        loop {
            if let Ok(message) = self.channel.1.recv_timeout(TICK) {
                return self.receive(message);
            } else if launcher.is_stopped() || until.is_some_and(|until| Instant::now() >= until) {
                return Ok(());
            }
        }
    }

    /// Runs `work` on a thread, and sends its message to the loop.
    fn spawn(&self, work: impl FnOnce() -> Message + Send + 'env) -> Result<()> {
        let sender = self.channel.0.clone();
        let spawned = Builder::new().spawn_scoped(self.threads, move || drop(sender.send(work())));
        spawned.map(drop).map_err(|error| {
            Error::refused(format!("cannot start an attempt: {error}"), "lower --jobs")
        })
    }

    fn gate_settings(&self) -> GateSettings<'env> {
        self.gate_settings
    }

    fn temp_root(&self) -> &'env Path {
        self.run_lock.temp_root.path()
    }

    fn node_state(&mut self, id: &Id) -> &mut NodeRunState {
        self.state.nodes.entry(id.clone()).or_default()
    }

    fn next_turn(&self, node: &Node) -> Option<&NextTurn> {
        self.state.nodes.get(&node.id)?.next_turn.as_ref().filter(|next| next.is_for(node))
    }

    fn count_free_turn(&mut self, id: &Id) {
        let node_state = self.node_state(id);
        node_state.free_turns += 1;
        if node_state.free_turns > MAX_FREE_TURNS && node_state.left.is_none() {
            self.leave(id, "it keeps coming back without an attempt that counts".into());
        }
    }

    fn leave(&mut self, id: &Id, why: String) {
        self.report(id, OutcomeKind::Left, &why);
        self.node_state(id).left = Some(why);
    }

    fn receive(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Started(end) => self.start_attempts(*end),
            Message::Job(end) => self.queue.receive(*end),
            Message::Rechecked(results) => {
                (self.state.is_rechecking, self.state.has_news) = (false, true);
                self.state.has_rechecked = results.is_ok();
                self.queue.rechecks.extend(results?);
                Ok(())
            }
            Message::Finished(finished) => {
                // The cost is charged now, as the landing may be much later.
                let FinishedAttempt { attempt, reply, .. } = &*finished;
                let unknown = attempt.share.filter(|_| reply.answer == TurnEnd::TimedOut);
                let cost = reply.usage.cost.or(unknown).unwrap_or(Dollars::NONE);
                self.budget.settle(
                    &reply.usage,
                    attempt.share,
                    cost,
                    reply.answer == TurnEnd::OverBudget,
                );
                self.set_phase(&attempt.node().id, Phase::Finished);
                self.state.finished.push((*finished, false));
                Ok(())
            }
        }
    }

    fn report(&self, id: &Id, kind: OutcomeKind, why: &str) {
        self.emit(Event::Outcome(OutcomeReport::new(id, kind, why)));
    }

    fn emit(&self, event: Event) {
        self.workspace.context.emit(event);
    }

    fn notice(&mut self, message: String) {
        if self.state.notice != message {
            self.workspace.context.notice(&message);
            self.state.notice = message;
        }
    }
}

impl RunStop {
    fn new(ending: RunEnding, why: impl Into<String>, next: impl Into<String>) -> Self {
        Self { ending, why: why.into(), next: next.into() }
    }
}

/// The error for a gate that once passed and can no longer start.
fn tool_is_missing(id: &Id, cause: impl std::fmt::Display) -> Error {
    let why = format!("the gate of {id} once passed, and now cannot start: {cause}");
    let fix = format!(
        "put back what it needs, and `topo run` again; `topo verify {id} --no-record` tries it"
    );
    Error::stuck(why, fix)
}

/// The flags of `topo run`. Anything left out comes from the graph.
pub struct RunOptions {
    pub executors: ExecutorOptions,
    pub stage_flags: StageFlags,
    pub jobs: Option<usize>,
    pub gate_jobs: Option<usize>,
    /// The shard: the nodes to work on instead of the whole graph.
    pub nodes: Vec<String>,
    pub emit: Option<PathBuf>,
    pub isolation: Option<Isolation>,
    pub checkouts: CheckoutFlags,
    /// Whether to pass every checkpoint without asking.
    pub yes: bool,
    pub strength: bool,
    /// Whether a job on a branch commits its workspace there.
    pub commits_graph: bool,
}

/// The person who is asked at a checkpoint.
pub trait Owner {
    /// Whether the run may continue. False if there is nobody to ask, or `launcher` is stopped.
    fn confirm(&self, question: &str, launcher: &Launcher) -> bool;
}

/// Runs the graph. An error means that the run did not begin; any run that did emits a summary.
pub fn run(workspace: &Workspace, options: &RunOptions, owner: &dyn Owner) -> Result<RunEnding> {
    interrupt::listen();
    let run_lock = take_run_lock(workspace, &workspace.load_quietly()?)?;
    let temp_root = run_lock.temp_root.path();
    let mut context = workspace.context.clone();
    context.retrying(|| landing::follow_branch(workspace, temp_root))?;
    if let Some(git) = workspace.load_quietly()?.git() {
        context.launcher = git.repository.keeping_objects_in(temp_root.join("objects"))?;
    }
    let workspace = &workspace.with_context(context);
    let timed = options.executors.with_max_time(&workspace.context);
    let snapshot = workspace.load_quietly()?;
    let marked = timed.launcher.in_temp_root(temp_root);
    let plan = RunPlan::new(workspace, &snapshot, options)?;
    let journal = Arc::new(Journal::new(workspace));
    let context = timed.with_launcher(marked).with_gate_limit(plan.gate_jobs);
    let running = workspace.with_context(context.with_sink(journal.clone()));
    plan.check_can_start()?;
    let summary = drive(&running, options, &plan, &run_lock, owner).inspect_err(|error| {
        journal.emit(&Event::End(RunSummary::new(RunEnding::Failed, &error.message, &error.fix)));
    })?;
    let occasion =
        if summary.ending.is_finished() { NotifyEvent::Finish } else { NotifyEvent::Stop };
    workspace.notify(&workspace.load_quietly().unwrap_or(snapshot), occasion, &summary.headline());
    let (ending, end) = (summary.ending, Event::End(summary));
    // A journal with no end and no lock is that of a run that was killed.
    journal.emit(&end);
    drop(run_lock);
    workspace.context.emit(end);
    Ok(ending)
}
