//! One task's line: `T012 [P] [US1] Add the model in src/models/user.py`.

use super::task_ids::ids;
use std::ops::RangeInclusive;

use crate::model::{Node, Pattern};

/// A name with no folder is a file only if it has one of these extensions, unlike `user.name`.
const EXTENSIONS: &str = "c cpp cs css go h html java js json jsx kt lock md mjs php py rb rs sh sql \
    swift toml ts tsx txt vue xml yaml yml";
/// The files that spec-kit writes next to `tasks.md`. Tasks cite them, but do not write them.
const DOCUMENTS: [&str; 6] =
    ["spec.md", "plan.md", "tasks.md", "research.md", "data-model.md", "quickstart.md"];

pub struct TaskLine<'a> {
    pub id: &'a str,
    pub numbers: RangeInclusive<u32>,
    pub is_parallel: bool,
    pub story: Option<u32>,
    pub priority: Option<u8>,
    pub text: &'a str,
}

impl<'a> TaskLine<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        let is_parallel = text.starts_with("[P]");
        let text = text.trim_start_matches("[P]").trim_start_matches([' ', '*', '`', '[', '~']);
        // The template leaves its last tasks for the author to number.
        let unnumbered = text.get(..4).filter(|id| *id == "TXXX").map(|id| (id, 0..=0));
        let (id, numbers) = ids(text).or(unnumbered)?;
        let text = text[id.len()..].trim_start_matches(['*', '`', ']', '~', ':', '.']);
        let mut line = Self { id, numbers, is_parallel, story: None, priority: None, text };
        loop {
            line.text = line.text.trim_start();
            let tag = line.text.trim_start_matches(['*', '`']).strip_prefix('[');
            let Some((tag, rest)) = tag.and_then(|tag| tag.split_once(']')) else { break };
            if tag.eq_ignore_ascii_case("p") {
                line.is_parallel = true;
            } else if let Some(story) = super::prose::story_in(tag) {
                line.story.get_or_insert(story);
            } else if let Ok(priority) = Node::read_priority(tag) {
                line.priority = Some(priority);
            } else if rest.starts_with('(') || !rest.trim_start().starts_with('[') {
                // An unknown tag or a link, with no tag after it, is part of the text.
                break;
            }
            line.text = rest.trim_start_matches(['*', '`']);
        }
        Some(line)
    }
}

/// The files and folders that a task's text names.
pub fn paths(text: &str) -> Vec<Pattern> {
    let words = text.split(|c: char| c.is_whitespace() || "`,;\"“”".contains(c));
    words
        .map(bare)
        .filter(|word| is_path(word))
        .take(100)
        .filter_map(|it| it.parse().ok())
        .collect()
}

/// Strips the punctuation around a word. `app/(shop)/[id]/page.tsx` keeps its brackets.
fn bare(word: &str) -> &str {
    let word = word.split("::").next().unwrap_or_default();
    let word = word.strip_prefix("**").filter(|it| !it.starts_with('/')).unwrap_or(word);
    let word = word.strip_suffix("**").filter(|it| !it.ends_with('/')).unwrap_or(word);
    word.trim_start_matches(['(', '\'']).trim_end_matches(['.', ':', ')', '\'', '!', '?'])
}

fn is_path(word: &str) -> bool {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-*[]()@+$".contains(c));
    if !is_plain || word.starts_with(['/', '@', '$']) || !word.contains(char::is_alphabetic) {
        return false;
    }
    match word.rsplit_once('/') {
        Some((_, name)) => {
            let extension = name.rsplit_once('.').map(|(_, extension)| extension);
            name.trim_matches('*').is_empty()
                || extension.is_some_and(|it| it.starts_with(char::is_lowercase))
        }
        None => word.rsplit_once('.').is_some_and(|(stem, extension)| {
            let is_a_product = extension == "js" && stem.starts_with(char::is_uppercase);
            EXTENSIONS.split_whitespace().any(|known| known == extension)
                && !(stem.is_empty() || is_a_product || DOCUMENTS.contains(&word))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_with_their_suffixes_and_ranges() {
        for (text, id, numbers) in [
            ("T011a [P] x", "T011a", 11..=11),
            ("**T7**: x", "T7", 7..=7),
            ("T028'  — x", "T028'", 28..=28),
            ("T029–T034 — x", "T029–T034", 29..=34),
            ("T003.1. x", "T003.1", 3..=3),
        ] {
            let line = TaskLine::read(text).unwrap();
            assert_eq!((line.id, line.numbers), (id, numbers), "{text}");
        }
        assert!(TaskLine::read("Test it").is_none());
    }

    #[test]
    fn only_what_looks_like_a_path_is_taken_for_one() {
        let text = "Per plan.md, use Node.js and/or `user.name` in (`src/a.rs::run`), \
            app/[id]/page.tsx, `a.rs`, tests/ and README.md. GET /api/users.json, ../up.py, \
            https://example.com/a.js, v1.2/1.3";
        assert_eq!(
            Vec::from_iter(paths(text).iter().map(Pattern::to_string)),
            ["src/a.rs", "app/[id]/page.tsx", "a.rs", "tests/", "README.md"]
        );
    }
}
