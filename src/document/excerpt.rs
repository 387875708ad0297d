//! Finds the source line that a diagnostic points to.

use std::ops::Range;

use serde::Serialize;

use super::layout::Layout;
use super::{Document, tag};
use crate::model::{Code, Diagnostic, Location};

/// How much of a very long line is kept on either side of the problem's start.
const CONTEXT: usize = 300;

/// A diagnostic that can be shown without its document.
#[derive(Clone, Debug, Serialize)]
pub struct Excerpt {
    pub code: Code,
    pub message: String,
    pub fix: String,
    pub line: usize,
    pub column: usize,
    /// The line, or the part of it around the problem.
    #[serde(skip)]
    pub source: String,
    #[serde(skip)]
    pub underline: Range<usize>,
}

impl Document {
    /// The diagnostics with their lines, in the order given.
    pub fn excerpts(&self, diagnostics: &[Diagnostic]) -> Vec<Excerpt> {
        let text = self.source.text();
        let mut spans: Vec<_> = diagnostics
            .iter()
            .map(|diagnostic| self.locate(&diagnostic.place))
            .enumerate()
            .collect();
        spans.sort_by_key(|(_, span)| span.start);

        // One pass over the text, however many diagnostics there are.
        let (mut at, mut line, mut column) = (0, 1, 1);
        let mut excerpts = Vec::with_capacity(spans.len());
        for (index, span) in spans {
            for (offset, c) in text[at..span.start].char_indices() {
                let ends_line =
                    c == '\n' || (c == '\r' && !text[at + offset..].starts_with("\r\n"));
                (line, column) = if ends_line {
                    (line + 1, 1)
                } else {
                    (line, column + usize::from(c != '\u{feff}'))
                };
            }
            at = span.start;
            let window = text.floor_char_boundary(at.saturating_sub(CONTEXT))
                ..text.floor_char_boundary(at + CONTEXT);
            let start = text[window.start..at]
                .rfind(['\n', '\r'])
                .map_or(window.start, |found| window.start + found + 1);
            let end =
                text[at..window.end].find(['\n', '\r']).map_or(window.end, |found| at + found);
            let Diagnostic { code, message, fix, .. } = diagnostics[index].clone();
            let (source, underline) =
                (text[start..end].to_owned(), at - start..span.end.min(end) - start);
            excerpts.push((index, Excerpt { code, message, fix, line, column, source, underline }));
        }
        excerpts.sort_by_key(|(index, _)| *index);
        excerpts.into_iter().map(|(_, excerpt)| excerpt).collect()
    }

    fn locate(&self, place: &Location) -> Range<usize> {
        let text = self.source.text();
        let span = match (place, &self.layout) {
            (Location::Source(span), _) => Some(span.clone()),
            (place, Some(layout)) => find(text, layout, place),
            (_, None) => None,
        };
        span.filter(|span| text.get(span.clone()).is_some()).unwrap_or(0..0)
    }
}

fn find(text: &str, layout: &Layout, place: &Location) -> Option<Range<usize>> {
    let node = |at: &usize| layout.nodes.get(*at).map(|article| &article.extent.open);
    let (open, name, word) = match place {
        Location::Source(span) => return Some(span.clone()),
        Location::Graph => return Some(layout.main.open.clone()),
        Location::Node(at) => (node(at)?, "id".to_owned(), None),
        Location::Attribute(at, attribute, word) => {
            (node(at)?, format!("data-{attribute}"), word.as_ref())
        }
        Location::Hyperedge(at, list, word) => {
            (&layout.hyperedges.get(*at)?.open, format!("data-{list}"), Some(word))
        }
        Location::Setting(setting) => (
            &layout.settings.iter().find(|(named, _)| named == setting)?.1,
            "content".to_owned(),
            None,
        ),
    };
    // A tag this long lists thousands of ids, and searching it once per id would be too slow.
    if open.len() > 64 << 10 {
        return Some(open.clone());
    }
    let slots = tag::slots(text, open.clone());
    let Some(slot) = tag::find(text, &slots, &name) else { return Some(open.clone()) };
    Some(
        word.zip(slot.value.clone())
            .and_then(|(word, value)| find_word(text, value, word))
            .unwrap_or(slot.whole()),
    )
}

fn find_word(text: &str, within: Range<usize>, word: &str) -> Option<Range<usize>> {
    let value = &text[within.clone()];
    let in_a_word = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let stands_alone = |&at: &usize| {
        !value[..at].ends_with(in_a_word) && !value[at + word.len()..].starts_with(in_a_word)
    };
    let at = within.start + value.match_indices(word).map(|(at, _)| at).find(stands_alone)?;
    Some(at..at + word.len())
}
