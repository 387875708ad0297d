//! spec-kit's task ids, such as `T012` and `T012-T015`.

use std::ops::RangeInclusive;

/// The id or range of ids that `text` starts with: `T011a`, `T028'`, `T029–T034`.
pub fn ids(text: &str) -> Option<(&str, RangeInclusive<u32>)> {
    let (first, rest) = one_id(text)?;
    let to = ["–", "—", "-", "..", " – ", " to ", " through "];
    let last = to.iter().find_map(|to| one_id(rest.strip_prefix(to)?));
    let (last, rest) = last.filter(|(last, _)| *last > first).unwrap_or((first, rest));
    Some((&text[..text.len() - rest.len()], first..=last))
}

fn one_id(text: &str) -> Option<(u32, &str)> {
    let digits = text.strip_prefix('T')?;
    let digits = digits.strip_prefix('-').unwrap_or(digits);
    let mut rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = digits[..digits.len() - rest.len()].parse().ok()?;
    while let Some(part) = rest.strip_prefix('.').filter(|it| it.starts_with(char::is_numeric)) {
        rest = part.trim_start_matches(char::is_numeric);
    }
    rest = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let primed = rest.trim_start_matches(['\'', '′', '’']);
    // "T005's tests" names T005.
    Some((number, if primed.starts_with(char::is_alphabetic) { rest } else { primed }))
}
