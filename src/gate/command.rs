//! Runs one gate command, and defines the caller's options for running gates.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::named_tests::{Capture, TestFindings};
use crate::checkout::{GateCheckouts, GateStart};
use crate::event::GateRunReport;
use crate::model::{Node, Setting, Span, TestRecord, Topology};
use crate::policy::programs;
use crate::proof::Tree;
use crate::system::paths::friendly;
use crate::system::process::{ProcessEnd, ProcessOutput, ProcessSpec};
use crate::system::{GateSlots, Neighbours, Slot, SlotRequest};
use crate::workspace::{Snapshot, last_lines, new_log};

/// Kept low, because most gates are test suites that start their own threads.
const MAX_DEFAULT_JOBS: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct GateSettings<'a> {
    /// `None` if gates run in the user's tree, as they do outside a run.
    pub checkouts: Option<&'a GateCheckouts<'a>>,
    pub jobs: Option<usize>,
    /// Overrides both the nodes' timeouts and the graph's timeout setting.
    pub timeout: Option<Span>,
    /// Whether a gate that may have clashed with another, or may be flaky, gets a second try.
    pub has_second_tries: bool,
}

/// How many gates run at once if nothing says.
pub fn default_jobs(graph: &Snapshot) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let cap = graph.topology.settings.count(Setting::MaxParallel);
    cores.min(MAX_DEFAULT_JOBS).min(cap.map_or(cores, |cap| cap as usize))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GateCommand {
    pub script: String,
    pub limit: Span,
    pub locks: Vec<String>,
    /// Whether no other gate may run meanwhile.
    pub is_alone: bool,
    /// Whether to find out which tests it runs.
    pub reads_tests: bool,
}

/// Each gate with its node's index and id.
pub type Gates<'a> = Vec<(usize, &'a str, GateCommand)>;

#[derive(Clone, Debug)]
pub struct GateRun {
    pub ending: ProcessEnd,
    pub limit: Span,
    pub took: Duration,
    /// The last lines of output, made safe for a terminal and for the graph file.
    pub tail: String,
    pub leaked: bool,
    pub log: Option<PathBuf>,
    pub neighbours: Neighbours,
    pub tests: Box<TestFindings>,
}

impl GateSettings<'_> {
    /// The gate of the node at `at`, if it has one.
    pub fn command(&self, snapshot: &Snapshot, at: usize) -> Option<GateCommand> {
        let gate = GateCommand::of(&snapshot.topology, snapshot.node(at))?;
        Some(GateCommand { limit: self.timeout.unwrap_or(gate.limit), ..gate })
    }

    /// The gates of those `nodes` that have one.
    pub fn commands<'s>(&self, snapshot: &'s Snapshot, nodes: &[usize]) -> Gates<'s> {
        let gate = |at| Some((at, snapshot.node(at).id.as_str(), self.command(snapshot, at)?));
        nodes.iter().copied().filter_map(gate).collect()
    }
}

impl GateCommand {
    /// A gate that only its exit code judges.
    pub fn new(script: &str, limit: Span) -> Self {
        Self {
            script: script.to_owned(),
            limit,
            locks: Vec::new(),
            is_alone: false,
            reads_tests: false,
        }
    }

    pub fn of(topology: &Topology, node: &Node) -> Option<Self> {
        let plain = Self::new(node.command()?, topology.timeout_of(node));
        Some(Self { locks: node.locks(), reads_tests: topology.reads_tests(Some(node)), ..plain })
    }

    /// The whole gate, if there is one.
    pub fn whole(topology: &Topology) -> Option<Self> {
        let plain = Self::new(topology.settings.get(Setting::Verify)?, topology.settings.timeout());
        Some(Self { reads_tests: topology.reads_tests(None), ..plain })
    }

    /// Adds a lock on the tree if the gate builds there. Two builds that write one file leave it
    /// damaged and newer than its sources, so even a second try alone would fail.
    pub(super) fn locked_for(mut self, start: &GateStart) -> Self {
        if programs::builds_in_place(&self.script) {
            self.locks.push(format!("the build in {}", start.on_disk.display()));
        }
        self
    }

    /// `tree` is where it is to run, on disk.
    pub fn slot_request(&self, tree: &Path) -> SlotRequest {
        let Self { script, locks, is_alone, .. } = self.clone();
        SlotRequest { script, locks, is_alone, tree: tree.to_owned() }
    }

    /// Waits for one of `slots`, and runs the gate.
    pub fn run(
        &self,
        start: &GateStart,
        slots: &GateSlots,
        log: Option<PathBuf>,
    ) -> io::Result<GateRun> {
        let (slot, limit) =
            (slots.take(self.slot_request(&start.on_disk), &start.launcher), self.limit);
        let capture =
            (self.reads_tests && slot.is_some()).then(|| Capture::begin(&self.script, start));
        let (mut capture, mut log) = (capture.transpose()?.flatten(), log);
        let mut output = ProcessOutput::not_started();
        while slot.is_some() {
            let file = log.as_deref().and_then(|log| new_log(log).ok());
            log = log.filter(|_| file.is_some());
            output = self.run_once(start, file, capture.as_mut())?;
            if !capture.as_mut().is_some_and(|it| it.must_run_again(&output.tail)) {
                break;
            }
        }
        let ProcessOutput { ending, mut tail, took, leaked, .. } = output;
        if let Some(capture) = &capture {
            tail = capture.without_own_lines(tail);
        }
        // The reports are read before the slot is freed, since the next gate may write over them.
        let had_company = slot.as_ref().is_some_and(Slot::has_shared_its_tree);
        let tests = capture.map(|it| Box::new(it.finish(had_company))).unwrap_or_default();
        let neighbours =
            slot.map(|it| it.finish(ending == ProcessEnd::Exited(0))).unwrap_or_default();
        let tail = last_lines(&tail, &start.folder);
        Ok(GateRun { ending, limit, took, tail, leaked, log, neighbours, tests })
    }

    fn run_once(
        &self,
        start: &GateStart,
        log: Option<File>,
        mut capture: Option<&mut Capture>,
    ) -> io::Result<ProcessOutput> {
        let mut spec = ProcessSpec::script(&self.script, &start.folder, self.limit.duration());
        capture.iter().for_each(|it| it.set_variables(&mut spec.command));
        let mut observe = |output: &[u8]| capture.iter_mut().for_each(|it| it.push(output));
        start.launcher.run(ProcessSpec { log, observer: Some(&mut observe), ..spec })
    }
}

impl GateRun {
    /// Holds the tests that it ran against `earlier`. Until then, only its exit code counts.
    pub fn judge_tests(&mut self, earlier: Option<&TestRecord>, tree: &mut Tree) {
        self.tests.judge(self.ending == ProcessEnd::Exited(0), earlier, tree);
    }

    pub fn report(&self) -> GateRunReport {
        let (tail, log) = (self.tail.clone(), self.log.as_deref().map(friendly));
        GateRunReport {
            seconds: self.took.as_secs_f64(),
            tail,
            log,
            tests: self.tests.summary(),
            leaked: self.leaked,
        }
    }
}
