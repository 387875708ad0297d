//! Parsers for the values of flags.

use crate::workspace::Result;

/// Rejects a blank shell command, because it would always succeed.
pub fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the command is empty") } else { Ok(text.to_owned()) }
}
