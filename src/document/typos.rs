//! Markup that a browser accepts without a word, and that loses a node, an edge or part of a gate.

use std::collections::HashSet;
use std::ops::Range;

use super::tag::{self, Slot};
use crate::model::{Code, Diagnostic};

pub const CURLY_QUOTES: [char; 8] = ['“', '”', '‘', '’', '„', '«', '»', '″'];
const ESCAPE_IT: &str = "write a quote inside a value as &quot; (a backslash does not escape it), or let `topo set` write the value";
/// Attributes whose value is a command, where a lost word changes what runs.
const COMMANDS: [&str; 2] = ["data-verify", "data-run"];
const HTML_FLAGS: [&str; 7] =
    ["hidden", "open", "inert", "itemscope", "contenteditable", "autofocus", "popover"];

pub fn starts_with(text: &str, prefix: &str) -> bool {
    text.as_bytes()
        .get(..prefix.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// Finds an ASCII `needle` in any letter case.
pub fn find(text: &str, needle: &str) -> Option<usize> {
    let first = *needle.as_bytes().first()?;
    memchr::memchr2_iter(first, first.to_ascii_uppercase(), text.as_bytes())
        .find(|&at| starts_with(&text[at..], needle))
}

pub fn conflicts(text: &str) -> Vec<Diagnostic> {
    let markers = |marker: &'static str| {
        let is_a_line = move |&at: &usize| {
            (at == 0 || text[..at].ends_with(['\n', '\r', '\u{feff}']))
                && text[at + marker.len()..].chars().next().is_none_or(char::is_whitespace)
        };
        memchr::memmem::find_iter(text.as_bytes(), marker).filter(is_a_line)
    };
    let (starts, ends): (Vec<_>, Vec<_>) =
        (markers("<<<<<<<").collect(), markers(">>>>>>>").collect());
    let report = |&at: &usize| {
        let end = ends.get(ends.partition_point(|&end| end < at)).copied().unwrap_or(at);
        let fix = match text[at..end].contains("class=\"seal\"") {
            true => {
                "two seals conflict: keep neither, remove the markers, and run `topo seal` on the merged tree"
            }
            false => {
                "resolve the conflict and remove the markers; of two receipts keep either, then run `topo verify --stale`"
            }
        };
        Diagnostic::at(Code::Conflict, at..at + 7, "the file holds git conflict markers", fix)
    };
    if starts.is_empty() { &ends } else { &starts }.iter().map(report).collect()
}

/// `opener` is `<!--`, or a tag's `<name`.
pub fn unclosed(opener: &str, at: Range<usize>) -> Diagnostic {
    let (what, closer) = match opener {
        "<!--" => ("comment".to_owned(), "-->".to_owned()),
        tag => (format!("{tag}>"), format!("</{}>", &tag[1..])),
    };
    let message = format!("unclosed {what}: it hides the nodes after it");
    Diagnostic::at(
        Code::Unclosed,
        at,
        message,
        format!("close it with {closer}; if it is meant as text, write its < as &lt;"),
    )
}

pub fn unfinished_tag(at: Range<usize>) -> Diagnostic {
    let message = "this tag never ends: the file is cut off, or a quote in the tag is not closed";
    Diagnostic::at(Code::CutOff, at, message, "close the quote, or restore the rest of the file")
}

pub fn cut_off(text: &str) -> Diagnostic {
    let text = text.trim_end();
    let last_line = text.rfind(['\n', '\r']).map_or(0, |at| at + 1)..text.len();
    Diagnostic::at(
        Code::CutOff,
        last_line,
        "the file is cut off: it ends before </main>",
        "restore the rest; if no node is missing, end the graph with </main>",
    )
}

pub fn dropped_node(at: Range<usize>) -> Diagnostic {
    let fix = "close the <svg>, <math> or <frameset> before it; if that is meant as text, write its < as &lt;";
    Diagnostic::at(Code::LostNode, at, "a browser would not read this as a node", fix)
}

/// Any tag that, for want of a quote or a `>`, has run on over the start of a node.
pub fn runaway_tag(text: &str, span: Range<usize>) -> Option<Diagnostic> {
    let inside = span.start + 1;
    let swallowed = inside
        + ["<article", "<div", "<meta"]
            .iter()
            .find_map(|tag| find(text.get(inside..span.end)?, tag))?;
    let slots = tag::slots(text, span.clone());
    let is_quoted_there = |slot: &Slot| {
        slot.value
            .as_ref()
            .is_some_and(|value| value.contains(&swallowed) && tag::is_quoted(&text[value.clone()]))
    };
    if slots.iter().any(is_quoted_there) && quoting(text, &slots).is_none() {
        return None;
    }
    let fix = "close its quotes and end it with >; if it is meant as text, write its < as &lt;";
    Some(Diagnostic::at(
        Code::Quoting,
        span,
        "a quote or a > is missing: this tag runs on into the next element",
        fix,
    ))
}

/// The first slip in a tag that `topo` reads. After one, the rest of the tag means nothing.
pub fn in_tag(text: &str, span: &Range<usize>, slots: &[Slot]) -> Option<Diagnostic> {
    quoting(text, slots).or_else(|| ended_early(text, span)).or_else(|| duplicate(text, slots))
}

fn quoting(text: &str, slots: &[Slot]) -> Option<Diagnostic> {
    let mut previous: Option<(&Slot, &str)> = None;
    for slot in slots {
        let name = &text[slot.name.clone()];
        let value = slot.value.clone().map(|value| &text[value]);
        let is_a_name = name.chars().all(|c| c.is_alphanumeric() || "-_:.@–—".contains(c))
            && name.starts_with(|c: char| c.is_alphabetic() || c == '@');
        let may_be_bare = starts_with(name, "data-")
            || HTML_FLAGS.iter().any(|flag| flag.eq_ignore_ascii_case(name));
        let touches = previous.is_some_and(|(before, _)| before.whole().end == slot.name.start);
        // `a="1"data-b="2"` has one meaning. `a="echo "b="2""` does not.
        let is_stray = !is_a_name
            || (value.is_none() && !may_be_bare)
            || (touches && !starts_with(name, "data-") && name != "id");

        if is_stray {
            let last = slots.last().map_or(slot.name.end, |last| last.whole().end);
            return Some(match previous {
                Some((before, value)) => {
                    cut_short(&text[before.name.clone()], value, before.name.start..last)
                }
                None => Diagnostic::at(
                    Code::Quoting,
                    slot.whole(),
                    format!("stray word \"{name}\" in a tag"),
                    "write attributes as name=\"value\"",
                ),
            });
        }
        if let Some(value) = value.filter(|value| !tag::is_quoted(value)) {
            if value.contains(CURLY_QUOTES) {
                let message =
                    format!("{name} has curly quotes, which HTML does not read as quotes");
                return Some(Diagnostic::at(
                    Code::Quoting,
                    slot.whole(),
                    message,
                    "use straight quotes: \"",
                ));
            }
            if value.contains(['"', '\'', '=', '`', '<'])
                || COMMANDS.iter().any(|command| command.eq_ignore_ascii_case(name))
            {
                return Some(cut_short(name, value, slot.whole()));
            }
        }
        previous = value.map(|value| (slot, value)).or(previous);
    }
    None
}

fn cut_short(name: &str, value: &str, span: Range<usize>) -> Diagnostic {
    let (message, fix) = if !tag::is_quoted(value) {
        (
            format!("the value of {name} is unquoted, so it ends at the first space or >"),
            format!("put it in quotes: {name}=\"…\""),
        )
    } else if value.ends_with("=\"") || value.contains(">\n") || value.contains(">\r") {
        (
            format!("the closing quote of {name} is missing"),
            "end the value with the same straight quote that starts it".to_owned(),
        )
    } else {
        (
            format!(
                "a quote inside {name} cuts it short, to {}",
                crate::model::text::clip(value, 60)
            ),
            ESCAPE_IT.to_owned(),
        )
    };
    Diagnostic::at(Code::Quoting, span, message, fix)
}

fn duplicate(text: &str, slots: &[Slot]) -> Option<Diagnostic> {
    let mut seen = HashSet::with_capacity(slots.len());
    let slot =
        slots.iter().find(|slot| !seen.insert(text[slot.name.clone()].to_ascii_lowercase()))?;
    let message =
        format!("duplicate attribute {}: only the first is read", &text[slot.name.clone()]);
    Some(Diagnostic::at(Code::DuplicateAttribute, slot.whole(), message, "merge the two into one"))
}

/// The text from `start` to the next tag or comment.
fn loose_text(text: &str, start: usize) -> &str {
    let rest = &text[start..];
    let is_markup = |&at: &usize| {
        rest[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '/' | '!'))
    };
    &rest[..memchr::memchr_iter(b'<', rest.as_bytes()).find(is_markup).unwrap_or(rest.len())]
}

/// In `data-verify="grep "> 0" n">`, the tag is well formed, and the rest of it is page text.
fn ended_early(text: &str, span: &Range<usize>) -> Option<Diagnostic> {
    let after = loose_text(text, span.end).trim_end();
    let is_rest_of_tag = after.contains("\">")
        || after.contains("'>")
        || (after.contains("data-") && after.ends_with('>'));
    is_rest_of_tag.then(|| {
        let message = "a quote or a > ends this tag early, and the rest of it is read as text";
        Diagnostic::at(Code::Quoting, span.end - 1..span.end + after.len(), message, ESCAPE_IT)
    })
}

/// A node or hyperedge after `start` that is only text, because its `<` is missing or escaped.
pub fn node_as_text(text: &str, start: usize) -> Option<Diagnostic> {
    let after = loose_text(text, start);
    let at = after
        .find("class=")
        .filter(|&at| after[at..].contains("node") || after[at..].contains("hyperedge"))?;
    let message = "this looks like a node or a hyperedge, but is read as text";
    Some(Diagnostic::at(
        Code::LostNode,
        start + at..start + after.trim_end().len(),
        message,
        "start its tag with a plain <, and no space after it",
    ))
}
