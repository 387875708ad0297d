//! Shows a run: a live view on a terminal, and plain lines anywhere else.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, mem};

use indicatif::{ProgressBar, ProgressState};
use jiff::Timestamp;

use super::live::LIVE;
use super::prompt;
use crate::cli::output::{self, ACTIVE, BAD, DOUBT, GOOD, Line, affix, label, say};
use crate::event::{
    Event, EventSink, OutcomeKind, OutcomeReport, RunEnding, RunStart, RunSummary, Stage,
    TurnReport, WholeStatus,
};
use crate::model::text::{self, SHORT_LIST};
use crate::model::{Id, Isolation, Outcome, State, Usage};
use crate::scheduler::Owner;
use crate::system::Launcher;

const TICK: Duration = Duration::from_millis(100);
const TOTALS: &str = "{bar:24.green/dim} {pos}/{len} done  {elapsed:.dim}  {wide_msg}";
const ATTEMPT: &str = "{spinner:.cyan} {prefix:.bold} {elapsed:>4.dim}  {wide_msg}";
/// How many final lines of a failed gate's output to show. FINDINGS.md has more.
const TAIL_LINES: usize = 4;
/// How many lines of a reason for giving up to show. `topo show` has all of them.
const REASON_LINES: usize = 20;

pub struct RunDisplay {
    totals: ProgressBar,
    attempts: Mutex<HashMap<Id, AttemptLine>>,
    /// The flags that a plain `topo run`, as the summary suggests, would go on without.
    flags_to_repeat: Vec<&'static str>,
}

struct AttemptLine {
    bar: ProgressBar,
    /// Whether the worker's start has been printed.
    has_started: bool,
}

fn bar(template: &str) -> ProgressBar {
    ProgressBar::hidden().with_style(super::bar_style(template))
}

pub fn describe_parallelism(RunStart { jobs, isolation, branch, .. }: &RunStart) -> String {
    let place = if *isolation == Isolation::None { "in place" } else { "in worktrees" };
    format!("{jobs} at a time, {place}{}", output::prefixed(", on the branch ", branch.as_ref()))
}

impl RunDisplay {
    pub fn new(flags_to_repeat: Vec<&'static str>) -> Self {
        Self { totals: LIVE.add(bar(TOTALS)), attempts: Mutex::default(), flags_to_repeat }
    }

    fn animate(&self, bar: &ProgressBar) {
        if !LIVE.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
    }
}

impl EventSink for RunDisplay {
    fn emit(&self, event: &Event) {
        // Holding this lock also stops two threads from interleaving their lines.
        let mut attempts = self.attempts.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Start(start) => {
                output::note(format!("running {}", describe_parallelism(start)));
                start.why.iter().for_each(|why| output::note(format!("checkouts: {why}")));
            }
            Event::Stage { stage, node: None, executor, .. } => {
                self.totals.set_style(super::bar_style(TOTALS));
                self.totals.set_message(<&str>::from(*stage));
                if let Some(executor) = executor.as_ref().filter(|_| LIVE.is_hidden()) {
                    output::note(format!("asking {executor} for a {}", <&str>::from(*stage)));
                }
            }
            Event::Stage { stage, node: Some(node), attempt, executor } => {
                let who = attempt.zip(executor.as_ref());
                let who =
                    who.map(|(nth, name)| format!("attempt {nth}, {name}")).unwrap_or_default();
                let line = attempts.entry(node.clone()).or_insert_with(|| {
                    let bar = bar(ATTEMPT).with_prefix(format!("{node:<20}"));
                    let bar = LIVE.insert_before(&self.totals, bar);
                    self.animate(&bar);
                    AttemptLine { bar, has_started: false }
                });
                if LIVE.is_hidden()
                    && *stage == Stage::Do
                    && !mem::replace(&mut line.has_started, true)
                {
                    let started = Line::new(ACTIVE, format!("{:<13} ", "started"));
                    say(started.plain(node).dim(format!(" ({who})")));
                }
                line.bar.set_style(super::bar_style(ATTEMPT));
                line.bar.set_message(format!("{:<7} {who}", <&str>::from(*stage)));
            }
            Event::Turn(TurnReport { node, turn, why, tail, .. }) => LIVE.suspend(|| {
                let line = Line::new(DOUBT, format!("{:<13} ", "handed-back"));
                say(line.plain(format!("{node}: {why}")).dim(format!(" (turn {turn})")));
                print_end_of(tail);
            }),
            Event::Wait { node, executor, until } => {
                let line = Line::new(DOUBT, format!("{:<13} ", "waiting"));
                let who = node.as_ref().map(|node| format!("{node}: ")).unwrap_or_default();
                LIVE.suspend(|| say(line.plain(who + &describe_wait(executor, *until))));
                match node.as_ref().and_then(|node| attempts.get(node)) {
                    Some(line) => count_down(&line.bar, ATTEMPT, *until),
                    None => count_down(&self.totals, TOTALS, *until),
                }
            }
            Event::Outcome(report) => {
                if let Some(AttemptLine { bar, .. }) = attempts.remove(&report.node) {
                    bar.finish_and_clear();
                    LIVE.remove(&bar);
                }
                LIVE.suspend(|| print_outcome(report));
            }
            Event::Progress { done, total, usage } => {
                self.totals.update(|totals| {
                    totals.set_len(*total as u64);
                    totals.set_pos(*done as u64);
                });
                self.totals.set_message(usage.to_string());
                self.animate(&self.totals);
            }
            Event::Notice { message } => LIVE.suspend(|| output::warn(message)),
            Event::End(summary) => {
                attempts
                    .values()
                    .map(|line| &line.bar)
                    .chain([&self.totals])
                    .for_each(ProgressBar::finish_and_clear);
                print_summary(summary, &self.flags_to_repeat);
            }
            Event::Warning(_) | Event::Gate(_) | Event::Round(_) => {}
        }
    }
}

impl Owner for RunDisplay {
    fn confirm(&self, question: &str, launcher: &Launcher) -> bool {
        LIVE.suspend(|| prompt::confirm(question, launcher))
    }
}

/// Clears the live view of a run that was refused, and so has no `End` event.
impl Drop for RunDisplay {
    fn drop(&mut self) {
        self.totals.finish_and_clear();
    }
}

pub fn print_outcome(report: &OutcomeReport) {
    let style = match report.outcome {
        OutcomeKind::Counted(Outcome::Landed) | OutcomeKind::Green | OutcomeKind::Scored => GOOD,
        OutcomeKind::Counted(_) => BAD,
        _ => DOUBT,
    };
    let line = Line::new(style, format!("{:<13} ", report.outcome));
    let remarks = affix(" (", &report.remarks(), ")");
    say(line.plain(format!("{}: {}", report.node, report.why)).dim(remarks));
    print_end_of(&report.tail);
}

pub fn print_end_of(output: &str) {
    output::quote(output.lines().skip(output.lines().count().saturating_sub(TAIL_LINES)));
}

pub fn describe_wait(executor: &str, until: Timestamp) -> String {
    format!("{executor} is at its usage limit, and goes on in {}, at {until:.0}", time_until(until))
}

fn time_until(moment: Timestamp) -> String {
    let seconds = moment.duration_since(Timestamp::now()).as_secs_f64().ceil() as u64;
    Usage { seconds: Some(seconds), ..Usage::default() }.to_string()
}

/// Shows the time left in place of the bar's message, until its style is set again.
fn count_down(bar: &ProgressBar, template: &str, until: Timestamp) {
    let style = super::bar_style(&template.replace("{wide_msg}", "usage limit, {left} to go"));
    let write_left =
        move |_: &ProgressState, line: &mut dyn fmt::Write| _ = line.write_str(&time_until(until));
    bar.set_style(style.with_key("left", write_left));
}

pub fn ending_style(ending: RunEnding) -> anstyle::Style {
    match ending {
        RunEnding::Sealed | RunEnding::Done => GOOD,
        RunEnding::Stuck | RunEnding::Failed => BAD,
        RunEnding::Stopped | RunEnding::Interrupted => DOUBT,
    }
}

fn print_summary(summary: &RunSummary, flags_to_repeat: &[&str]) {
    let (style, word) = (ending_style(summary.ending), <&str>::from(summary.ending));
    say("");
    say(Line::new(style, word).plain(format!(": {}", summary.why)));
    for stuck in summary.stuck.iter().take(SHORT_LIST) {
        let name = if stuck.state == State::Ready { "left" } else { stuck.state.as_str() };
        let next = format!("  ({})", stuck.next);
        say(label(name).plain(format!("{}: {}", stuck.id, stuck.why)).dim(next));
        let reason = stuck.reason.as_deref().filter(|reason| !stuck.why.contains(reason));
        output::quote(reason.unwrap_or_default().lines().take(REASON_LINES));
    }
    if summary.stuck.len() > SHORT_LIST {
        say(label("").plain(format!("and {} more", summary.stuck.len() - SHORT_LIST)));
    }
    if let Some(WholeStatus { why: Some(why), tail, .. }) = &summary.whole {
        say(label("whole")
            .plain(format!("th:verify fails: {why}"))
            .dim("  (topo revise 'Make th:verify pass')"));
        print_end_of(tail);
    }
    let proven = match summary.proven.len() {
        0 => "none in this run".into(),
        count => format!("{count} in this run: {}", text::some(&summary.proven)),
    };
    say(label("done").plain(format!("{} of {}, {proven}", summary.done, summary.total)));
    if !summary.killed.is_empty() {
        say(label("killed").plain(text::some(&summary.killed)));
    }
    if let Some(patches) = summary.emitted {
        say(label("emitted").plain(text::plural(patches, "diff")));
    }
    let attempts = text::plural(summary.attempts, "attempt");
    say(label("cost").plain(format!("{attempts}, {}", summary.usage)));
    if !summary.ending.is_finished() && !flags_to_repeat.is_empty() {
        let flags = flags_to_repeat.join(", ");
        output::note(format!("flags are not remembered, so give the next run {flags} again"));
    }
    output::hint(&summary.next);
}
