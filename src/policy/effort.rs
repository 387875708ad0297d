//! Guesses the effort level for a request by matching whole words. The guess is only a default.

use crate::model::{Effort, text};

const PLEASANTRIES: &str = "hi hello hey thanks thank you so much very a lot ok okay cheers great good morning evening \
    night nice cool perfect bye goodbye yes no sure got it sounds looks lgtm there";
const DETERMINED: &[&str] = &[
    "overnight",
    "until done",
    "until it's done",
    "until it is done",
    "don't stop",
    "do not stop",
    "keep going",
    "walk away",
    "whatever it takes",
    "no matter what",
    "determined",
];
const THOROUGH: &[&str] = &[
    "refactor",
    "redesign",
    "rewrite",
    "architect",
    "rearchitect",
    "comprehensive",
    "thorough",
    "thoroughly",
    "multi file",
    "across the codebase",
    "whole codebase",
];
const QUESTIONS: &[&str] = &["what is", "what's", "what does", "where is", "where are", "how do i"];
/// Subjects, with the points that each adds to a request's weight.
const SUBJECTS: [(u32, &[&str]); 3] = [
    (
        3,
        &[
            "authentication",
            "authorization",
            "authorisation",
            "security",
            "database",
            "migration",
            "migrate",
            "api",
            "integration",
            "deploy",
            "infrastructure",
            "performance",
            "optimization",
            "optimisation",
            "architecture",
        ],
    ),
    (
        2,
        &[
            "feature",
            "component",
            "page",
            "form",
            "validation",
            "test",
            "style",
            "layout",
            "responsive",
            "modal",
            "dialog",
        ],
    ),
    (1, SMALL),
];
const SMALL: &[&str] =
    &["typo", "comment", "rename", "color", "colour", "label", "spacing", "margin", "padding"];
const HEAVY: u32 = 6;
const LIGHT: u32 = 3;
const SHORT: usize = 15;

/// A request split into lowercase words.
pub struct RequestWords(Vec<String>);

impl RequestWords {
    pub fn of(text: &str) -> Self {
        let text = text.to_lowercase().replace('’', "'");
        let words = text
            .split(|c: char| !c.is_alphanumeric() && c != '\'')
            .map(|word| word.trim_matches('\''));
        Self(words.filter(|word| !word.is_empty()).map(String::from).collect())
    }

    /// The index where `phrase` starts. Its last word may be inflected: "typo" matches "typos".
    fn find(&self, phrase: &str) -> Option<usize> {
        let Self(wanted) = Self::of(phrase);
        let (last, first) = wanted.split_last()?;
        let is_form_of_last = |word: &String| {
            let stem = last.strip_suffix('e').unwrap_or(last);
            word == last
                || ["s", "'s"].iter().any(|ending| word.strip_suffix(ending) == Some(last))
                || ["ed", "ing"].iter().any(|ending| word.strip_suffix(ending) == Some(stem))
        };
        self.0
            .windows(wanted.len())
            .position(|words| words.starts_with(first) && words.last().is_some_and(is_form_of_last))
    }

    pub fn among<'a, T: AsRef<str>>(&self, phrases: &'a [T]) -> Vec<&'a str> {
        phrases.iter().map(T::as_ref).filter(|phrase| self.find(phrase).is_some()).collect()
    }
}

/// The effort level from the first rule that matches `request`, and the reasons for it.
pub fn classify(request: &str) -> (Effort, Vec<String>) {
    let words = RequestWords::of(request);
    let says = |found: &[&str]| {
        found.iter().map(|phrase| format!("it says \"{phrase}\"")).collect::<Vec<_>>()
    };
    if let Some(&level) =
        Effort::ALL.iter().find(|level| words.find(&format!("effort {level}")).is_some())
    {
        return (level, says(&[&format!("effort {level}")]));
    }
    if words
        .0
        .iter()
        .all(|word| PLEASANTRIES.split_whitespace().any(|pleasantry| pleasantry == word))
    {
        return (Effort::Trivial, vec!["it asks for nothing".into()]);
    }
    for (level, phrases) in [(Effort::Determined, DETERMINED), (Effort::Thorough, THOROUGH)] {
        if let found @ [_, ..] = &words.among(phrases)[..] {
            return (level, says(found));
        }
    }

    let subjects = SUBJECTS.iter().flat_map(|&(points, names)| {
        words.among(names).into_iter().map(move |name| (name, points))
    });
    let (subjects, points): (Vec<_>, Vec<_>) = subjects.unzip();
    let weight: u32 = points.iter().sum();
    let touches = format!("it touches {} (weight {weight})", text::join(&subjects, ", "));
    let mut small = words.among(SMALL);
    small.extend(QUESTIONS.iter().filter(|question| words.find(question) == Some(0)));
    if weight >= HEAVY {
        (Effort::Thorough, vec![touches])
    } else if !small.is_empty() && weight <= LIGHT && words.0.len() <= SHORT {
        (
            Effort::Quick,
            [says(&small), vec!["it is short, and touches nothing large".into()]].concat(),
        )
    } else {
        (
            Effort::Standard,
            vec![if subjects.is_empty() {
                "nothing marks it as smaller or larger".into()
            } else {
                touches
            }],
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        use Effort::*;
        for (request, expected) in [
            ("thanks!", Trivial),
            ("Hi there", Trivial),
            ("fix this", Standard),
            ("thanks, now fix the login", Standard),
            ("Fix the typos in the README", Quick),
            ("rename foo to bar", Quick),
            ("Where is the config read?", Quick),
            ("rename the security page's label", Thorough),
            ("Refactoring the parser", Thorough),
            ("Rewrite the compiler in Rust", Thorough),
            ("migrate the database", Thorough),
            ("overnight, until done", Determined),
            ("Don’t stop", Determined),
            ("fix undetermined ordering bug", Standard),
            ("rapid therapist capital", Standard),
            ("fix a typo, effort: thorough", Thorough),
            ("修复登录", Standard),
        ] {
            assert_eq!(classify(request).0, expected, "{request}");
        }
    }
}
