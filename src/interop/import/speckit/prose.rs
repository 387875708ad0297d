//! Reads the dependencies that a `tasks.md` states in prose. Only unambiguous sentences count.

use std::ops::RangeInclusive;

use super::task_ids;
use crate::interop::import::markdown::Outline;

const WAITS: [&str; 7] = [
    "depends on ",
    "depend on ",
    "depends on: ",
    "depends: ",
    "blocked by ",
    "requires ",
    "start after ",
];
/// Limits the mentions on each side of a sentence, as every pair is an edge. Real ones have fewer.
const MAX_MENTIONS: usize = 30;

#[derive(Clone, Debug, PartialEq)]
pub enum Mention {
    /// A task id or range as written, and the numbers that it spans.
    Tasks(String, RangeInclusive<u32>),
    Story(u32),
}

/// What a task's own text says that it waits for: "(depends on T002, T004–T006)".
pub fn waits_for(text: &str) -> Vec<Mention> {
    let lower = text.to_ascii_lowercase();
    let phrases = WAITS.iter().chain(&["(after "]).flat_map(|phrase| lower.match_indices(phrase));
    let mut found = Vec::new();
    for (at, phrase) in phrases {
        if ["not ", "n't ", "no longer "].iter().any(|not| lower[..at].ends_with(not)) {
            continue;
        }
        let mut rest = &text[at + phrase.len()..];
        loop {
            rest = rest.trim_start_matches([' ', ',', '+', '&', '/', '*', '`']);
            rest = rest.strip_prefix("and ").unwrap_or(rest);
            let Some((id, numbers)) = task_ids::ids(rest) else { break };
            found.push(Mention::Tasks(id.to_owned(), numbers));
            rest = &rest[id.len()..];
        }
    }
    found
}

/// Pairs of a task or story and what it waits for, from the section on dependencies.
pub fn stated_order(outline: &Outline) -> Vec<(Mention, Mention)> {
    let is_about_order = |heading: Option<usize>| {
        heading.is_some_and(|at| outline.headings[at].text.to_lowercase().contains("dependencies"))
    };
    let lines = outline.lines.iter().filter(|(heading, _)| is_about_order(*heading));
    let mut pairs = Vec::new();
    for sentence in lines.flat_map(|(_, line)| {
        line.split(';').flat_map(|it| it.split(". ")).flat_map(|it| it.split(" - "))
    }) {
        let lower = sentence.to_ascii_lowercase();
        let around = |phrase: &str| {
            lower.find(phrase).map(|at| (&sentence[..at], &sentence[at + phrase.len()..]))
        };
        let blocks = || [" blocks ", " before "].into_iter().find_map(around).map(|(a, b)| (b, a));
        let Some((later, earlier)) = WAITS.into_iter().find_map(around).or_else(blocks) else {
            continue;
        };
        let outside_brackets =
            lower.split('(').map(|part| part.rsplit(')').next().unwrap_or_default());
        let mut words =
            outside_brackets.flat_map(|it| it.split(|c: char| !c.is_alphabetic() && c != '\''));
        let is_hedged = words.any(|word| {
            ["no", "not", "may", "neither", "but"].contains(&word)
                || word.ends_with("n't")
                || (word == "can" && !lower.contains("can start after"))
        });
        for later in mentions(later).iter().filter(|_| !is_hedged) {
            let alike = mentions(earlier)
                .into_iter()
                .filter(|it| std::mem::discriminant(it) == std::mem::discriminant(later));
            pairs.extend(alike.map(|earlier| (later.clone(), earlier)));
        }
    }
    pairs
}

/// The tasks and stories named. Those in parentheses count only if alone: "Tests (T004-T007)".
fn mentions(text: &str) -> Vec<Mention> {
    let (mut outside, mut inside, mut depth, mut next) = (Vec::new(), Vec::new(), 0_usize, 0);
    let mut in_a_word = false;
    for (at, c) in text.char_indices() {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        if std::mem::replace(&mut in_a_word, c.is_alphanumeric()) || at < next {
            continue;
        }
        let tasks = task_ids::ids(&text[at..]).inspect(|(id, _)| next = at + id.len());
        let tasks = tasks.map(|(id, numbers)| Mention::Tasks(id.to_owned(), numbers));
        let found = tasks.or_else(|| story_at(&text[at..]).map(Mention::Story));
        if depth == 0 { &mut outside } else { &mut inside }.extend(found);
    }
    let found = if outside.is_empty() { inside } else { outside };
    found.into_iter().take(MAX_MENTIONS).collect()
}

fn story_at(text: &str) -> Option<u32> {
    let starts = ["User Story ", "User story ", "Story ", "US-", "US"];
    number_at(starts.iter().find_map(|start| text.strip_prefix(start))?)
}

fn number_at(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The first story that a heading or a tag names.
pub fn story_in(text: &str) -> Option<u32> {
    mentions(text).into_iter().find_map(|mention| match mention {
        Mention::Story(story) => Some(story),
        Mention::Tasks(..) => None,
    })
}

/// Reads the priority from a heading's "(Priority: P1)" or "(P1)".
pub fn priority_in(heading: &str) -> Option<u8> {
    let after = ["Priority: P", "(P"].into_iter().flat_map(|start| heading.split(start).skip(1));
    after.filter_map(number_at).map(|priority| priority.min(4) as u8).next()
}
