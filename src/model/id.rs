//! Node ids.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use bitcode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{InvalidValue, text};

/// The maximum id length. Leaves room for an extension in spec and log file names.
const LONGEST: usize = 200;

/// A node's name. It is safe in a file name and as a word in a shell command.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[serde(try_from = "String")]
pub struct Id(String);

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Id {
    type Err = InvalidValue;

    fn from_str(typed: &str) -> Result<Self, InvalidValue> {
        let id = typed.trim();
        let invalid = |fix: &str| {
            Err(InvalidValue::new(format!("\"{}\" is not a valid id", text::clip(id, 60)), fix))
        };
        if !id.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'))
        {
            invalid("use ASCII letters, digits, `.`, `_` and `-`, starting with a letter or digit")
        } else if id.len() > LONGEST {
            invalid(&format!("keep it to {LONGEST} characters"))
        } else if id.eq_ignore_ascii_case("none") {
            invalid("choose another: in a list of ids, `none` means that the list is empty")
        } else {
            Ok(Self(id.to_owned()))
        }
    }
}

impl TryFrom<String> for Id {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        text.parse()
    }
}

impl Borrow<str> for Id {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
