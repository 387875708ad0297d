//! Small pieces of HTML: escaped text, tags and classes.

use scraper::node::Element;
use std::fmt::Write;

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            // Escaped because the parser reports `data-x=` after a lone quote as a quoting error.
            '-' if escaped
                .strip_suffix("data")
                .is_some_and(|before| before.trim_end().ends_with(['\'', '”'])) =>
            {
                escaped.push_str("&#45;")
            }
            c if c.is_ascii_control() => drop(write!(escaped, "&#{};", u32::from(c))),
            c => escaped.push(c),
        }
    }
    escaped
}

/// Formats a start tag, omitting blank attributes.
pub fn start_tag<'a>(
    name: &str,
    attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let attributes = attributes.into_iter().filter(|(_, value)| !value.is_empty());
    attributes.fold(format!("<{name}"), |tag, (name, value)| tag + " " + &attribute(name, value))
        + ">"
}

pub fn attribute(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", escape(value))
}

/// Replaces `Element::has_class`, which interns every class of every element that it checks.
pub fn has_class(element: &Element, class: &str) -> bool {
    element.attrs().any(|(name, value)| {
        name == "class"
            && value.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case(class))
    })
}
