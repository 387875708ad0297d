//! A node's brief, as `show` and `next` print it.

use std::fmt::Display;

use super::output::{BOLD, DIM, Line, PLAIN, say, style_of};
use crate::model::State;
use crate::model::text::{self, SHORT_LIST};
use crate::query::{Neighbour, NodeDetails};

pub fn print(brief: &NodeDetails) {
    say(Line::new(BOLD, &brief.id).and(
        PLAIN,
        if brief.title.is_empty() { String::new() } else { format!(" — {}", brief.title) },
    ));
    say(Line::new(DIM, label("state"))
        .and(style_of(brief.state), brief.state)
        .and(PLAIN, format!(": {}", brief.why)));
    row("objective", &brief.objective);
    row("deps", neighbours(&brief.deps));
    row("blocks", neighbours(&brief.dependents));
    for (name, paths) in [
        ("files", &brief.files),
        ("inputs", &brief.inputs),
        ("artifacts", &brief.artifacts),
        ("protect", &brief.protect),
    ] {
        row(name, text::some(paths));
    }
    if !brief.broken_pins.is_empty() {
        row("pins", format!("broken, so it cannot pass: {}", text::some(&brief.broken_pins)));
    }
    row(
        "gate",
        brief.verify.clone().or(brief.gate.map(|gate| gate.to_string())).unwrap_or_default(),
    );
    for (name, path) in [
        ("workdir", &brief.workdir),
        ("goal", &brief.goal),
        ("spec", &brief.spec),
        ("map", &brief.map),
    ] {
        row(name, path.as_deref().unwrap_or_default());
    }
    history(brief);
    row("next", brief.next.as_deref().unwrap_or_default());
    if brief.state == State::Exhausted {
        row("or", other_ways_on(brief));
    }
}

/// For whoever would rather not do an exhausted node's work themselves.
fn other_ways_on(NodeDetails { id, budget, repair_budget, .. }: &NodeDetails) -> String {
    let one_more = budget.spent.saturating_add(1);
    let retry = format!("topo set {id} --max-attempts {one_more}, to have it tried again");
    match repair_budget.is_spent() {
        true => retry,
        false => format!("{retry}\ntopo repair {id}, to have it split"),
    }
}

fn history(brief: &NodeDetails) {
    let signed = |agent: &Option<String>, at: &Option<String>| {
        let words = [
            agent.as_ref().map(|agent| format!(" by {agent}")),
            at.as_ref().map(|at| format!(" at {at}")),
        ];
        words.into_iter().flatten().collect::<String>()
    };
    if let Some(receipt) = &brief.receipt {
        row("receipt", text::clip(&receipt.key, 19) + &signed(&receipt.agent, &receipt.at));
    }
    if brief.budget.spent > 0 || !brief.attempts.is_empty() {
        let earlier = brief.attempts.len().saturating_sub(SHORT_LIST);
        let mut lines = vec![format!("{} spent", brief.budget)];
        lines.extend(brief.attempts[earlier..].iter().map(|attempt| {
            let usage =
                if attempt.was_run() { format!(" ({})", attempt.usage) } else { String::new() };
            attempt.outcome.clone() + &signed(&attempt.agent, &attempt.at) + &usage
        }));
        lines.extend((earlier > 0).then(|| format!("and {earlier} more")));
        row("attempts", lines.join("\n"));
    }
    let last = |lines: Vec<String>| lines[lines.len().saturating_sub(SHORT_LIST)..].join("\n");
    let because =
        |reason: &str| if reason.is_empty() { String::new() } else { format!(": {reason}") };
    let reviews = brief.reviews.iter().map(|review| {
        format!(
            "{} ({}){}{}",
            review.verdict,
            review.lens,
            signed(&review.agent, &review.at),
            because(&review.reason)
        )
    });
    row("reviews", last(reviews.collect()));
    let scores = brief.scores.iter().map(|score| {
        format!("{}{}{}", score.signal, signed(&None, &score.at), because(&score.explanation()))
    });
    row("scores", last(scores.collect()));
    if let Some(origin) = &brief.origin {
        row(
            "origin",
            format!(
                "a {} of {}",
                origin.how,
                origin.of.as_ref().map_or("the whole", |id| id.as_str())
            ),
        );
    }
    if brief.repair_budget.spent > 0 {
        let repairs = brief.repairs.iter().map(|repair| {
            format!(
                "added {}{}{}",
                text::some(&repair.added),
                signed(&repair.agent, &repair.at),
                because(&repair.reason)
            )
        });
        let spent = format!("{} spent", brief.repair_budget);
        row("repairs", text::join([spent].into_iter().chain(repairs), "\n"));
    }
    if let Some(failure) = &brief.failure {
        row(
            "failure",
            failure.tail.lines().fold(failure.cause.clone(), |text, line| text + "\n| " + line),
        );
        row("log", brief.log.as_deref().unwrap_or_default());
    }
    row("worker", brief.worker_log.as_deref().unwrap_or_default());
    row("diff", brief.diff.as_deref().unwrap_or_default());
}

fn neighbours(nodes: &[Neighbour]) -> String {
    text::some(nodes.iter().map(|node| format!("{} ({})", node.id, node.state)))
}

fn label(name: &str) -> String {
    format!("  {name:<10}")
}

/// Nothing is printed for an empty value. Further lines are indented under the first.
fn row(name: &str, value: impl Display) {
    for (nth, line) in text::printable(&value.to_string()).lines().enumerate() {
        say(Line::new(DIM, label(if nth == 0 { name } else { "" })).and(PLAIN, line));
    }
}
