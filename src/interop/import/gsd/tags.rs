//! Finds the tags of a GSD plan. The file only looks like XML: its text has bare `<` and `&`.

use std::collections::HashSet;

pub struct Tag<'a> {
    /// The name, in lower case.
    pub name: String,
    attributes: &'a str,
    /// The text between the tags, or `None` if the tag is never closed.
    pub content: Option<&'a str>,
    /// Where the tag starts in the text that was searched.
    pub offset: usize,
}

impl<'a> Tag<'a> {
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        let start = self.attributes.to_ascii_lowercase().find(&format!(" {name}="))?;
        let value = &self.attributes[start + name.len() + 2..];
        match value.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(&value[..1]).next(),
            None => value.split(' ').next(),
        }
    }
}

/// The outermost tags of `text`. A tag that is never closed is listed, and has nothing inside it.
pub fn outermost(text: &str) -> Vec<Tag<'_>> {
    let lower = text.to_ascii_lowercase();
    let (mut tags, mut never_closed, mut from) = (Vec::new(), HashSet::new(), 0);
    while let Some(offset) = lower[from..].find('<').map(|at| from + at) {
        from = offset + 1;
        let rest = &lower[from..];
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        let end = after.find(['>', '<']).filter(|&end| after[end..].starts_with('>'));
        // Prose mentions a tag in backticks, and a type such as `Array<Line>` follows a word.
        let is_prose = lower[..offset].ends_with(|c: char| c == '`' || c.is_alphanumeric());
        let is_a_tag = !is_prose && !name.is_empty() && after.starts_with([' ', '\n', '>']);
        let Some(end) = end.filter(|_| is_a_tag) else { continue };

        let attributes = &text[from + name.len()..][..end];
        from += name.len() + end + 1;
        let closing = format!("</{name}>");
        let length = (!never_closed.contains(name)).then(|| lower[from..].find(&closing)).flatten();
        let content = length.map(|length| &text[from..from + length]);
        match length {
            Some(length) => from += length + closing.len(),
            None => _ = never_closed.insert(name),
        }
        tags.push(Tag { name: name.to_owned(), attributes, content, offset });
    }
    tags
}

/// The content of the first tag called `name`.
pub fn content<'a>(tags: &[Tag<'a>], name: &str) -> Option<&'a str> {
    tags.iter().filter(|tag| tag.name == name).find_map(|tag| tag.content)
}

/// `text` with its entities decoded, and without the indent that all of its lines have.
pub fn plain(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min();
    let lines = text.lines().map(|line| &line[indent(line).min(margin.unwrap_or(0))..]);
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    let text = lines.collect::<Vec<_>>().join("\n").replace("<![CDATA[", "").replace("]]>", "");
    entities.iter().fold(text.trim().to_owned(), |text, (entity, c)| text.replace(entity, c))
}
