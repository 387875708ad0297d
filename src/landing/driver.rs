//! Runs the jobs that the queue asks for, and turns its verdicts into landings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{Builder, Scope};
use std::time::{Duration, Instant};

use super::jobs::{Answer, JobOutput, JobRun, LandingEnv};
use super::layer::{Layer, Prefix};
use super::prepare::MergeInput;
use super::rejection::Rejection;
use super::submission::Submission;
use crate::gate::GateResult;
use crate::model::Id;
use crate::queue::{Action, Activity, Job, JobId, Outlook, Queue, Ticket, Verdict};
use crate::system::Launcher;
use crate::system::git::{Diff, Drivers};
use crate::workspace::{Error, Result};

/// A batch waits for more diffs about as long as its rechecks would take one by one, within these.
const MIN_WAIT: Duration = Duration::from_secs(5);
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The wait if work is held up meanwhile.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// A batch that need not wait at all still does so for a gate's time divided by this.
const EARLY_DIVISOR: u32 = 4;

/// `M` is the type of message that the caller's loop waits for.
pub struct LandingQueue<'run, 'env, M> {
    env: &'env LandingEnv<'env>,
    threads: &'run Scope<'run, 'env>,
    sender: Sender<M>,
    queue: Queue<Rejection, GateResult>,
    diffs: BTreeMap<Ticket, QueuedDiff>,
    running: HashMap<JobId, (Job, Launcher)>,
    /// The jobs that must wait for the user's tree, or that met an error and are to be tried again.
    held: Vec<(JobId, Job)>,
    started: usize,
    /// When the open batch began to wait for more diffs.
    waiting_since: Option<Instant>,
    /// The end of the first part of that wait, until it is reached. See [`Outlook::is_early`].
    early_until: Option<Instant>,
    landings: Vec<Landing>,
    /// The results of the rechecks that jobs have run without any diff.
    pub rechecks: Vec<GateResult>,
}

struct QueuedDiff {
    submission: Arc<Submission>,
    /// The queued diffs that its work began from.
    built_on: Vec<Ticket>,
    layer: Option<Arc<Layer>>,
    landed: Diff,
}

pub struct JobEnd {
    id: JobId,
    answer: Result<Answer>,
    output: JobOutput,
}

/// The end of one diff's time in the queue. Recording a rejection is left to the caller.
pub struct Landing {
    pub ticket: Ticket,
    pub submission: Arc<Submission>,
    /// The edits that were made to the user's tree, or why there were none.
    pub result: Result<Diff, Rejection>,
}

impl<'run, 'env, M: From<JobEnd> + Send + 'env> LandingQueue<'run, 'env, M> {
    /// Each job sends its end to `sender`, to be given to [`Self::receive`].
    pub fn new(env: &'env LandingEnv, threads: &'run Scope<'run, 'env>, sender: Sender<M>) -> Self {
        Self {
            env,
            threads,
            sender,
            queue: Queue::new(env.settings.jobs.unwrap_or(1)),
            diffs: BTreeMap::new(),
            running: HashMap::new(),
            held: Vec::new(),
            started: 0,
            waiting_since: None,
            early_until: None,
            landings: Vec::new(),
            rechecks: Vec::new(),
        }
    }

    /// `built_on` are the queued diffs that the work began from, and `needs` those of its dependencies.
    pub fn push(
        &mut self,
        submission: Submission,
        built_on: Vec<Ticket>,
        needs: Vec<(Ticket, Id)>,
    ) -> Ticket {
        let (ticket, submission) =
            (self.queue.push(submission.node.clone(), needs), Arc::new(submission));
        self.diffs
            .insert(ticket, QueuedDiff { submission, built_on, layer: None, landed: Diff::new() });
        ticket
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.landings.is_empty()
    }

    /// Whether [`Self::take_landings`] has any to return.
    pub fn has_landings(&self) -> bool {
        !self.landings.is_empty()
    }

    /// Whether any job has yet to send its end.
    pub fn has_running_jobs(&self) -> bool {
        !self.running.is_empty()
    }

    /// Whether the user's tree may hold diffs that have not passed.
    pub fn is_in_tree(&self) -> bool {
        self.running.values().any(|(job, _)| job.writes_tree())
    }

    /// See [`Queue::backlog`].
    pub fn backlog(&self) -> usize {
        self.queue.backlog()
    }

    /// See [`Queue::has_dropped`].
    pub fn has_dropped(&self, ticket: Ticket) -> bool {
        self.queue.has_dropped(ticket)
    }

    /// See [`Queue::base_for_work`].
    pub fn base_for_work(&self) -> Prefix {
        self.prefix(&self.queue.base_for_work())
    }

    pub fn activities(&self) -> impl Iterator<Item = (Ticket, Activity)> {
        self.queue.activities()
    }

    /// When [`Self::advance`] is next due, if no job ends before.
    pub fn deadline(&self) -> Option<Instant> {
        self.early_until.or_else(|| self.overdue_at())
    }

    /// When the open batch stops waiting for more diffs.
    fn overdue_at(&self) -> Option<Instant> {
        let (since, batch) = self.waiting_since.zip(self.queue.open_batch())?;
        let layers = self.diffs.values().filter_map(|diff| diff.layer.as_ref());
        let seconds = layers.map(|layer| layer.found().gate_seconds).fold(0.0, f64::max);
        let wait =
            (seconds * batch.rechecks as f64).clamp(MIN_WAIT.as_secs_f64(), MAX_WAIT.as_secs_f64());
        Some(since + if batch.blocks_work { SHORT_WAIT } else { Duration::from_secs_f64(wait) })
    }

    /// Starts the jobs that are due. One that writes the user's tree waits unless `is_tree_free`.
    pub fn advance(&mut self, expects_more: bool, is_tree_free: bool) -> Result<()> {
        let now = Instant::now();
        let gate_time = self.env.workspace.context.gate_slots.last_time();
        let early_until =
            self.waiting_since.unwrap_or(now) + (gate_time / EARLY_DIVISOR).min(SHORT_WAIT);
        let (is_early, is_overdue) =
            (now < early_until, self.overdue_at().is_some_and(|it| now >= it));
        let actions = self.queue.advance(Outlook { expects_more, is_early, is_overdue });
        self.perform(actions);
        self.waiting_since = self.queue.open_batch().map(|_| self.waiting_since.unwrap_or(now));
        self.early_until = self.waiting_since.filter(|_| is_early).map(|_| early_until);
        let due =
            Vec::from_iter(self.held.extract_if(.., |(_, job)| is_tree_free || !job.writes_tree()));
        due.into_iter().try_for_each(|(id, job)| self.start(id, job))
    }

    /// Takes the end of a job. After an error the job is tried again by the next [`Self::advance`].
    pub fn receive(&mut self, JobEnd { id, answer, output }: JobEnd) -> Result<()> {
        self.rechecks.extend(output.rechecks);
        let Some((job, _)) = self.running.remove(&id) else { return Ok(()) };
        let answer = match answer {
            Ok(answer) => answer,
            Err(_) if self.queue.is_cancelled(id) => Answer::Green,
            Err(error) => {
                self.held.push((id, job));
                return Err(error);
            }
        };
        if self.queue.answer(id, answer)
            && let Some(layer) = output.layer
        {
            self.diffs.entry(layer.ticket).and_modify(|diff| diff.layer = Some(Arc::new(layer)));
        }
        for (ticket, landed) in output.landed {
            self.diffs.entry(ticket).and_modify(|diff| diff.landed = landed);
        }
        Ok(())
    }

    /// Returns the diffs that have left the queue since the last call, oldest first.
    pub fn take_landings(&mut self) -> Vec<Landing> {
        let actions = self.queue.take_actions();
        self.perform(actions);
        std::mem::take(&mut self.landings)
    }

    /// Gives up on the diffs that are still queued, once no job is running.
    pub fn abandon(&mut self) -> Vec<Arc<Submission>> {
        std::mem::take(&mut self.diffs).into_values().map(|diff| diff.submission).collect()
    }

    fn perform(&mut self, actions: Vec<Action<Rejection, GateResult>>) {
        for action in actions {
            match action {
                Action::Start(id, job) => self.held.push((id, job)),
                Action::Cancel(id) => match self.running.get(&id) {
                    Some((_, launcher)) => launcher.cancel(),
                    None => {
                        self.held.retain(|(held, _)| *held != id);
                        self.queue.answer(id, Answer::Green);
                    }
                },
                Action::Finish(ticket, verdict) => {
                    let diff = self.diffs.remove(&ticket);
                    self.landings.extend(diff.map(|diff| self.landing(ticket, diff, verdict)));
                }
            }
        }
    }

    fn landing(
        &self,
        ticket: Ticket,
        diff: QueuedDiff,
        verdict: Verdict<Rejection, GateResult>,
    ) -> Landing {
        let QueuedDiff { submission, layer, landed, .. } = diff;
        let is_empty =
            layer.as_ref().is_some_and(|layer| layer.edits.is_empty()) && !submission.is_in_place();
        let result = match verdict {
            Verdict::Published => Ok(landed),
            Verdict::Rejected(why) => Err(why),
            Verdict::GateFailed(gates) => Err(match submission.excuse.get().cloned().flatten() {
                Some(why) => Rejection::CannotCarry(why),
                None => Rejection::gate_failed(&gates, is_empty),
            }),
            Verdict::Broke(gates) => Err(Rejection::broke(&gates, is_empty)),
            Verdict::LostDependency(node) => Err(Rejection::LostDependency(node)),
        };
        if let Some(layer) = layer.filter(|_| result.is_ok()) {
            layer.notices().for_each(|notice| self.env.workspace.context.notice(notice));
        }
        Landing { ticket, submission, result }
    }

    fn prefix(&self, tickets: &[Ticket]) -> Prefix {
        Prefix(tickets.iter().filter_map(|ticket| self.diffs.get(ticket)?.layer.clone()).collect())
    }

    fn merge_input(&self, job: &Job) -> Option<MergeInput> {
        let Job::Merge { diff: ticket, onto } = job else { return None };
        let QueuedDiff { submission, built_on, .. } = self.diffs.get(ticket)?;
        // A driver such as union keeps both sides, which would bring a removed diff's lines back.
        let is_there = |it: &Ticket| {
            onto.contains(it) || !(self.has_dropped(*it) || self.diffs.contains_key(it))
        };
        let drivers =
            if built_on.iter().all(is_there) { Drivers::OnConflict } else { Drivers::Never };
        Some(MergeInput { ticket: *ticket, submission: Arc::clone(submission), drivers })
    }

    fn start(&mut self, id: JobId, job: Job) -> Result<()> {
        self.started += 1;
        let (env, context) = (self.env, &self.env.workspace.context);
        let launcher = context.launcher.child(None);
        let mut run = JobRun {
            env,
            workspace: env.workspace.with_context(context.with_launcher(launcher.clone())),
            scratch: env.temp_root.join(format!("job-{}", self.started)),
            output: JobOutput::default(),
        };
        let (prefix, merging) = (self.prefix(job.prefix()), self.merge_input(&job));
        let (own, sender) = (job.clone(), self.sender.clone());
        let work = move || {
            let answer = run.perform(&own, &prefix, merging.as_ref());
            // The workers' checkouts must be free by the time that the next attempts start.
            drop((prefix, merging));
            drop(sender.send(JobEnd { id, answer, output: run.output }.into()));
        };
        Builder::new().spawn_scoped(self.threads, work).map_err(|error| {
            Error::refused(format!("cannot start a landing: {error}"), "lower --gate-jobs")
        })?;
        self.running.insert(id, (job, launcher));
        Ok(())
    }
}
