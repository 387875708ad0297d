//! Lengths of time, written `90s`, `10m` or `1h30m`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bitcode::{Decode, Encode};

use super::InvalidValue;

const UNITS: [(u64, &[&str]); 5] = [
    (86_400_000, &["d", "day", "days"]),
    (3_600_000, &["h", "hr", "hrs", "hour", "hours"]),
    (60_000, &["m", "min", "mins", "minute", "minutes"]),
    (1_000, &["s", "", "sec", "secs", "second", "seconds"]),
    (1, &["ms"]),
];

/// Far enough for any job, and near enough to add to any clock.
const LONGEST_MILLIS: f64 = 365.0 * 86_400_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Span {
    millis: u64,
}

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self { millis: minutes * 60_000 }
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.millis)
    }
}

impl FromStr for Span {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        parse(&text.to_ascii_lowercase()).ok_or_else(|| {
            InvalidValue::new(
                format!("\"{text}\" is not a length of time"),
                "write it as 90s, 10m or 1h30m, up to 365d",
            )
        })
    }
}

fn parse(text: &str) -> Option<Span> {
    let mut rest = text.trim();
    let mut millis = 0.0;
    while !rest.is_empty() {
        let (number, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after, char::is_alphabetic);
        let (size, _) = UNITS.iter().find(|(_, names)| names.contains(&unit))?;
        // A bare number is seconds only when it stands alone: `1m30` and `1 000` are refused.
        if unit.is_empty() && number != text.trim() {
            return None;
        }
        millis += number.parse::<f64>().ok()? * *size as f64;
        rest = after;
    }
    (1.0..=LONGEST_MILLIS).contains(&millis).then_some(Span { millis: millis.round() as u64 })
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    let (head, tail) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    (head, tail.trim_start())
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = UNITS.iter().find(|(size, _)| self.millis.is_multiple_of(*size));
        let (size, names) = whole.unwrap_or(&UNITS[4]);
        write!(f, "{}{}", self.millis / size, names[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_lengths_of_time() {
        for (typed, written) in [
            ("90s", "90s"),
            ("90", "90s"),
            ("120s", "2m"),
            ("1h30m", "90m"),
            ("1.5 Hours", "90m"),
            ("250ms", "250ms"),
        ] {
            assert_eq!(typed.parse::<Span>().unwrap().to_string(), written);
        }
    }

    #[test]
    fn refuses_what_is_no_length_of_time() {
        for typed in ["", "0", "-1s", "soon", "10x", "1m30", "1..2s", "99999999999999999999d"] {
            assert!(typed.parse::<Span>().is_err(), "{typed}");
        }
    }
}
