//! The paths that nodes declare: a file, a folder or a glob, always inside the workdir.

use std::fmt;
use std::str::FromStr;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::InvalidValue;

/// A declared path in normal form: forward slashes, no `.` or `..` parts, no line anchor. `.` is
/// the whole workdir. A trailing slash is kept, because it marks a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Encode, Decode)]
pub struct Pattern(String);

impl Pattern {
    pub fn everything() -> Self {
        Self(".".into())
    }

    /// A pattern that matches the file `name`: the name itself where possible. A character that a
    /// pattern cannot contain, or would misread, becomes `?`.
    pub fn for_file(name: &str) -> Self {
        let is_awkward = |c: char| c.is_control() || matches!(c, '*' | '\\');
        let plain = name.replace(is_awkward, "?");
        match plain.parse::<Self>() {
            Ok(pattern) if pattern.0 == plain && !plain.contains('\u{fffd}') => pattern,
            _ => Self(plain.replace([':', '#', '~', '\u{fffd}'], "?")),
        }
    }

    /// The path without a trailing slash; empty for the whole workdir.
    pub fn path(&self) -> &str {
        if self.0 == "." { "" } else { self.0.trim_end_matches('/') }
    }

    pub fn is_glob(&self) -> bool {
        self.0.contains(['*', '?'])
    }

    /// The text before the first wildcard.
    pub fn literal_prefix(&self) -> &str {
        self.path().split(['*', '?']).next().unwrap_or_default()
    }

    /// The suffix shared by every file that the pattern matches.
    pub fn literal_suffix(&self) -> &str {
        let last = self.path().rsplit(['*', '?', '/']).next().unwrap_or_default();
        if self.may_be_folder() { "" } else { last }
    }

    /// The deepest path that contains everything this pattern can match.
    pub fn base(&self) -> &str {
        match self.is_glob() {
            true => self.literal_prefix().rsplit_once('/').map_or("", |(folder, _)| folder),
            false => self.path(),
        }
    }

    /// Whether `path` is what the pattern names, or lies in a folder that it names.
    pub fn covers(&self, path: &str) -> bool {
        if !self.is_glob() {
            return is_within(path, self.path());
        }
        meet_paths(&self.pieces(true), &literal(path))
    }

    /// Whether the pattern could cover anything in `folder`.
    pub fn reaches_into(&self, folder: &str) -> bool {
        let mut below = literal(folder);
        below.push(GlobPiece::Any);
        meet_paths(&self.pieces(true), &below)
    }

    /// Whether some path could match both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        let holds =
            |outer: &Self, inner: &Self| !outer.is_glob() && is_within(inner.base(), outer.path());
        holds(self, other)
            || holds(other, self)
            || ((self.is_glob() || other.is_glob())
                && meet_paths(
                    &self.pieces(self.may_be_folder()),
                    &other.pieces(other.may_be_folder()),
                ))
    }

    /// Guesses without reading the disk: a name with an extension counts as a file. Otherwise
    /// `**/*.py` would overlap `README.md`, through `README.md/x.py`.
    fn may_be_folder(&self) -> bool {
        let name = self.0.rsplit('/').next().unwrap_or_default();
        !name.trim_start_matches('.').contains('.')
    }

    fn pieces(&self, and_below: bool) -> Vec<GlobPiece<PathSegment>> {
        let letter = |c| match c {
            '*' => GlobPiece::Any,
            '?' => GlobPiece::One(None),
            c => GlobPiece::One(Some(c)),
        };
        let mut pieces = Vec::new();
        for name in self.path().split('/').filter(|name| !name.is_empty()) {
            // `src/**.py` can only mean `src/**/*.py`.
            if name.starts_with("**") {
                pieces.push(GlobPiece::Any);
            }
            if name != "**" {
                pieces.push(GlobPiece::One(name.chars().map(letter).collect()));
            }
        }
        pieces.extend(and_below.then_some(GlobPiece::Any));
        pieces
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// One element of a glob: any number of items, or exactly one. In a path the items are names. In a
/// name they are characters, and `None` matches any character.
enum GlobPiece<T> {
    Any,
    One(T),
}

type PathSegment = Vec<GlobPiece<Option<char>>>;

fn literal(path: &str) -> Vec<GlobPiece<PathSegment>> {
    path.split('/')
        .map(|name| GlobPiece::One(name.chars().map(|c| GlobPiece::One(Some(c))).collect()))
        .collect()
}

fn meet_paths(a: &[GlobPiece<PathSegment>], b: &[GlobPiece<PathSegment>]) -> bool {
    meet(a, b, |a, b| meet(a, b, |a, b| a.is_none() || b.is_none() || a == b))
}

/// Whether one sequence can match both `a` and `b`, by dynamic programming over their prefixes.
fn meet<T>(a: &[GlobPiece<T>], b: &[GlobPiece<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    let is_any = |piece: Option<&GlobPiece<T>>| matches!(piece, Some(GlobPiece::Any));
    let mut row = vec![false; b.len() + 1];
    let mut next = row.clone();
    row[0] = true;
    for i in 0..=a.len() {
        for j in 0..=b.len() {
            if !row[j] {
                continue;
            }
            if is_any(a.get(i)) || is_any(b.get(j)) {
                next[j] = true;
                if j < b.len() {
                    row[j + 1] = true;
                }
            } else if let (Some(GlobPiece::One(x)), Some(GlobPiece::One(y))) = (a.get(i), b.get(j))
            {
                next[j + 1] |= agree(x, y);
            }
        }
        if i < a.len() {
            std::mem::swap(&mut row, &mut next);
            next.fill(false);
        }
    }
    row[b.len()]
}

impl FromStr for Pattern {
    type Err = InvalidValue;

    fn from_str(typed: &str) -> Result<Self, InvalidValue> {
        let outside = || {
            InvalidValue::new(
                format!("the path \"{typed}\" is outside the workdir"),
                "name it from the workdir down, or move th:workdir up to a folder that holds it",
            )
        };
        if typed.contains('\0') {
            return Err(InvalidValue::new("a path holds a NUL character", "remove it"));
        }
        let slashed = typed.replace('\\', "/");
        if is_rooted(&slashed) {
            return Err(outside());
        }
        let path = without_anchor(&slashed);
        let mut names = Vec::new();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop().ok_or_else(outside)?),
                name => names.push(name),
            }
        }
        if names.is_empty() {
            return Ok(Self::everything());
        }
        let is_folder = matches!(path.rsplit('/').next(), Some("" | "." | ".."));
        let tidy = names.join("/") + if is_folder { "/" } else { "" };
        // Rejects `./~/a`, which would be saved as `~/a` and then fail to parse.
        if is_rooted(&tidy) { Err(outside()) } else { Ok(Self(tidy)) }
    }
}

fn is_rooted(path: &str) -> bool {
    let drive = matches!(path.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    drive || path.starts_with('/') || path.starts_with("~/")
}

/// Strips a line anchor such as `:10`, `:10:4`, `:40-52` or `#L10-L12`.
fn without_anchor(mut path: &str) -> &str {
    while let Some(at) = path.rfind([':', '#']).filter(|&at| at > 0) {
        let (before, anchor) = path.split_at(at);
        let lines =
            anchor.strip_prefix("#L").or(anchor.strip_prefix(":L")).or(anchor.strip_prefix(':'));
        let is_lines = |lines: &str| {
            lines.starts_with(|c: char| c.is_ascii_digit())
                && lines.chars().all(|c| c.is_ascii_digit() || "-–L".contains(c))
        };
        if !lines.is_some_and(is_lines) {
            break;
        }
        path = before;
    }
    path
}

impl AsRef<str> for Pattern {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> Pattern {
        text.parse().unwrap()
    }

    #[test]
    fn one_spelling() {
        for typed in [
            "./src/a.py",
            "src\\a.py",
            "src//a.py",
            "src/x/../a.py",
            "src/a.py:10",
            "src/a.py:10:4",
            "src/a.py:40-52",
            "src/a.py#L3-L9",
        ] {
            assert_eq!(pattern(typed).to_string(), "src/a.py", "{typed}");
        }
        assert_eq!(pattern("notes#1").to_string(), "notes#1");
        assert_eq!(pattern("./"), Pattern::everything());
    }

    #[test]
    fn nothing_outside_the_workdir() {
        for typed in ["..", "../a", "a/../../b", "/etc/hosts", "~/a", "C:\\a", "\\\\host\\a"] {
            assert!(typed.parse::<Pattern>().is_err(), "{typed}");
        }
    }

    #[test]
    fn what_a_pattern_covers() {
        for (text, path, expected) in [
            ("src", "src/a/b.py", true),
            ("src", "src2/a.py", false),
            (".", "a", true),
            ("src/*.py", "src/a.py", true),
            ("src/*.py", "src/.hidden.py", true),
            ("src/*.py", "src/sub/a.py", false),
            ("src/**/*.py", "src/a.py", true),
            ("src/**.py", "src/a/b/c.py", true),
            ("packages/*", "packages/ui/index.js", true),
            ("?.md", "é.md", true),
            ("a?.md", "a*.md", true),
            ("ab*.md", "a*.md", false),
            ("app/[id]/*.tsx", "app/i/page.tsx", false),
            ("app/[id]/*.tsx", "app/[id]/page.tsx", true),
        ] {
            assert_eq!(pattern(text).covers(path), expected, "{text} on {path}");
        }
    }

    #[test]
    fn which_patterns_overlap() {
        for (a, b, expected) in [
            ("src/", "src/a.py", true),
            ("src", "src/", true),
            ("conf.d", "conf.d/*.conf", true),
            ("src/a*.py", "src/*b.py", true),
            ("src/a*.py", "src/b*.py", false),
            ("src/*.py", "src/*.js", false),
            ("**/*.py", "**/*.js", false),
            ("**/*.py", "README.md", false),
            ("**/*.py", "src", true),
            ("**/test_*", "src/*/x.py", true),
            ("*/a.py", "src/*.py", true),
            ("src/*.py", "src/sub/", false),
            (".", "a.py", true),
        ] {
            assert_eq!(pattern(a).overlaps(&pattern(b)), expected, "{a} and {b}");
            assert_eq!(pattern(b).overlaps(&pattern(a)), expected, "{b} and {a}");
        }
    }
}
