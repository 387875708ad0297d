//! Classifies a client's failure by its words, for the clients that give no status field.

use crate::agent::turn::{OUT_OF_CONTEXT, TurnEnd};
use crate::model::FaultKind;
use crate::system::process::ProcessEnd;

const FULL_CONTEXT: [&str; 7] = [
    "ran out of room",
    "context length",
    "context_length",
    "context window",
    "contextoverflow",
    "prompt is too long",
    "token count exceeds",
];

/// The first kind with a phrase in the text wins.
const PHRASES: [(FaultKind, &[&str]); 5] = [
    (
        FaultKind::RateLimit,
        &["usage limit", "usagelimit", "rate limit", "rate_limit", "too many requests"],
    ),
    (FaultKind::Outage, &["high demand", "overloaded", "at capacity", "timed out"]),
    (
        FaultKind::Unreachable,
        &["disconnected", "error sending request", "connect", "fetch failed", "econnrefused"],
    ),
    (
        FaultKind::Auth,
        &[
            "api key",
            "api_key",
            "log in",
            "sign in",
            "environment variable",
            "authenticat",
            "unauthorized",
        ],
    ),
    (FaultKind::Rejected, &["apierror"]),
];

/// How a turn ends that failed with `error`, if its words show that.
pub fn end_for(error: &str) -> Option<TurnEnd> {
    let lower = error.to_lowercase();
    match FULL_CONTEXT.iter().any(|phrase| lower.contains(phrase)) {
        true => Some(TurnEnd::CannotGoOn(OUT_OF_CONTEXT)),
        false => kind_of(error).map(|kind| TurnEnd::fault(kind, error)),
    }
}

pub fn kind_of(error: &str) -> Option<FaultKind> {
    let error = error.to_lowercase();
    let says = |(_, phrases): &&(_, &[&str])| phrases.iter().any(|phrase| error.contains(phrase));
    status_in(&error).map(FaultKind::of_status).or_else(|| Some(PHRASES.iter().find(says)?.0))
}

/// An HTTP error status. Only the word before it tells it from a port or a count.
fn status_in(error: &str) -> Option<u64> {
    let words = error.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.clone().zip(words.skip(1)).find_map(|(before, word)| {
        let is_label =
            ["status", "statuscode", "code", "http", "error", "details"].contains(&before);
        word.parse().ok().filter(|status| is_label && (400..600).contains(status))
    })
}

/// The fault of a client that ended before it gave a result. `output` is the end of what it printed.
pub fn no_result(name: &str, ending: &ProcessEnd, output: &str) -> TurnEnd {
    let lines = output.lines().filter(|it| !it.trim().is_empty() && !it.starts_with('{'));
    let error = lines.clone().find(|line| line.to_lowercase().contains("error"));
    let said = error.or(lines.clone().next_back()).unwrap_or("it said nothing");
    let (kind, how) = match ending {
        ProcessEnd::Exited(code @ (126 | 127)) => {
            (FaultKind::CannotStart, format!("exited {code}"))
        }
        ProcessEnd::Exited(code) => (FaultKind::Crash, format!("exited {code}")),
        _ => (FaultKind::Crash, "was killed".into()),
    };
    TurnEnd::fault(kind, format!("{name} {how} with no result: {said}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_wins_over_a_phrase_and_a_port_is_no_status() {
        let cases = [
            ("unexpected status 401: connection closed", Some(FaultKind::Auth)),
            ("Error: the provider refused the key (HTTP 403)", Some(FaultKind::Auth)),
            (r#"Internal error {"details":"429 slow down"}"#, Some(FaultKind::RateLimit)),
            (r#"{"statusCode":503}"#, Some(FaultKind::Outage)),
            ("Error: 404 no such model", Some(FaultKind::Rejected)),
            ("cannot connect to 127.0.0.1:443", Some(FaultKind::Unreachable)),
            (r#"{"codexErrorInfo":"usageLimitExceeded"}"#, Some(FaultKind::RateLimit)),
            ("500 lines were changed", None),
        ];
        cases.into_iter().for_each(|(error, kind)| assert_eq!(kind_of(error), kind, "{error}"));
    }

    #[test]
    fn a_full_context_is_no_fault_whatever_its_status() {
        let end = end_for("Error: 400 This model's maximum context length is 8192 tokens");
        assert_eq!(end, Some(TurnEnd::CannotGoOn(OUT_OF_CONTEXT)));
    }
}
