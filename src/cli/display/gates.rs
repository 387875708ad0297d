//! Shows gates as they run: a progress bar on a terminal, and a line for each result.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::ProgressBar;

use super::live::LIVE;
use crate::cli::output::{self, BAD, DIM, DOUBT, GOOD, Line, prefixed};
use crate::event::{Event, EventSink, GateEvent, GateReport, GateRunReport, GateVerdict};

/// The most passes, and the most other results, to print. The rest are only counted.
pub const MAX_LINES: usize = 40;

/// Gate output is shown for at most this many results that did not pass.
const MAX_TAILS: usize = 5;

/// Where lines go: stdout if they are the command's result, stderr if they are only progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResultStream {
    Stdout,
    Stderr,
}

impl ResultStream {
    pub fn print(self, line: impl Into<Line>) {
        if self == Self::Stdout { output::say(line) } else { output::note(line) }
    }
}

pub struct GateDisplay {
    stream: ResultStream,
    progress: Mutex<GateProgress>,
}

#[derive(Default)]
struct GateProgress {
    bar: Option<ProgressBar>,
    passes: usize,
    others: usize,
}

impl GateDisplay {
    pub fn new(stream: ResultStream) -> Self {
        Self { stream, progress: Mutex::default() }
    }

    /// Removes the bar, and counts the results that were not printed.
    pub fn finish(&self) {
        let GateProgress { bar, passes, others } = std::mem::take(&mut *self.progress());
        bar.inspect(ProgressBar::finish_and_clear);
        for (count, what) in [(passes, "passed"), (others, "did not pass")] {
            if count > MAX_LINES {
                self.stream.print(format!("and {} more {what}", count - MAX_LINES));
            }
        }
    }

    fn progress(&self) -> MutexGuard<'_, GateProgress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn print_result(&self, report: &GateReport, progress: &mut GateProgress) {
        let GateReport { id, result, why, recheck, run } = report;
        let recheck = if *recheck { ", recheck" } else { "" };
        let remarks = |run: &GateRunReport| {
            format!(" ({:.2}s{recheck}){}", run.seconds, prefixed(" ", run.tests.as_ref()))
        };
        let remarks = run.as_ref().map(remarks).unwrap_or_default();
        let why = prefixed(": ", why.as_ref());
        let (style, word, count) = match result {
            GateVerdict::Pass => (GOOD, "pass", &mut progress.passes),
            GateVerdict::Fail => (BAD, "FAIL", &mut progress.others),
            GateVerdict::Skip => (DOUBT, "skip", &mut progress.others),
        };
        *count += 1;
        if *count <= MAX_LINES {
            self.stream.print(Line::new(style, word).plain(format!("  {id}{why}")).dim(remarks));
        }
        let Some(run) = run else { return };
        if *result != GateVerdict::Pass && progress.others <= MAX_TAILS {
            print_tail(run);
        }
        if run.leaked {
            output::warn(format!("the gate of {id} left a process running; its group was killed"));
        }
    }
}

impl EventSink for GateDisplay {
    fn emit(&self, event: &Event) {
        let Event::Gate(event) = event else { return };
        let progress = &mut *self.progress();
        let bar = progress.bar.clone().unwrap_or_else(ProgressBar::hidden);
        match event {
            GateEvent::Planned(gates) => {
                let bar = progress.bar.get_or_insert_with(new_bar);
                bar.set_length(bar.position() + *gates as u64);
            }
            GateEvent::Started(name) => bar.set_message(name.clone()),
            GateEvent::Finished => bar.inc(1),
            GateEvent::Decided(report) => bar.suspend(|| self.print_result(report, progress)),
        }
    }
}

fn new_bar() -> ProgressBar {
    let template = "{spinner:.cyan} {bar:24.cyan/dim} {pos}/{len} {elapsed:.dim} {wide_msg}";
    let bar = LIVE.add(ProgressBar::new(0).with_style(super::bar_style(template)));
    if !LIVE.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}

pub fn print_tail(run: &GateRunReport) {
    output::quote(run.tail.lines());
    if let Some(log) = run.log.as_ref().filter(|_| !run.tail.is_empty()) {
        output::note(Line::new(DIM, format!("    log: {log}")));
    }
}
