//! The marks that start an item of a Markdown list: its bullet and its checkbox.

use crate::model::Status;

/// Enough for `[in progress]`.
const MARK_BYTES: usize = 12;

/// Whether the line is numbered, and what follows its bullet or number.
pub fn bullet(content: &str) -> (bool, &str) {
    let digits = content.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = digits.strip_prefix(['.', ')']).filter(|_| digits.len() < content.len());
    let rest = numbered.or(content.strip_prefix(['-', '*', '+', '•', '–']));
    match rest.filter(|rest| rest.starts_with(|c: char| c.is_whitespace() || c == '[')) {
        Some(rest) => (numbered.is_some(), rest.trim_start()),
        None => (false, content),
    }
}

/// Splits `item` into the text in its leading brackets and the text after them.
pub fn checkbox(item: &str) -> Option<(&str, &str)> {
    let (mark, text) = item.strip_prefix('[')?.split_once(']')?;
    // `[x](url)` is a link, and `[x]: url` defines one.
    let is_link = !mark.trim().is_empty() && text.starts_with(['(', ':']);
    (!is_link && mark.len() <= MARK_BYTES && !text.trim().is_empty())
        .then(|| (mark.trim(), text.trim()))
}

pub fn status(mark: &str) -> Option<Status> {
    match mark {
        "" | "/" | ">" | "?" | "!" => Some(Status::Todo),
        "x" | "X" | "✓" | "✔" | "✅" => Some(Status::Done),
        "~" | "-" => Some(Status::Killed),
        _ => None,
    }
}

/// A list line without its bullet and checkbox.
pub fn without_marks(line: &str) -> &str {
    let item = bullet(line.trim()).1;
    checkbox(item).filter(|(mark, _)| status(mark).is_some()).map_or(item, |(_, text)| text)
}
