//! Quotes outside text in Markdown, so that it cannot be mistaken for the surrounding markup.

/// A run of at least `least` backticks, longer than any run in `text`.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

pub fn code(text: impl AsRef<str>) -> String {
    let text = super::text::one_line(text.as_ref());
    let ticks = ticks(&text, 1);
    if ticks.len() == 1 { format!("`{text}`") } else { format!("{ticks} {text} {ticks}") }
}

pub fn fenced(language: &str, text: impl AsRef<str>) -> String {
    let (text, ticks) = (text.as_ref(), ticks(text.as_ref(), 3));
    format!("{ticks}{language}\n{}\n{ticks}", text.trim_end_matches('\n'))
}

/// Escapes `text` for the middle of a line, so that it cannot start a tag or a link.
pub fn inline(text: &str) -> String {
    super::text::one_line(text).replace('<', "\\<").replace("](", "]\\(")
}

/// Escapes all markup and mentions, for text that others will render, even in a table cell.
pub fn plain(text: impl AsRef<str>) -> String {
    let mut plain = String::new();
    for c in super::text::one_line(text.as_ref()).chars() {
        plain.extend("\\`*_[]<>|&#~".contains(c).then_some('\\'));
        plain.push(c);
        plain.extend((c == '@').then_some('\u{2060}'));
    }
    plain
}

/// The contents of the code block, if all of `text` is one fenced block.
pub fn unfenced(text: &str) -> Option<&str> {
    let (_, body) = text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n')?;
    Some(body).filter(|body| !body.lines().any(|line| line.starts_with("```")))
}
