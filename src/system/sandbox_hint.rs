//! Finds the first error in a process's output that the sandbox may have caused.

use std::path::{Path, PathBuf};

// A message is matched in any case. An error code is matched only in capitals, because ordinary
// words such as `ModuleNotFoundError` and `numberOfRows` contain its letters.
const WRITE_ERRORS: [&str; 2] = ["read-only file system", "EROFS"];
const READ_ERRORS: [&str; 3] = ["no such file", "not found", "ENOENT"];
const NETWORK_ERRORS: [&str; 12] = [
    "network is unreachable",
    "connection refused",
    "could not resolve",
    "couldn't resolve",
    "failed to connect",
    "failure in name resolution",
    "name or service not known",
    "unknownhostexception",
    "ENETUNREACH",
    "ECONNREFUSED",
    "EAI_AGAIN",
    "ENOTFOUND",
];
const MAX_QUOTED_CHARS: usize = 160;
/// Output is searched in pieces of about this size, so that memory stays bounded.
const PIECE_BYTES: usize = 64 << 10;
/// The end of a piece is searched again with the next, as an error may lie across the two.
const OVERLAP_BYTES: usize = 4 << 10;

/// Reads all of the output as it arrives, because an agent may work for long after an error.
pub struct HintSearch {
    hidden: Vec<PathBuf>,
    is_offline: bool,
    piece: Vec<u8>,
    has_error: bool,
}

impl HintSearch {
    pub fn new(hidden: Vec<PathBuf>, is_offline: bool) -> Self {
        Self { hidden, is_offline, piece: Vec::new(), has_error: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.has_error {
            return;
        }
        self.piece.extend_from_slice(bytes);
        if self.piece.len() > PIECE_BYTES {
            // An error at the very end waits for the next piece, so that its quote is whole.
            self.has_error =
                self.search(&self.piece[..self.piece.len() - OVERLAP_BYTES / 2]).is_some();
            if !self.has_error {
                self.piece.drain(..self.piece.len() - OVERLAP_BYTES);
            }
        }
    }

    /// Quotes the error, and names the setting that would allow what failed.
    pub fn finish(self) -> Option<String> {
        self.search(&self.piece)
    }

    fn search(&self, bytes: &[u8]) -> Option<String> {
        let text = String::from_utf8_lossy(bytes);
        // An agent reports a command's output inside JSON, where the line breaks are escaped.
        text.lines().flat_map(|line| line.split("\\n")).find_map(|line| self.hint_for(line))
    }

    fn hint_for(&self, line: &str) -> Option<String> {
        let lower = line.to_ascii_lowercase();
        let find = |errors: &[&str]| {
            errors.iter().find_map(|error| {
                let has_capitals = error.starts_with(char::is_uppercase);
                Some(if has_capitals { line } else { &lower }.find(error)? + error.len())
            })
        };
        let (end, remedy) = if let Some(end) = find(&WRITE_ERRORS) {
            (end, "th:sandbox-writes lists what may be written".into())
        } else if let Some(end) = find(&NETWORK_ERRORS).filter(|_| self.is_offline) {
            (end, "th:sandbox-network gives gates the network".into())
        } else {
            let end = find(&READ_ERRORS)?;
            let path = self.hidden.iter().find(|path| line.contains(&telling_part(path)))?;
            (end, format!("{} is hidden, and th:sandbox-reads can let it in", path.display()))
        };
        Some(format!("the sandbox may be the cause of \"{}\": {remedy}", quote(line, end)))
    }
}

/// The end of `path` from its last hidden folder on, as a program may spell the home in any way.
fn telling_part(path: &Path) -> String {
    let path = path.to_string_lossy();
    path[path.rfind("/.").unwrap_or(0)..].to_owned()
}

/// The part of `line` around the error that ends at `end`. An agent's line may be a whole message.
fn quote(line: &str, end: usize) -> String {
    let start = line.floor_char_boundary(end.saturating_sub(MAX_QUOTED_CHARS * 3 / 4));
    line[start..].trim().chars().filter(|c| !c.is_control()).take(MAX_QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(is_offline: bool, output: &str) -> Option<String> {
        let mut search = HintSearch::new(vec!["/home/me/.aws".into()], is_offline);
        output.as_bytes().chunks(7).for_each(|bytes| search.push(bytes));
        search.finish()
    }

    #[test]
    fn a_setting_is_named_only_for_an_error_that_the_sandbox_could_cause() {
        for (is_offline, output, setting) in [
            (false, "ok\ntouch: /x: Read-only file system", Some("th:sandbox-writes")),
            (false, "Error: EROFS, open '/x'", Some("th:sandbox-writes")),
            (true, "connect ECONNREFUSED 127.0.0.1:5432", Some("th:sandbox-network")),
            (true, "cat: ~/.aws/config: No such file or directory", Some("th:sandbox-reads")),
            (false, "Connection refused", None),
            (true, "cat: a.txt: No such file or directory", None),
            (true, "ModuleNotFoundError: numberOfSamples", None),
        ] {
            let hint = hint(is_offline, output).unwrap_or_default();
            assert_eq!(hint.split(' ').find(|word| word.starts_with("th:")), setting, "{output}");
        }
    }

    #[test]
    fn an_error_is_found_and_quoted_wherever_it_lies() {
        let error = r#"{"text":"touch /x\n/x: Read-only file system\nExit Code: 1"}"#;
        let expected = "the sandbox may be the cause of \"/x: Read-only file system\": \
                        th:sandbox-writes lists what may be written";
        let edges = [PIECE_BYTES - OVERLAP_BYTES, PIECE_BYTES - OVERLAP_BYTES / 2, PIECE_BYTES];
        for before in edges.into_iter().flat_map(|at| (at - error.len()..at + 8).step_by(5)) {
            let output = format!("{}{error}{}", " ".repeat(before), " ".repeat(3 * PIECE_BYTES));
            assert_eq!(hint(false, &output).as_deref(), Some(expected), "{before}");
        }
    }
}
