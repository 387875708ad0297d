//! Parsers for the values of flags.

use crate::workspace::Result;

/// A blank command would succeed at anything.
pub fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text.to_owned()) }
}
