//! Reads the YAML at the top of a Markdown file.
//!
//! Only the keys that are asked for are parsed. Models write these files, and often put text that
//! is not valid YAML under keys that do not matter here. Values stay as written: `01` is not `1`.

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::error::ImportError;
use super::markdown::refuse_conflict;

#[derive(Default)]
pub struct FrontMatter<'a> {
    /// Each key at the top level, with its first line's number and all of its lines.
    entries: Vec<(&'a str, usize, String)>,
    /// The text after the front matter, which is the whole file if it has none.
    pub body: &'a str,
}

impl<'a> FrontMatter<'a> {
    pub fn of(text: &'a str) -> Self {
        let none = Self { body: text, ..Self::default() };
        let mut offset = 0;
        let lines = text.split_inclusive('\n').zip(1..).map(|(line, number)| {
            offset += line.len();
            (line, number, offset)
        });
        let mut lines = lines.skip_while(|(line, ..)| line.trim().is_empty());
        if lines.next().is_none_or(|(line, ..)| line.trim() != "---") {
            return none;
        }
        let (mut entries, mut margin) = (Vec::<(&str, usize, String)>::new(), None);
        for (line, number, end) in lines {
            if line.trim_end() == "---" {
                return Self { entries, body: &text[end..] };
            }
            let content = line.trim_start();
            let indent = line.len() - content.len();
            let is_key =
                content.starts_with(char::is_alphabetic) && indent <= *margin.get_or_insert(indent);
            match (content.split_once(':').filter(|_| is_key), entries.last_mut()) {
                (Some((key, _)), _) => entries.push((key.trim(), number, line.to_owned())),
                (None, Some((.., lines))) => lines.push_str(line),
                (None, None) => {}
            }
        }
        none
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|(name, ..)| name.eq_ignore_ascii_case(key))
    }

    /// The value of `key`, or blank.
    pub fn word(&self, key: &str) -> Result<String, ImportError> {
        Ok(self.list(key)?.join(" "))
    }

    /// The items of the list under `key`. A single value is a list of one.
    pub fn list(&self, key: &str) -> Result<Vec<String>, ImportError> {
        let mut entries = self.entries.iter().filter(|(name, ..)| name.eq_ignore_ascii_case(key));
        let Some((_, line, yaml)) = entries.next() else { return Ok(Vec::new()) };
        if let Some((_, line, _)) = entries.next() {
            return Err(ImportError::at(*line, format!("{key} is given twice")));
        }
        let (mut values, mut maps) = (Vec::new(), 0);
        for event in Parser::new_from_str(yaml) {
            let invalid = |problem: &str| ImportError::at(*line, format!("{key}: {problem}"));
            match event.map_err(|error| invalid(&format!("not valid YAML: {}", error.info())))?.0 {
                Event::Scalar(value, ScalarStyle::Plain, ..)
                    if ["~", "null"].contains(&&*value) => {}
                Event::Scalar(value, ..) => values.push(value.trim().to_owned()),
                Event::MappingStart(..) if maps == 0 => maps += 1,
                Event::MappingStart(..) | Event::Alias(_) => {
                    return Err(invalid("it has to be a value or a list of values"));
                }
                _ => {}
            }
        }
        Ok(values.into_iter().skip(1).filter(|value| !value.is_empty()).collect())
    }
}

pub fn refuse_conflicts(text: &str) -> Result<(), ImportError> {
    text.lines().zip(1..).try_for_each(|(line, number)| refuse_conflict(line, number))
}

/// An id as its tool compares it: in lower case, and with no zeros in front of a number.
pub fn comparable(id: &str) -> String {
    let id = id.trim().to_lowercase();
    let runs = id.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let bare = runs.flat_map(|run| {
        let zeros = run.iter().take_while(|&&byte| byte == b'0').count();
        &run[zeros.min(run.len() - 1)..]
    });
    String::from_utf8_lossy(&Vec::from_iter(bare.copied())).into_owned()
}

/// Sorts ids by the value of their numbers, so that `2.9` comes before `2.10`.
pub fn sort_key(id: &str) -> (Vec<u64>, String) {
    let numbers = id.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    (numbers.collect(), id.to_owned())
}
