//! Small helpers for formatting messages.

use std::fmt::Display;

/// How many entries a list shows before "and N more".
pub const SHORT_LIST: usize = 8;

/// Joins `items` with commas, and counts whatever is past [`SHORT_LIST`].
pub fn some<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    some_joined(items, ", ")
}

pub fn some_joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(SHORT_LIST), separator);
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `1 node`, `2 nodes`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `limit` characters, with an ellipsis if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Whether `c` is a control character, or changes the direction of the text around it.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without anything that a terminal would act on. Colour and cursor sequences are dropped,
/// and other control characters, apart from tabs and line ends, are shown as `\u{fffd}`.
pub fn printable(text: &str) -> String {
    let shown = |(at, c): (usize, char)| match c {
        // Only `ESC [` is left for anstream. Other sequences hold any text, and could hide a gate.
        '\x1b' if text[at..].starts_with("\x1b[") => Some(c),
        '\r' if text[at..].starts_with("\r\n") => None,
        '\r' | '\n' => Some('\n'),
        c if c != '\t' && is_terminal_control(c) => Some('\u{fffd}'),
        c => Some(c),
    };
    anstream::adapter::strip_str(&text.char_indices().filter_map(shown).collect::<String>())
        .to_string()
}

/// [`printable`], on one line.
pub fn one_line(text: &str) -> String {
    let text = printable(text);
    if text.contains('\n') {
        join(text.lines().map(str::trim).filter(|line| !line.is_empty()), " ")
    } else {
        text
    }
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let reach = word.len().div_ceil(3).min(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= reach)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= reach && distance < word.len().max(1))
        .min()
        .map(|(_, candidate)| candidate)
}

/// Whether `typed` is close enough to `name` to be a typo rather than a custom name. The first
/// letters must match, so `date` and `rate` are not typos of `gate`.
pub fn is_typo(typed: &str, name: &str) -> bool {
    let reach = if name.len() >= 7 { 2 } else { 1 };
    typed.len().abs_diff(name.len()) <= reach
        && typed.bytes().next() == name.bytes().next()
        && strsim::osa_distance(typed, name) <= reach
}

/// Validates and trims an agent's or a person's name for use in records.
pub fn name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    if name.is_empty() || name.contains(char::is_control) {
        Err("a name is one line of text")
    } else {
        Ok(name.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_counted() {
        assert_eq!(some(1..=3), "1, 2, 3");
        assert_eq!(some(1..=11), "1, 2, 3, 4, 5, 6, 7, 8 and 3 more");
    }

    #[test]
    fn control_characters_are_replaced() {
        assert_eq!(
            printable("ls\x1b]; rm x\x07\r\n\u{202e}"),
            "ls\u{fffd}]; rm x\u{fffd}\n\u{fffd}"
        );
        assert_eq!(printable("\x1b[1;31mréd\x1b[0m\t\u{9b}"), "réd\t\u{fffd}");
        assert_eq!(one_line("a\n   b\rc"), "a b c");
    }

    #[test]
    fn only_close_words_are_suggested() {
        let ids = ["middleware", "users", "orders"];
        assert_eq!(nearest("midleware", ids), Some("middleware"));
        assert_eq!(nearest("Users", ids), Some("users"));
        assert_eq!(nearest("billing", ids), None);
        assert_eq!(nearest("x", ["a"]), None);
    }
}
