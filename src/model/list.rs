//! Lists of ids and paths, in the ways that people and models type them.

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::Value;

use super::{InvalidValue, Pattern};

const NOTHING: [&str; 6] = ["none", "(none)", "n/a", "-", "–", "—"];

/// Parses a list of ids. The graph checks later that each one names a node.
pub fn ids(text: &str) -> Result<Vec<String>, InvalidValue> {
    let text = text.trim();
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let items = match json(text) {
        Some(items) => items,
        None => split(bare.unwrap_or(text))?,
    };
    Ok(distinct(items.into_iter().map(|id| id.trim().to_owned()).filter(|id| !id.is_empty())))
}

pub fn paths(text: &str) -> Result<Vec<Pattern>, InvalidValue> {
    let text = text.trim();
    let items = match json(text) {
        Some(items) => items,
        None => split(bracketed(text).unwrap_or(text))?,
    };
    let patterns = items.iter().filter(|item| !item.is_empty()).map(|item| item.parse());
    Ok(distinct(patterns.collect::<Result<Vec<_>, _>>()?))
}

/// Parses a list of paths on the machine, as opposed to paths in the project.
pub fn outside_paths(text: &str) -> Result<Vec<String>, InvalidValue> {
    let paths = read(text.trim())?;
    let is_rooted =
        |path: &&String| *path == "~" || path.starts_with("~/") || path.starts_with(['/', '$']);
    match paths.iter().find(|path| !is_rooted(path) || path.contains('*')) {
        Some(path) => Err(InvalidValue::new(
            format!("\"{path}\" is not the path of one file or folder on this machine"),
            "start it with /, ~/ or a $VARIABLE, and use no *",
        )),
        None => Ok(paths),
    }
}

/// Joins the text of several lists into one list.
pub fn concat<T: AsRef<str>>(lists: &[T]) -> String {
    let plain = |list: &T| {
        json(list.as_ref().trim()).map_or_else(|| list.as_ref().to_owned(), |items| write(&items))
    };
    lists.iter().map(plain).collect::<Vec<_>>().join(" ")
}

/// Reads exactly what [`write`] wrote.
pub fn read(text: &str) -> Result<Vec<String>, InvalidValue> {
    json(text).map_or_else(|| split(text), Ok)
}

/// Writes `items` so that this module reads them back unchanged.
pub fn write<T: AsRef<str>>(items: &[T]) -> String {
    let items = || items.iter().map(AsRef::as_ref);
    if items().any(|item| item.contains('"')) {
        return Value::from_iter(items()).to_string();
    }
    let quote = |item: &str| {
        let plain = !item.contains(is_separator)
            && !item.starts_with(['[', '\'', '`', '“', '‘'])
            && !is_nothing(item);
        if plain { item.to_owned() } else { format!("\"{item}\"") }
    };
    items().map(quote).collect::<Vec<_>>().join(" ")
}

fn json(text: &str) -> Option<Vec<String>> {
    if !text.starts_with('[') {
        return None;
    }
    let item = |value| match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    serde_json::from_str::<Vec<Value>>(text).ok()?.into_iter().map(item).collect()
}

/// The text inside `[a.py, b.py]`. `None` for paths like `[id]` and `[id]/page.tsx [slug]`.
fn bracketed(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('[')?.strip_suffix(']')?;
    let mut depth = 0_usize;
    for c in inner.chars() {
        match c {
            '[' => depth += 1,
            ']' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    let route_parameter = !inner
        .trim_matches(['[', ']'])
        .trim_start_matches("...")
        .contains(|c| is_separator(c) || "/.'".contains(c));
    (!route_parameter).then_some(inner)
}

fn split(text: &str) -> Result<Vec<String>, InvalidValue> {
    let mut items = Vec::new();
    let mut rest = text.trim_start_matches(is_separator);
    while let Some(first) = rest.chars().next() {
        if let Some(close) = closing_quote(first) {
            let (item, after) = rest[first.len_utf8()..].split_once(close).ok_or_else(|| {
                InvalidValue::new(
                    format!("the quote {first} in this list is never closed"),
                    format!("close it with {close}"),
                )
            })?;
            items.push(item.to_owned());
            rest = after;
        } else {
            let (item, after) = rest.split_at(rest.find(is_separator).unwrap_or(rest.len()));
            if !is_nothing(item) {
                items.push(item.to_owned());
            }
            rest = after;
        }
        rest = rest.trim_start_matches(is_separator);
    }
    Ok(items)
}

fn closing_quote(open: char) -> Option<char> {
    match open {
        '"' | '\'' | '`' => Some(open),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '\u{200b}' | '\u{feff}')
}

pub(super) fn is_nothing(item: &str) -> bool {
    NOTHING.iter().any(|word| item.eq_ignore_ascii_case(word))
}

fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    if items.len() > 1 {
        let mut seen = HashSet::new();
        items.retain(|item| seen.insert(item.clone()));
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path_list(text: &str) -> Vec<String> {
        paths(text).unwrap().iter().map(Pattern::to_string).collect()
    }

    #[test]
    fn every_way_to_type_two_ids() {
        for typed in [
            "a b",
            "a,b",
            "a, b,",
            "a; b",
            "\n a\n b\n",
            "a\u{a0}b",
            "a b a",
            "[a, b]",
            "['a', 'b']",
            r#"["a","b"]"#,
            "- a\n- b",
            "`a` `b`",
        ] {
            assert_eq!(ids(typed).unwrap(), ["a", "b"], "{typed}");
        }
        assert_eq!(ids("[1, 2.5]").unwrap(), ["1", "2.5"]);
    }

    #[test]
    fn every_way_to_type_nothing() {
        for typed in ["", " ", "none", "None", "-", "—", "[]", "[ ]", "n/a", "(none)"] {
            assert!(ids(typed).unwrap().is_empty(), "{typed}");
            assert!(paths(typed).unwrap().is_empty(), "{typed}");
        }
    }

    #[test]
    fn brackets_in_a_path_are_ordinary() {
        assert_eq!(path_list("[id]/page.tsx app/[slug]"), ["[id]/page.tsx", "app/[slug]"]);
        assert_eq!(path_list("[[...slug]]"), ["[[...slug]]"]);
        assert_eq!(path_list("[a.py, app/[id]/b.py]"), ["a.py", "app/[id]/b.py"]);
        assert_eq!(path_list("[a.py]"), ["a.py"]);
    }

    #[test]
    fn quotes_keep_a_path_whole() {
        assert_eq!(
            path_list(r#""My Docs/a.md", 'b,c' it's.md"#),
            ["My Docs/a.md", "b,c", "it's.md"]
        );
        assert!(paths("\"My Docs/a.md").is_err());
    }

    #[test]
    fn awkward_paths_are_written_to_read_back() {
        for items in [&["a b", "c,d"][..], &["say \"hi\"", "x"], &["none"], &["[a.py]"], &["'a"]] {
            assert_eq!(path_list(&write(items)), items);
        }
    }
}
