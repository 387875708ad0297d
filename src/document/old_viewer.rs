//! Finds the viewer that the Python scripts put in their files, so that it can be replaced.
//!
//! That viewer is a `<style>`, a `<header>`, `#stage` and a `<script>`, around a hidden
//! `main#graph`. A file without `#stage` has no such viewer. If there are several styles or
//! scripts, those that never mention the graph are the author's, and are kept.

use std::ops::Range;

use super::parse::{Extent, ParsedHtml};

const MENTIONS: [&str; 3] = ["stage", "graph", ".node"];

/// The ranges of text that make up the old viewer, if there is one.
pub fn find(text: &str, parsed: &ParsedHtml, main: &Extent) -> Vec<Range<usize>> {
    let main = main.whole();
    let ours = match &parsed.viewer {
        (Some(start), Some(end)) => start.start..end.end,
        _ => 0..0,
    };
    let outside: Vec<_> = parsed
        .extents()
        .filter(|(_, extent)| {
            !main.contains(&extent.open.start) && !ours.contains(&extent.open.start)
        })
        .filter_map(|(id, extent)| {
            Some((parsed.html.tree.get(*id)?.value().as_element()?, extent.whole()))
        })
        .collect();
    let Some((_, stage)) = outside.iter().find(|(element, _)| element.attr("id") == Some("stage"))
    else {
        return Vec::new();
    };

    let named = |name: &'static str| {
        let is_data = |kind: &str| kind.contains("json");
        let elements = outside.iter().filter(move |(element, _)| {
            element.name() == name && !element.attr("type").is_some_and(is_data)
        });
        elements
            .map(|(_, span)| span.clone())
            .filter(|span| !stage.contains(&span.start) && !span.contains(&stage.start))
    };
    let drawing = |name| {
        let is_alone = named(name).count() == 1;
        named(name).filter(move |span| {
            is_alone || MENTIONS.iter().any(|word| text[span.clone()].contains(word))
        })
    };
    let mut parts: Vec<_> =
        named("header").take(1).chain(drawing("style")).chain(drawing("script")).collect();
    match stage.contains(&main.start) {
        true => {
            parts.extend([stage.start..text[..main.start].trim_end().len(), main.end..stage.end])
        }
        false => parts.push(stage.clone()),
    }
    // Drop parts that are nested in another part.
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|inner, outer| inner.start < outer.end);
    parts
}
