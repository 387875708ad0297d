//! Reads the dependencies that a `tasks.md` states in prose. Only unambiguous sentences count.

use std::collections::HashMap;
use std::mem::discriminant;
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
/// What starts a clause that no longer lists dependencies: "Phase 2, and can run beside Phase 3".
const CLAUSES: [&str; 8] =
    [" and can ", " and may ", " but ", ", can ", ", may ", " in parallel with ", " — ", ", not "];

#[derive(Clone, Debug, PartialEq)]
pub enum Mention {
    /// A task id or range as written, and the numbers that it spans.
    Tasks(String, RangeInclusive<u32>),
    Story(u32),
    /// A phase that is no story. Those run in order whatever the file says.
    Phase,
}

/// The story that each phase builds, by the phase's number.
pub type StoryOfPhase<'a> = HashMap<&'a str, u32>;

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
pub fn stated_order(outline: &Outline, phases: &StoryOfPhase) -> Vec<(Mention, Mention)> {
    let is_about_order = |heading: Option<usize>| {
        heading.is_some_and(|at| outline.headings[at].text.to_lowercase().contains("dependencies"))
    };
    let prose = outline.lines.iter().filter(|it| is_about_order(it.heading)).map(|it| &*it.text);
    let drawings = outline.blocks.iter().filter(|it| is_about_order(it.heading));
    let drawn = drawings.flat_map(|block| block.text.lines());
    let mut pairs = Vec::new();
    for sentence in prose.clone().flat_map(|line| {
        line.split(';').flat_map(|it| it.split(". ")).flat_map(|it| it.split(" - "))
    }) {
        let lower = sentence.to_ascii_lowercase();
        let around = |phrase: &str| lower.find(phrase).map(|at| (at, at + phrase.len()));
        let waits = WAITS.into_iter().find_map(around);
        let blocks = || [" blocks ", " before "].into_iter().find_map(around);
        let Some((start, end)) = waits.or_else(blocks) else { continue };
        let clause_ends = CLAUSES.iter().filter_map(|it| lower[end..].find(it));
        let clause_end = clause_ends.min().map_or(lower.len(), |length| end + length);
        if is_hedged(&lower[..clause_end]) {
            continue;
        }
        let sides = [&sentence[..start], &sentence[end..clause_end]].map(|it| mentions(it, phases));
        let [later, earlier] =
            if waits.is_some() { [&sides[0], &sides[1]] } else { [&sides[1], &sides[0]] };
        for later in later {
            let alike = earlier.iter().filter(|it| discriminant(*it) == discriminant(later));
            pairs.extend(alike.map(|earlier| (later.clone(), earlier.clone())));
        }
    }
    for line in prose.chain(drawn).filter(|line| !is_hedged(&line.to_lowercase())) {
        let steps = line.split(['→', '⟶', '▶', '►']).flat_map(|it| it.split("->"));
        let steps = Vec::from_iter(steps.map(|step| mentions(step, phases)));
        for (earlier, later) in steps.iter().zip(steps.iter().skip(1)) {
            // An arrow to an earlier story could mean "depends on", so only those to later ones count.
            let forward = |(a, b): &(&Mention, &Mention)| matches!((a, b), (Mention::Story(a), Mention::Story(b)) if a > b);
            let all = later.iter().flat_map(|later| earlier.iter().map(move |it| (later, it)));
            pairs.extend(all.filter(forward).map(|(later, it)| (later.clone(), it.clone())));
        }
    }
    pairs
}

/// Whether a sentence, in lower case, denies a dependency or only suggests one.
fn is_hedged(sentence: &str) -> bool {
    let outside_brackets =
        sentence.split('(').map(|part| part.rsplit(')').next().unwrap_or_default());
    let mut words =
        outside_brackets.flat_map(|it| it.split(|c: char| !c.is_alphabetic() && c != '\''));
    words.any(|word| {
        ["no", "not", "may", "neither", "but"].contains(&word)
            || word.ends_with("n't")
            || (word == "can" && !sentence.contains("can start after"))
    })
}

/// The tasks, stories and phases named. Those in parentheses count only if alone, as in
/// "Tests (T004-T007)", and a phase there only if it comes first, as in "Setup (Phase 1)".
fn mentions(text: &str, phases: &StoryOfPhase) -> Vec<Mention> {
    let (mut outside, mut inside, mut depth, mut next) = (Vec::new(), Vec::new(), 0_usize, 0);
    let mut in_a_word = false;
    for (at, c) in text.char_indices() {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        if std::mem::replace(&mut in_a_word, c.is_alphanumeric()) || at < next {
            continue;
        }
        let found = if depth == 0 { &mut outside } else { &mut inside };
        if let Some((id, numbers)) = task_ids::ids(&text[at..]) {
            next = at + id.len();
            found.push(Mention::Tasks(id.to_owned(), numbers));
        } else if let Some(story) = story_at(&text[at..]) {
            found.push(Mention::Story(story));
        } else if !phases.is_empty() && (depth == 0 || is_named_in_brackets(&text[..at])) {
            let story = |number: String| phases.get(&*number).map(|&it| Mention::Story(it));
            found.extend(
                phases_at(&text[at..]).into_iter().map(|it| story(it).unwrap_or(Mention::Phase)),
            );
        }
    }
    let names_only_phases = outside.iter().all(|it| *it == Mention::Phase);
    let names_tasks = inside.iter().any(|it| matches!(it, Mention::Tasks(..)));
    let found =
        if outside.is_empty() || (names_only_phases && names_tasks) { inside } else { outside };
    found.into_iter().take(MAX_MENTIONS).collect()
}

/// Whether a phase that follows `before` is the one that `before` names. A file's stories may be
/// renumbered while the template's "Foundational (Phase 2)" stays.
fn is_named_in_brackets(before: &str) -> bool {
    before.ends_with('(') && !before.ends_with("Foundational (")
}

/// The numbers that `text` starts with, in "Phase 3.1", "Phases 3 and 4" or "Phases 3-5".
fn phases_at(text: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let (mut rest, mut is_range) = (after_the_word_phase(text), false);
    while let Some((number, after)) =
        rest.and_then(phase_number).filter(|_| found.len() < MAX_MENTIONS)
    {
        let range =
            found.last().and_then(|it| it.parse::<u16>().ok()).zip(number.parse::<u16>().ok());
        if let Some((first, last)) = range.filter(|_| is_range) {
            found.extend((first..last).skip(1).take(MAX_MENTIONS).map(|it| it.to_string()));
        }
        found.push(number.to_owned());
        is_range = after.starts_with(['-', '–']);
        rest = ["-", "–", ", and ", ", ", " and ", " & ", " + "]
            .iter()
            .find_map(|it| after.strip_prefix(it));
    }
    found
}

fn after_the_word_phase(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at_checked("phase".len())?;
    word.eq_ignore_ascii_case("phase").then(|| rest.trim_start_matches(['s', 'S', ' ']))
}

fn phase_number(text: &str) -> Option<(&str, &str)> {
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(text.len());
    let number = text[..length].trim_end_matches('.');
    number.starts_with(|c: char| c.is_ascii_digit()).then(|| text.split_at(number.len()))
}

/// The number in a phase's heading.
pub fn phase_in(heading: &str) -> Option<&str> {
    let heading = heading.trim_start_matches(|c: char| !c.is_alphabetic());
    Some(phase_number(after_the_word_phase(heading)?)?.0)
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
    mentions(text, &HashMap::new()).into_iter().find_map(|mention| match mention {
        Mention::Story(story) => Some(story),
        Mention::Tasks(..) | Mention::Phase => None,
    })
}

/// Reads the priority from a heading's "(Priority: P1)" or "(P1)".
pub fn priority_in(heading: &str) -> Option<u8> {
    let after = ["Priority: P", "(P"].into_iter().flat_map(|start| heading.split(start).skip(1));
    after.filter_map(number_at).map(|priority| priority.min(4) as u8).next()
}
