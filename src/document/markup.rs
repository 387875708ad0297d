//! Generates markup. User text is escaped so that it is not parsed as HTML and stays on one line.

use super::html::{escape, start_tag};

use super::records;
use crate::model::{Attribute, Criterion, Hyperedge, Node, Setting};

pub const INDENT: &str = "  ";

/// Escapes an element's text, including a space at either end, which would otherwise be trimmed.
pub fn prose(text: &str) -> String {
    let mut escaped = escape(text);
    if escaped.ends_with(' ') {
        escaped.replace_range(escaped.len() - 1.., "&#32;");
    }
    if escaped.starts_with(' ') {
        escaped.replace_range(..1, "&#32;");
    }
    escaped
}

pub fn heading(node: &Node) -> String {
    if node.title.is_empty() {
        node.id.to_string()
    } else {
        prose(&format!("{} — {}", node.id, node.title))
    }
}

pub fn title(node: &Node) -> String {
    format!("<h3>{}</h3>", heading(node))
}

pub fn objective(node: &Node) -> String {
    format!("<p class=\"objective\">{}</p>", prose(&node.objective))
}

/// The lines of a node's `<article>`.
pub fn article(node: &Node) -> Vec<String> {
    let data: Vec<_> = Attribute::ALL
        .iter()
        .filter_map(|&name| Some((format!("data-{name}"), node.get(name)?)))
        .collect();
    let attributes = [("class", "node"), ("id", node.id.as_str())]
        .into_iter()
        .chain(data.iter().map(|(name, value)| (&name[..], &value[..])));
    let contents = [title(node)]
        .into_iter()
        .chain((!node.objective.is_empty()).then(|| objective(node)))
        .chain(node.records.iter().map(records::write));

    let mut lines = vec![start_tag("article", attributes)];
    lines.extend(contents.map(|line| format!("{INDENT}{line}")));
    lines.push("</article>".into());
    lines
}

pub fn hyperedge(hyperedge: &Hyperedge) -> String {
    let lists = hyperedge.lists().map(|(name, ids)| (format!("data-{name}"), ids.join(" ")));
    let attributes = [
        ("class", "hyperedge"),
        ("data-id", &hyperedge.id[..]),
        ("data-kind", &hyperedge.kind[..]),
    ];
    start_tag(
        "div",
        attributes.into_iter().chain(lists.iter().map(|(name, ids)| (&name[..], &ids[..]))),
    ) + "</div>"
}

pub fn criterion_attributes(criterion: &Criterion) -> [(&'static str, Option<&str>); 3] {
    [
        ("data-source", Some(criterion.source.as_str())),
        ("data-capability", criterion.capability.as_deref()),
        ("data-adjusted", criterion.adjusted.as_deref()),
    ]
}

pub fn criterion(criterion: &Criterion) -> String {
    let own =
        criterion_attributes(criterion).map(|(name, value)| (name, value.unwrap_or_default()));
    let tag = start_tag(
        "li",
        [("class", "criterion"), ("id", criterion.id.as_str())].into_iter().chain(own),
    );
    format!("{tag}{}</li>", prose(&criterion.text))
}

pub fn setting(setting: Setting, value: &str) -> String {
    start_tag("meta", [("name", &format!("th:{setting}")[..]), ("content", value)])
}
