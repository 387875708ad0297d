//! Finds the position of each attribute within one start tag. html5ever decodes the values.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Slot {
    pub name: Range<usize>,
    /// The value, including any quotes. `None` for an attribute with no `=`.
    pub value: Option<Range<usize>>,
}

impl Slot {
    pub fn whole(&self) -> Range<usize> {
        self.name.start..self.value.as_ref().map_or(self.name.end, |value| value.end)
    }
}

/// The attributes of the tag at `span`, split as the HTML tokenizer splits them.
pub fn slots(text: &str, span: Range<usize>) -> Vec<Slot> {
    each_slot(text, span).collect()
}

/// The same for a `span` that may go on past the tag's end.
pub fn each_slot(text: &str, span: Range<usize>) -> impl Iterator<Item = Slot> {
    let bytes = text.as_bytes();
    let end = span.end.saturating_sub(1);
    let skip = move |from: usize, keep: &dyn Fn(u8) -> bool| {
        (from..end).find(|&at| !keep(bytes[at])).unwrap_or(end)
    };
    let is_gap = |byte: u8| byte.is_ascii_whitespace() || byte == b'/';

    let mut at = skip(span.start + 2, &|byte| !is_gap(byte) && byte != b'>');
    std::iter::from_fn(move || {
        at = skip(at, &is_gap);
        if at >= end || bytes[at] == b'>' {
            return None;
        }
        let name = at..skip(at + 1, &|byte| !is_gap(byte) && !matches!(byte, b'=' | b'>'));
        at = skip(name.end, &|byte| byte.is_ascii_whitespace());
        let value = (bytes[at] == b'=').then(|| {
            let start = skip(at + 1, &|byte| byte.is_ascii_whitespace());
            at = match bytes[start] {
                quote @ (b'"' | b'\'') => end.min(skip(start + 1, &|byte| byte != quote) + 1),
                _ => skip(start, &|byte| !byte.is_ascii_whitespace() && byte != b'>'),
            };
            start..at
        });
        Some(Slot { name, value })
    })
}

pub fn find<'a>(text: &str, slots: &'a [Slot], name: &str) -> Option<&'a Slot> {
    slots.iter().find(|slot| text[slot.name.clone()].eq_ignore_ascii_case(name))
}

pub fn is_quoted(value: &str) -> bool {
    value.starts_with(['"', '\''])
}
