//! Reads and writes records as `<data>` elements, in one file so that the two stay consistent.
//!
//! An unknown `<data>` element belongs to the author or to a later release, and is kept.

use scraper::node::Element;

use super::html::{has_class, start_tag};
use crate::model::{
    Answer, AttemptRecord, Decision, Failure, HoldRecord, HunkPlace, Id, ImportRecord, JobRecord,
    Objection, ObservationRecord, Origin, Parts, Pin, Question, Receipt, Record, RepairRecord,
    ReviewRecord, RunEnd, Score, Seal, Suggestion, TestCounts, TestRecord, Tokens, Tombstone,
    Usage, list, text,
};

pub fn read(element: &Element) -> Option<Record> {
    let optional = |name| element.attr(name).filter(|value| !value.is_empty()).map(str::to_owned);
    let text = |name| optional(name).unwrap_or_default();
    let parts = |name| read_parts(element.attr(name).unwrap_or_default());
    let is = |class| has_class(element, class);

    Some(if is("receipt") {
        Record::Receipt(Receipt {
            key: text("value"),
            agent: optional("data-agent"),
            at: optional("data-at"),
            definition: text("data-def"),
            gate: text("data-cmd"),
            files: parts("data-saw"),
            deps: parts("data-after"),
        })
    } else if is("attempt") {
        Record::Attempt(AttemptRecord {
            outcome: text("value"),
            agent: optional("data-agent"),
            at: optional("data-at"),
            reason: optional("data-reason"),
            why: optional("data-why"),
            usage: Usage {
                seconds: text("data-seconds").parse().ok(),
                model: optional("data-model"),
                tokens: Tokens::read(&text("data-tokens")),
                cost: text("data-cost").parse().ok(),
            },
        })
    } else if is("hold") {
        Record::Held(HoldRecord {
            hold: text("value").parse().ok()?,
            gate: text("data-cmd"),
            reason: text("data-reason"),
        })
    } else if is("review") {
        Record::Reviewed(ReviewRecord {
            verdict: text("value").parse().ok()?,
            lens: text("data-lens"),
            severity: text("data-severity").parse().ok()?,
            reason: text("data-reason"),
            agent: optional("data-agent"),
            at: optional("data-at"),
        })
    } else if is("score") {
        Record::Score(Score {
            signal: text("value").parse().ok()?,
            ratings: text("data-cooperation").parse().ok().zip(text("data-defection").parse().ok()),
            reason: text("data-reason"),
            agent: optional("data-agent"),
            at: optional("data-at"),
        })
    } else if is("repair") {
        Record::Repair(RepairRecord {
            added: text("value").split_whitespace().filter_map(|id| id.parse().ok()).collect(),
            reason: text("data-reason"),
            agent: optional("data-agent"),
            at: optional("data-at"),
        })
    } else if is("origin") {
        Record::Origin(Origin {
            how: text("value").parse().ok()?,
            of: text("data-of").parse().ok(),
            scope: text("data-scope").parse().ok(),
        })
    } else if is("imported") {
        Record::Imported(ImportRecord {
            source: text("value"),
            key: optional("data-key"),
            deps: list::ids(&text("data-after")).unwrap_or_default(),
            inferred: list::ids(&text("data-inferred")).unwrap_or_default(),
            files: list::paths(&text("data-wrote")).unwrap_or_default(),
            fields: parts("data-saw"),
        })
    } else if is("failure") {
        Record::Failure(Failure {
            cause: text("value"),
            at: optional("data-at"),
            tail: text("data-tail"),
        })
    } else if is("pin") {
        Record::Pin(Pin { path: text("value").parse().ok()?, files: parts("data-saw") })
    } else if is("seen") {
        Record::Seen(ObservationRecord {
            observation: text("value").parse().ok()?,
            gate: text("data-cmd"),
        })
    } else if is("note") && element.attr("data-for") == Some("dependents") {
        Record::Note(text("value"))
    } else if is("question") && element.attr("data-state").is_some() {
        let granted = text("data-state") == "granted";
        let answer = Answer { text: text("data-answer"), granted, reviewer: optional("data-by") };
        Record::Question(Question {
            text: text("value"),
            files: list::paths(&text("data-wants")).unwrap_or_default(),
            test: optional("data-disputes").and_then(|path| path.parse().ok()),
            agent: optional("data-agent"),
            at: optional("data-at"),
            referral: optional("data-referral"),
            answer: (text("data-state") != "open").then_some(answer),
        })
    } else if is("objection") {
        Record::Objection(Objection {
            from: text("data-of").parse().ok()?,
            text: text("value"),
            is_implemented: text("data-state") == "implemented",
        })
    } else if is("files-before") {
        Record::FilesBefore(text("value"))
    } else if is("unnoticed") {
        let (path, line) = element.attr("value")?.rsplit_once(':')?;
        Record::Unnoticed(HunkPlace {
            path: path.into(),
            line: line.parse().ok()?,
            diff: text("data-diff"),
        })
    } else if is("test-run") {
        Record::Tests(read_tests(element)?)
    } else {
        return None;
    })
}

pub fn write(record: &Record) -> String {
    fn or_blank(text: &Option<String>) -> &str {
        text.as_deref().unwrap_or_default()
    }
    fn shown(value: Option<impl ToString>) -> String {
        value.as_ref().map(ToString::to_string).unwrap_or_default()
    }
    match record {
        Record::Receipt(receipt) => data(&[
            ("class", "receipt"),
            ("value", &receipt.key),
            ("data-agent", or_blank(&receipt.agent)),
            ("data-at", or_blank(&receipt.at)),
            ("data-def", &receipt.definition),
            ("data-cmd", &receipt.gate),
            ("data-saw", &write_parts(&receipt.files)),
            ("data-after", &write_parts(&receipt.deps)),
        ]),
        Record::Attempt(AttemptRecord { outcome, agent, at, reason, why, usage }) => data(&[
            ("class", "attempt"),
            ("value", outcome),
            ("data-agent", or_blank(agent)),
            ("data-at", or_blank(at)),
            ("data-seconds", &shown(usage.seconds)),
            ("data-model", or_blank(&usage.model)),
            ("data-tokens", &shown(usage.tokens)),
            ("data-cost", &shown(usage.cost)),
            ("data-reason", or_blank(reason)),
            ("data-why", or_blank(why)),
        ]),
        Record::Held(HoldRecord { hold, gate, reason }) => data(&[
            ("class", "hold"),
            ("value", hold.as_str()),
            ("data-cmd", gate),
            ("data-reason", reason),
        ]),
        Record::Reviewed(ReviewRecord { verdict, lens, severity, reason, agent, at }) => data(&[
            ("class", "review"),
            ("value", verdict.as_str()),
            ("data-agent", or_blank(agent)),
            ("data-at", or_blank(at)),
            ("data-lens", lens),
            ("data-severity", severity.as_str()),
            ("data-reason", reason),
        ]),
        Record::Score(Score { signal, ratings, reason, agent, at }) => data(&[
            ("class", "score"),
            ("value", signal.as_str()),
            ("data-agent", or_blank(agent)),
            ("data-at", or_blank(at)),
            ("data-cooperation", &shown(ratings.map(|ratings| ratings.0.value()))),
            ("data-defection", &shown(ratings.map(|ratings| ratings.1.value()))),
            ("data-reason", reason),
        ]),
        Record::Repair(RepairRecord { added, reason, agent, at }) => data(&[
            ("class", "repair"),
            ("value", &text::join(added, " ")),
            ("data-agent", or_blank(agent)),
            ("data-at", or_blank(at)),
            ("data-reason", reason),
        ]),
        Record::Origin(Origin { how, of, scope }) => data(&[
            ("class", "origin"),
            ("value", how.as_str()),
            ("data-of", &shown(of.as_ref())),
            ("data-scope", &shown(scope.as_ref())),
        ]),
        Record::Imported(ImportRecord { source, key, deps, inferred, files, fields }) => data(&[
            ("class", "imported"),
            ("value", source),
            ("data-key", or_blank(key)),
            ("data-after", &list::write(deps)),
            ("data-inferred", &list::write(inferred)),
            ("data-wrote", &list::write(files)),
            ("data-saw", &write_parts(fields)),
        ]),
        Record::Failure(Failure { cause, at, tail }) => data(&[
            ("class", "failure"),
            ("value", cause),
            ("data-at", or_blank(at)),
            ("data-tail", tail),
        ]),
        Record::Pin(Pin { path, files }) => {
            data(&[("class", "pin"), ("value", path.as_ref()), ("data-saw", &write_parts(files))])
        }
        Record::Seen(ObservationRecord { observation, gate }) => {
            data(&[("class", "seen"), ("value", observation.as_str()), ("data-cmd", gate)])
        }
        Record::Note(note) => {
            data(&[("class", "note"), ("value", note), ("data-for", "dependents")])
        }
        Record::Question(Question { text, files, test, agent, at, referral, answer }) => {
            let closed = |answer: &Answer| if answer.granted { "granted" } else { "answered" };
            data(&[
                ("class", "question"),
                ("value", text),
                ("data-state", answer.as_ref().map_or("open", closed)),
                ("data-wants", &list::write(files)),
                ("data-disputes", &shown(test.as_ref())),
                ("data-agent", or_blank(agent)),
                ("data-at", or_blank(at)),
                ("data-referral", or_blank(referral)),
                ("data-answer", answer.as_ref().map_or("", |answer| &answer.text)),
                ("data-by", answer.as_ref().map_or("", |answer| or_blank(&answer.reviewer))),
            ])
        }
        Record::Objection(Objection { from, text, is_implemented }) => data(&[
            ("class", "objection"),
            ("value", text),
            ("data-of", from.as_str()),
            ("data-state", if *is_implemented { "implemented" } else { "" }),
        ]),
        Record::FilesBefore(digest) => data(&[("class", "files-before"), ("value", digest)]),
        Record::Unnoticed(hunk) => {
            data(&[("class", "unnoticed"), ("value", &hunk.to_string()), ("data-diff", &hunk.diff)])
        }
        Record::Tests(tests) => write_tests("test-run", tests),
    }
}

pub fn read_job_record(element: &Element) -> Option<JobRecord> {
    let text = |name| element.attr(name).unwrap_or_default().to_owned();
    if has_class(element, "whole-failure") {
        let at = element.attr("data-at").map(String::from);
        let failure = Failure { cause: text("value"), at, tail: text("data-tail") };
        Some(JobRecord::WholeFailure { gate: text("data-ran"), failure })
    } else if has_class(element, "review-suggestion") {
        let of = text("data-of").parse().ok();
        Some(JobRecord::Suggestion(Suggestion {
            of,
            title: text("value"),
            text: text("data-text"),
        }))
    } else if has_class(element, "whole-test-run") {
        read_tests(element).map(JobRecord::Tests)
    } else if has_class(element, "last-run") {
        Some(JobRecord::LastRun(RunEnd {
            ending: text("value"),
            why: text("data-why"),
            next: text("data-next"),
        }))
    } else if has_class(element, "owner-decision") {
        let question = element.attr("data-question").map(String::from);
        Some(JobRecord::Decision(Decision { question, text: text("value") }))
    } else {
        None
    }
}

pub fn write_job_record(record: &JobRecord) -> String {
    match record {
        JobRecord::WholeFailure { gate, failure: Failure { cause, at, tail } } => data(&[
            ("class", "whole-failure"),
            ("value", cause),
            ("data-ran", gate),
            ("data-at", at.as_deref().unwrap_or_default()),
            ("data-tail", tail),
        ]),
        JobRecord::Suggestion(Suggestion { of, title, text }) => data(&[
            ("class", "review-suggestion"),
            ("value", title),
            ("data-of", of.as_ref().map_or("", Id::as_str)),
            ("data-text", text),
        ]),
        JobRecord::LastRun(RunEnd { ending, why, next }) => data(&[
            ("class", "last-run"),
            ("value", ending),
            ("data-why", why),
            ("data-next", next),
        ]),
        JobRecord::Tests(tests) => write_tests("whole-test-run", tests),
        JobRecord::Decision(Decision { question, text }) => data(&[
            ("class", "owner-decision"),
            ("value", text),
            ("data-question", question.as_deref().unwrap_or_default()),
        ]),
    }
}

fn read_tests(element: &Element) -> Option<Box<TestRecord>> {
    let text = |name| element.attr(name).unwrap_or_default().to_owned();
    let count = |name| element.attr(name).map_or(Some(0), |count| count.parse().ok());
    Some(Box::new(TestRecord {
        gate: element.attr("data-cmd")?.into(),
        runners: text("data-runners"),
        counts: TestCounts {
            passed: count("data-passed")?,
            failed: count("data-failed")?,
            skipped: count("data-skipped")?,
        },
        is_green: text("value") == "green",
        platform: text("data-platform"),
        scripts: text("data-scripts"),
        suites: text("data-suites"),
        dropped: text("data-dropped"),
        doubt: text("data-doubt"),
    }))
}

fn write_tests(class: &str, tests: &TestRecord) -> String {
    let count = |count: u32| if count > 0 { count.to_string() } else { String::new() };
    data(&[
        ("class", class),
        ("value", if tests.is_green { "green" } else { "before" }),
        ("data-cmd", &tests.gate),
        ("data-runners", &tests.runners),
        ("data-passed", &count(tests.counts.passed)),
        ("data-failed", &count(tests.counts.failed)),
        ("data-skipped", &count(tests.counts.skipped)),
        ("data-platform", &tests.platform),
        ("data-scripts", &tests.scripts),
        ("data-suites", &tests.suites),
        ("data-dropped", &tests.dropped),
        ("data-doubt", &tests.doubt),
    ])
}

pub fn read_seal(element: &Element) -> Option<Seal> {
    has_class(element, "seal").then(|| Seal {
        key: element.attr("value").unwrap_or_default().to_owned(),
        at: element.attr("data-at").filter(|at| !at.is_empty()).map(str::to_owned),
        stale: element.attr("data-status") == Some("stale"),
        graph: element.attr("data-graph").map(String::from),
    })
}

pub fn write_seal(seal: &Seal) -> String {
    let status = if seal.stale { "stale" } else { "" };
    data(&[
        ("class", "seal"),
        ("value", &seal.key),
        ("data-at", seal.at.as_deref().unwrap_or_default()),
        ("data-graph", seal.graph.as_deref().unwrap_or_default()),
        ("data-status", status),
    ])
}

pub fn read_tombstone(element: &Element) -> Option<(Id, Tombstone)> {
    let id = element.attr("value").filter(|_| has_class(element, "tombstone"))?.parse().ok()?;
    let text = |name| element.attr(name).unwrap_or_default();
    let [attempts, repairs] =
        ["data-attempts", "data-repairs"].map(|name| text(name).parse().unwrap_or(0));
    Some((
        id,
        Tombstone {
            attempts,
            repairs,
            scope: text("data-scope").parse().ok(),
            trust: read_parts(text("data-trust")),
            veto: element.attr("data-veto").map(String::from),
            task: element.attr("data-task").map(String::from),
        },
    ))
}

pub fn write_tombstone(
    id: &Id,
    Tombstone { attempts, repairs, scope, trust, veto, task }: &Tombstone,
) -> String {
    data(&[
        ("class", "tombstone"),
        ("value", id.as_str()),
        ("data-attempts", &attempts.to_string()),
        ("data-repairs", &if *repairs > 0 { repairs.to_string() } else { String::new() }),
        ("data-scope", scope.as_ref().map_or("", Id::as_str)),
        ("data-trust", &write_parts(trust)),
        ("data-veto", veto.as_deref().unwrap_or_default()),
        ("data-task", task.as_deref().unwrap_or_default()),
    ])
}

fn data(attributes: &[(&str, &str)]) -> String {
    start_tag("data", attributes.iter().copied()) + "</data>"
}

/// Skips unreadable parts, because parts only explain a key and never decide a proof.
fn read_parts(text: &str) -> Parts {
    let items = list::read(text).unwrap_or_default();
    items
        .iter()
        .filter_map(|item| item.rsplit_once('='))
        .map(|(name, digest)| (name.to_owned(), digest.to_owned()))
        .collect()
}

fn write_parts(parts: &Parts) -> String {
    list::write(&parts.iter().map(|(name, digest)| format!("{name}={digest}")).collect::<Vec<_>>())
}
