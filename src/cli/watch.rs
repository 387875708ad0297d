//! A run as it goes: a live view on a terminal, plain lines elsewhere, or a stream of JSON.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use super::output::{self, ACTIVE, BAD, BOLD, DIM, DOUBT, GOOD, Line, PLAIN, say};
use crate::event::{Event, OutcomeReport, RunEnding, RunSummary, Stage, Watcher};
use crate::model::text::{self, SHORT_LIST};
use crate::model::{Id, Isolation};
use crate::system::interrupt;
use crate::workspace::now;

const TICK: Duration = Duration::from_millis(100);
const TOTALS: &str = "{bar:24.green/dim} {pos}/{len} done  {elapsed:.dim}  {wide_msg}";
const ATTEMPT: &str = "{spinner:.cyan} {prefix:.bold} {elapsed:>4.dim}  {wide_msg}";
/// The end of a failed gate's output that is shown. FINDINGS.md has more.
const TAIL_LINES: usize = 4;

pub struct RunDisplay {
    as_json: bool,
    /// Draws nothing unless stderr is a terminal.
    live: MultiProgress,
    totals: ProgressBar,
    attempts: Mutex<HashMap<Id, ProgressBar>>,
}

fn bar(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::hidden().with_style(style.progress_chars("━╸─"))
}

pub fn manner(jobs: usize, isolation: Isolation) -> String {
    format!(
        "{jobs} at a time, {}",
        if isolation == Isolation::None { "in place" } else { "in worktrees" }
    )
}

impl RunDisplay {
    pub fn new(as_json: bool) -> Self {
        let live = MultiProgress::new();
        if as_json {
            live.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        }
        Self { as_json, totals: live.add(bar(TOTALS)), live, attempts: Mutex::default() }
    }

    fn animate(&self, bar: &ProgressBar) {
        if !self.live.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
    }

    fn show(&self, event: &Event) {
        // Holding this also keeps the lines of two threads apart.
        let mut attempts = self.attempts.lock().unwrap_or_else(PoisonError::into_inner);
        match *event {
            Event::Start { jobs, isolation } => {
                output::note(format!("running {}", manner(jobs, isolation)))
            }
            Event::Stage { stage, node: None, executor, .. } => {
                self.totals.set_message(<&str>::from(stage));
                if let Some(executor) = executor.filter(|_| self.live.is_hidden()) {
                    output::note(format!("asking {executor} for a {}", <&str>::from(stage)));
                }
            }
            Event::Stage { stage, node: Some(node), attempt, executor } => {
                let who = attempt
                    .zip(executor)
                    .map(|(attempt, executor)| format!("attempt {attempt}, {executor}"));
                let who = who.unwrap_or_default();
                if self.live.is_hidden() && stage == Stage::Do {
                    say(Line::new(ACTIVE, format!("{:<13} ", "started"))
                        .and(PLAIN, node)
                        .and(DIM, format!(" ({who})")));
                }
                let line = attempts.entry(node.clone()).or_insert_with(|| {
                    let line = self.live.insert_before(
                        &self.totals,
                        bar(ATTEMPT).with_prefix(format!("{node:<20}")),
                    );
                    self.animate(&line);
                    line
                });
                line.set_message(format!("{:<7} {who}", <&str>::from(stage)));
            }
            Event::Outcome(report) => {
                if let Some(line) = attempts.remove(&report.node) {
                    line.finish_and_clear();
                    self.live.remove(&line);
                }
                self.live.suspend(|| print_report(report));
            }
            Event::Progress { done, total, usage } => {
                self.totals.update(|totals| {
                    totals.set_len(total as u64);
                    totals.set_pos(done as u64);
                });
                self.totals.set_message(usage.to_string());
                self.animate(&self.totals);
            }
            Event::Notice { message } => self.live.suspend(|| output::warn(message)),
        }
    }
}

impl Watcher for RunDisplay {
    fn see(&self, event: &Event) {
        if self.as_json { stream(event) } else { self.show(event) }
    }

    fn may_go_on(&self, question: &str) -> bool {
        has_a_person() && self.live.suspend(|| agrees(question))
    }
}

impl Drop for RunDisplay {
    fn drop(&mut self) {
        let attempts = self.attempts.get_mut().unwrap_or_else(PoisonError::into_inner);
        attempts.values().chain([&self.totals]).for_each(ProgressBar::finish_and_clear);
    }
}

/// For a command that only asks an executor something, and prints its own result.
pub struct StageDisplay;

impl Watcher for StageDisplay {
    fn see(&self, event: &Event) {
        match *event {
            Event::Stage { stage, executor: Some(executor), .. } => {
                output::note(format!("asking {executor} for a {}", <&str>::from(stage)))
            }
            Event::Notice { message } => output::warn(message),
            _ => {}
        }
    }

    fn may_go_on(&self, question: &str) -> bool {
        has_a_person() && agrees(question)
    }
}

fn has_a_person() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks at the terminal. The answer is read by another thread, so that Ctrl-C is not kept waiting.
fn agrees(question: &str) -> bool {
    output::note(Line::new(BOLD, format!("{question}. Go on? [y/N]")));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(io::stdin().lines().next()));
    while interrupt::received().is_none() {
        if let Ok(line) = receiver.recv_timeout(TICK) {
            return matches!(line, Some(Ok(line)) if matches!(line.trim().to_lowercase().as_str(), "y" | "yes"));
        }
    }
    false
}

fn stream(event: &impl Serialize) {
    let mut event = json!(event);
    event["at"] = now().into();
    output::json(&event);
}

pub fn print_report(report: &OutcomeReport) {
    let style = match (report.outcome, report.counted) {
        ("landed" | "green" | "scored", _) => GOOD,
        (_, true) => BAD,
        (_, false) => DOUBT,
    };
    let remarks = Some(report.remarks())
        .filter(|remarks| !remarks.is_empty())
        .map(|remarks| format!(" ({remarks})"));
    let line = Line::new(style, format!("{:<13} ", report.outcome))
        .and(PLAIN, format!("{}: {}", report.node, report.why));
    say(line.and(DIM, remarks.unwrap_or_default()));
    let tail: Vec<_> = report.tail.lines().collect();
    for line in &tail[tail.len().saturating_sub(TAIL_LINES)..] {
        output::note(Line::new(DIM, "    | ").and(PLAIN, line));
    }
}

pub fn style_of(ending: RunEnding) -> anstyle::Style {
    match ending {
        RunEnding::Sealed | RunEnding::Done => GOOD,
        RunEnding::Stuck | RunEnding::Failed => BAD,
        RunEnding::Stopped | RunEnding::Interrupted => DOUBT,
    }
}

pub fn summarise(summary: &RunSummary, as_json: bool) {
    if as_json {
        #[derive(Serialize)]
        #[serde(tag = "event", rename = "end")]
        struct End<'a> {
            #[serde(flatten)]
            summary: &'a RunSummary,
        }
        return stream(&End { summary });
    }
    let (style, word) = (style_of(summary.ending), <&str>::from(summary.ending));
    let row = |name: &str| Line::new(DIM, format!("  {name:<10}"));
    say("");
    say(Line::new(style, word).and(PLAIN, format!(": {}", summary.why)));
    let proven = match summary.proven.len() {
        0 => "none in this run".into(),
        count => format!("{count} in this run: {}", text::some(&summary.proven)),
    };
    say(row("done").and(PLAIN, format!("{} of {}, {proven}", summary.done, summary.total)));
    for stuck in summary.stuck.iter().take(SHORT_LIST) {
        let name =
            if stuck.state == crate::model::State::Ready { "left" } else { stuck.state.as_str() };
        say(row(name)
            .and(PLAIN, format!("{}: {}", stuck.id, stuck.why))
            .and(DIM, format!("  ({})", stuck.next)));
    }
    if summary.stuck.len() > SHORT_LIST {
        say(row("").and(PLAIN, format!("and {} more", summary.stuck.len() - SHORT_LIST)));
    }
    if !summary.killed.is_empty() {
        say(row("killed").and(PLAIN, text::some(&summary.killed)));
    }
    if let Some(patches) = summary.emitted {
        say(row("emitted").and(PLAIN, text::plural(patches, "diff")));
    }
    say(row("cost")
        .and(PLAIN, format!("{}, {}", text::plural(summary.attempts, "attempt"), summary.usage)));
    output::hint(&summary.next);
}
