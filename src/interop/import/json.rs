//! Reads the loosely typed JSON that other tools write, and gives every error a line number.

use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::ImportError;
use crate::model::text;
use crate::workspace::Result;

/// A file, whose parts are parsed one at a time.
pub struct Json<'a> {
    text: &'a str,
    /// The last offset looked up, and its line. Counting resumes here, as most reads are in order.
    counted: Cell<(usize, usize)>,
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, counted: Cell::new((0, 1)) }
    }

    /// The line on which `part`, a slice of the file, starts.
    pub fn line_of(&self, part: &str) -> usize {
        let offset = part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        let (from, line) = Some(self.counted.get()).filter(|it| it.0 <= offset).unwrap_or((0, 1));
        let between = self.text.as_bytes().get(from..offset).unwrap_or_default();
        self.counted.set((offset, line + memchr::memchr_iter(b'\n', between).count()));
        self.counted.get().1
    }

    /// Parses `part`, a slice of the file, which must be an object or an array of `RawValue`s.
    pub fn parse<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T, ImportError> {
        serde_json::from_str(part).map_err(|error| {
            let line = self.line_of(part) + error.line().saturating_sub(1);
            let source = self.text.lines().nth(line - 1).unwrap_or_default().trim_start();
            let message = error.to_string();
            ImportError::at(
                line,
                match message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause) {
                    _ if is_conflict_marker(source) => "a merge conflict was left in it".into(),
                    _ if source.starts_with('/') => "JSON has no comments".into(),
                    _ if error.is_eof() => "the JSON is cut off".into(),
                    cause => text::clip(cause, 200),
                },
            )
        })
    }

    /// Parses one task, and returns it with its line number.
    pub fn task<T: Deserialize<'a>>(&self, part: &'a str) -> Result<(T, usize), ImportError> {
        let line = self.line_of(part);
        // serde would otherwise accept an array as the struct's fields, in order.
        if part.trim_start().starts_with('[') {
            return Err(ImportError::at(line, "a task has to be an object, and this is an array"));
        }
        Ok((self.parse(part)?, line))
    }
}

pub fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
}

/// An object's entries, in order, with their values unparsed.
pub struct JsonEntries<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> JsonEntries<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.get())
    }
}

impl<'de> Deserialize<'de> for JsonEntries<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(JsonEntries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for JsonEntries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// An id or a keyword: a string or a number, with `null` for blank.
#[derive(Default, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Word(pub String);

impl TryFrom<Box<RawValue>> for Word {
    type Error = String;

    /// A number is taken as written: subtask `3.10` is not `3.1`.
    fn try_from(raw: Box<RawValue>) -> Result<Self, String> {
        let raw = raw.get();
        match raw.bytes().next() {
            Some(b'"') => serde_json::from_str::<String>(raw)
                .map(|word| Self(word.trim().to_owned()))
                .map_err(|error| error.to_string()),
            Some(b'n') => Ok(Self::default()),
            Some(b'[' | b'{') => Err(format!("{} is not a single value", text::one_line(raw))),
            _ => Ok(Self(raw.strip_suffix(".0").unwrap_or(raw).to_owned())),
        }
    }
}

/// A list of ids, written as an array, a single id, or a comma-separated string.
#[derive(Default, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct WordList(pub Vec<String>);

impl TryFrom<Box<RawValue>> for WordList {
    type Error = String;

    fn try_from(raw: Box<RawValue>) -> Result<Self, String> {
        let words: Vec<String> = match serde_json::from_str::<Vec<Box<RawValue>>>(raw.get()) {
            Ok(items) => items
                .into_iter()
                .map(|item| Word::try_from(item).map(|word| word.0))
                .collect::<Result<_, _>>()?,
            Err(_) => Word::try_from(raw)?.0.split(',').map(|id| id.trim().to_owned()).collect(),
        };
        Ok(Self(words.into_iter().filter(|word| !word.is_empty()).collect()))
    }
}

/// Free text. An array is read as lines, and any other value that a model wrote is kept as JSON.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub struct Prose(pub String);

impl From<Value> for Prose {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(lines) => text::join(lines.into_iter().map(|it| Self::from(it).0), "\n"),
            other => other.to_string(),
        })
    }
}

impl Word {
    /// The id of the task on `line`.
    pub fn id(&self, line: usize) -> Result<&str, ImportError> {
        if self.0.is_empty() {
            Err(ImportError::at(line, "this task has no id"))
        } else {
            Ok(&self.0)
        }
    }

    pub fn is_yes(&self, line: usize, key: &str) -> Result<bool, ImportError> {
        crate::model::words::flag(&self.0)
            .map_err(|invalid| ImportError::at(line, format!("{key}: {}", invalid.problem)))
    }
}
