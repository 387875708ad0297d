//! Detects typos that a browser silently accepts, but that lose a node, an edge or part of a gate.

use std::collections::HashSet;
use std::ops::Range;

use super::tag::{self, Slot};
use crate::model::{Attribute, Code, Diagnostic};

pub const CURLY_QUOTES: [char; 8] = ['“', '”', '‘', '’', '„', '«', '»', '″'];
const ESCAPE_IT: &str = "write a quote inside a value as &quot; \
    (a backslash does not escape it), or let `topo set` write the value";
const CLOSE_IT: &str = "end the value with the same straight quote that starts it";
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
                "resolve the conflict and remove the markers; \
                 of two receipts keep either, then run `topo verify --stale`"
            }
        };
        Diagnostic::at(Code::Conflict, at..at + 7, "the file holds git conflict markers", fix)
    };
    if starts.is_empty() { &ends } else { &starts }.iter().map(report).collect()
}

/// The error for an unclosed comment or element. `opener` is `<!--`, or a tag's `<name`.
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

/// Reports a tag that is missing a quote or a `>`, and so includes the start of a node.
pub fn unterminated_tag(text: &str, span: Range<usize>) -> Option<Diagnostic> {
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

/// Reports the first syntax error in a tag. The rest of the tag is unreliable after one.
pub fn in_tag(text: &str, span: &Range<usize>, slots: &[Slot]) -> Option<Diagnostic> {
    quoting(text, slots).or_else(|| ended_early(text, span)).or_else(|| duplicate(text, slots))
}

fn quoting(text: &str, slots: &[Slot]) -> Option<Diagnostic> {
    (0..slots.len())
        .find_map(|nth| stray(text, slots, nth).or_else(|| bad_quotes(text, &slots[nth])))
}

/// Reports a word that is not an attribute. It was most likely meant as part of the previous value.
fn stray(text: &str, slots: &[Slot], nth: usize) -> Option<Diagnostic> {
    let (slot, name) = (&slots[nth], &text[slots[nth].name.clone()]);
    let is_a_name = name.starts_with(|c: char| c.is_alphabetic() || c == '@')
        && name.chars().all(|c| c.is_alphanumeric() || "-_:.@–—".contains(c));
    let is_ours = starts_with(name, "data") || name == "id";
    let may_be_bare =
        starts_with(name, "data-") || HTML_FLAGS.iter().any(|flag| flag.eq_ignore_ascii_case(name));
    let before = slots[..nth].last();
    // `a="1"data-b="2"` is unambiguous. `a="echo "b="2""` is not.
    let touches = before.is_some_and(|before| before.whole().end == slot.name.start);
    if is_a_name && (slot.value.is_some() || may_be_bare) && (is_ours || !touches) {
        return None;
    }
    Some(match before.and_then(|before| Some((before.name.clone(), before.value.clone()?))) {
        Some((owner, value)) if touches || !is_ours => truncated_value(
            &text[owner.clone()],
            &text[value],
            owner.start..slots.last()?.whole().end,
        ),
        _ => Diagnostic::at(
            Code::Quoting,
            slot.whole(),
            format!("stray word {name} in a tag"),
            "write each attribute as name=\"value\"",
        ),
    })
}

fn bad_quotes(text: &str, slot: &Slot) -> Option<Diagnostic> {
    let (name, value) = (&text[slot.name.clone()], &text[slot.value.clone()?]);
    let report = |message, fix| Some(Diagnostic::at(Code::Quoting, slot.whole(), message, fix));
    if tag::is_quoted(value) {
        // In `a="1' b='2"`, the quotes pair up, and b is part of a's value.
        let runs_on = value.starts_with('"')
            && ["'", "”"].iter().any(|quote| has_attribute_after(value, quote));
        runs_on.then(|| report(format!("the closing quote of {name} is missing"), CLOSE_IT))?
    } else if value.contains(CURLY_QUOTES) {
        report(
            format!("{name} has curly quotes, which HTML does not read as quotes"),
            "use straight quotes: \"",
        )
    } else {
        let is_command = COMMANDS.iter().any(|command| command.eq_ignore_ascii_case(name));
        (is_command || value.contains(['"', '\'', '=', '`', '<']))
            .then(|| truncated_value(name, value, slot.whole()))
    }
}

/// The attributes to remove when a node's attribute `name` is rewritten: its misspellings, and
/// words of its old value that a misplaced quote turned into attributes.
pub fn leftover_attributes<'a>(text: &str, slots: &'a [Slot], name: &str) -> Vec<&'a Slot> {
    let name_of = |slot: &Slot| text[slot.name.clone()].to_ascii_lowercase();
    let Some(attribute) = Attribute::named(name) else { return Vec::new() };
    let is_misspelling = |slot: &&Slot| {
        Attribute::named(&name_of(slot)).is_none()
            && Attribute::resembling(&name_of(slot)) == Some(attribute)
    };
    let own = slots.iter().position(|slot| name_of(slot) == name).unwrap_or(slots.len());
    let is_spilled = |slot: &&Slot| {
        !name_of(slot).starts_with("data-") && !matches!(&*name_of(slot), "id" | "class")
    };
    let spilled: Vec<_> = slots.iter().skip(own + 1).take_while(is_spilled).collect();
    match !spilled.is_empty() && quoting(text, &slots[own..=own + spilled.len()]).is_some() {
        true => spilled,
        false => slots.iter().filter(is_misspelling).collect(),
    }
}

fn truncated_value(name: &str, value: &str, span: Range<usize>) -> Diagnostic {
    let (message, fix) = if !tag::is_quoted(value) {
        (
            format!("the value of {name} is unquoted, so it ends at the first space or >"),
            format!("put it in quotes: {name}=\"…\""),
        )
    } else if value.ends_with("=\"") || value.contains(">\n") || value.contains(">\r") {
        (format!("the closing quote of {name} is missing"), CLOSE_IT.to_owned())
    } else {
        (
            format!(
                "a quote inside {name} truncates it to {}",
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

/// Whether `text` contains `before` followed by a node attribute's name and `=`.
fn has_attribute_after(text: &str, before: &str) -> bool {
    let is_ours = |at: usize| {
        text[at..].split_once('=').is_some_and(|(name, _)| Attribute::named(name).is_some())
    };
    text.match_indices("data-")
        .any(|(at, _)| text[..at].trim_end().ends_with(before) && is_ours(at))
}

/// The text from `start` to the next tag or comment.
fn loose_text(text: &str, start: usize) -> &str {
    let rest = &text[start..];
    &rest[..find_markup(rest).unwrap_or(rest.len())]
}

/// The start of the first tag or comment.
pub fn find_markup(text: &str) -> Option<usize> {
    memchr::memchr_iter(b'<', text.as_bytes()).find(|&at| {
        text[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '/' | '!'))
    })
}

/// Reports a tag like `data-verify="grep "> 0" n">`, which ends early and leaves the rest as text.
fn ended_early(text: &str, span: &Range<usize>) -> Option<Diagnostic> {
    let after = loose_text(text, span.end).trim_end();
    let is_rest_of_tag =
        after.contains("\">") || after.contains("'>") || has_attribute_after(after, "");
    is_rest_of_tag.then(|| {
        let message = "a quote or a > ends this tag early, and the rest of it is read as text";
        Diagnostic::at(Code::Quoting, span.end - 1..span.end + after.len(), message, ESCAPE_IT)
    })
}

/// Reports a node or hyperedge in `span` that was parsed as text because of a typo near its `<`.
pub fn node_as_text(text: &str, span: Range<usize>) -> Option<Diagnostic> {
    let stretch = text.get(span.clone())?;
    let class = stretch.find("class=")?;
    let value = stretch[class + "class=".len()..].trim_start_matches(['"', '\'']);
    (value.starts_with("node") || value.starts_with("hyperedge")).then(|| {
        let message = "this looks like a node or a hyperedge, but is not read as one";
        Diagnostic::at(
            Code::LostNode,
            span.start + class..span.end,
            message,
            "begin its tag with a plain < and the element's name, as in <article",
        )
    })
}
