//! What the commands that run gates share: their flags, the progress bar, and a line per verdict.

use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::output::{self, BAD, DIM, DOUBT, GOOD, Line, PLAIN};
use crate::gate::{FailureReason, GateResult, GateRun, GateSettings, GateStatus, Observer};
use crate::model::Span;
use crate::system::paths::friendly;
use crate::workspace::Result;

#[derive(Args)]
pub struct GateArgs {
    /// How many gates run at once [default: the cores, at most 4 and th:max-parallel]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// How long each gate may run [default: data-timeout, else th:timeout, else 10m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
}

/// Whether verdicts are the command's result, or something that it did on the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResultStream {
    AreData,
    AreCommentary,
}

impl ResultStream {
    pub fn data_unless(as_json: bool) -> Self {
        if as_json { Self::AreCommentary } else { Self::AreData }
    }
}

impl GateArgs {
    /// Calls `operation` with a progress bar, which is drawn only on a terminal.
    pub fn run<T>(
        &self,
        verdicts: ResultStream,
        operation: impl FnOnce(&mut GateSettings) -> Result<T>,
    ) -> Result<T> {
        let mut progress = GateDisplay { bar: None, verdicts, passes: 0, others: 0 };
        let result = operation(&mut GateSettings {
            jobs: self.jobs.map(|jobs| jobs as usize),
            timeout: self.timeout,
            observer: &mut progress,
        });
        progress.bar.take().inspect(ProgressBar::finish_and_clear);
        for (count, what) in [(progress.passes, "passed"), (progress.others, "did not pass")] {
            if count > MOST_LINES {
                progress.print(format!("and {} more {what}", count - MOST_LINES).into());
            }
        }
        result
    }
}

/// Past so many of a kind, verdicts are only counted.
pub const MOST_LINES: usize = 40;
/// Past so many, failures are shown without their output.
const MOST_TAILS: usize = 5;

struct GateDisplay {
    bar: Option<ProgressBar>,
    verdicts: ResultStream,
    passes: usize,
    others: usize,
}

impl GateDisplay {
    fn print(&self, line: Line) {
        if self.verdicts == ResultStream::AreData { output::say(line) } else { output::note(line) }
    }

    fn show(&mut self, verdict: &GateResult) {
        let GateResult { id, status, run, .. } = verdict;
        let mut remarks: Vec<_> =
            run.iter().map(|run| format!("{:.2}s", run.took.as_secs_f64())).collect();
        remarks.extend((verdict.recheck && run.is_some()).then(|| "recheck".into()));
        let remarks =
            if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(", ")) };
        let (style, word) = match status {
            GateStatus::Passed | GateStatus::Kept => (GOOD, "pass"),
            GateStatus::Failed(_) => (BAD, "FAIL"),
            GateStatus::Blocked(_) | GateStatus::Unsettled | GateStatus::Withdrawn => {
                (DOUBT, "skip")
            }
        };
        let why = status.explain().map(|why| format!(": {why}")).unwrap_or_default();

        let count = if verdict.is_good() { &mut self.passes } else { &mut self.others };
        *count += 1;
        if *count <= MOST_LINES {
            self.print(Line::new(style, word).and(PLAIN, format!("  {id}{why}")).and(DIM, remarks));
        }
        if let Some(run) = run.as_ref().filter(|_| !verdict.is_good() && self.others <= MOST_TAILS)
        {
            show_tail(run);
        }
        if run.as_ref().is_some_and(|run| run.leaked) {
            output::warn(format!("the gate of {id} left a process running; its group was killed"));
        }
    }
}

impl Observer for GateDisplay {
    fn planned(&mut self, gates: usize) {
        let new_bar = || {
            let style = ProgressStyle::with_template(
                "{spinner:.cyan} {bar:24.cyan/dim} {pos}/{len} {elapsed:.dim} {wide_msg}",
            );
            let bar = ProgressBar::new(0).with_style(
                style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─"),
            );
            if !bar.is_hidden() {
                bar.enable_steady_tick(Duration::from_millis(100));
            }
            bar
        };
        let bar = self.bar.get_or_insert_with(new_bar);
        bar.set_length(bar.position() + gates as u64);
    }

    fn started(&mut self, name: &str) {
        self.bar.iter().for_each(|bar| bar.set_message(name.to_owned()));
    }

    fn finished(&mut self) {
        self.bar.iter().for_each(|bar| bar.inc(1));
    }

    fn decided(&mut self, verdict: &GateResult) {
        match self.bar.clone() {
            Some(bar) => bar.suspend(|| self.show(verdict)),
            None => self.show(verdict),
        }
    }
}

pub fn show_tail(run: &GateRun) {
    for line in run.tail.lines() {
        output::note(Line::new(DIM, "    | ").and(PLAIN, line));
    }
    if let Some(log) = run.log.as_ref().filter(|_| !run.tail.is_empty()) {
        output::note(Line::new(DIM, format!("    log: {}", friendly(log))));
    }
}

/// Says what to do about the first verdict that is not a pass, and whether there was one.
pub fn advise(verdicts: &[GateResult]) -> bool {
    let Some(GateResult { id, status, .. }) = verdicts.iter().find(|verdict| !verdict.is_good())
    else {
        return false;
    };
    output::hint(match status {
        GateStatus::Failed(FailureReason::Protected(_)) => format!(
            "restore them, have .gitignore skip any that the gate makes, \
            or, as the owner, accept them with `topo set {id} --repin`"
        ),
        GateStatus::Failed(FailureReason::Timeout(_)) => {
            format!("find what hangs, or allow longer with `topo set {id} --timeout TIME`")
        }
        GateStatus::Failed(FailureReason::Unstable(_)) | GateStatus::Unsettled => {
            "make the gates write the same bytes each time, \
            or leave those files out of the node's paths"
                .into()
        }
        GateStatus::Blocked(_) => format!("`topo show {id}` says what it is waiting for"),
        GateStatus::Withdrawn => "`topo status` shows the graph as it is now".into(),
        _ => format!("fix the work, then `topo verify {id}`"),
    });
    true
}

pub fn run_json(run: &GateRun) -> Value {
    json!({ "seconds": run.took.as_secs_f64(), "tail": run.tail, "log": run.log.as_deref().map(friendly) })
}

pub fn verdicts_json(verdicts: &[GateResult]) -> Vec<Value> {
    let one = |verdict: &GateResult| {
        let result = match verdict.status {
            GateStatus::Passed | GateStatus::Kept => "pass",
            GateStatus::Failed(_) => "fail",
            GateStatus::Blocked(_) | GateStatus::Unsettled | GateStatus::Withdrawn => "skip",
        };
        json!({
            "id": verdict.id,
            "result": result,
            "why": verdict.status.explain(),
            "recheck": verdict.recheck,
            "run": verdict.run.as_ref().map(run_json),
        })
    };
    verdicts.iter().map(one).collect()
}
