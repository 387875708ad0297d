//! Parses a client's output as it arrives, one JSON event per line.

use serde_json::Value;

/// Longer lines are dropped. They hold a tool's full output, which topo does not need.
const MAX_LINE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct JsonLines {
    line: Vec<u8>,
    is_too_long: bool,
}

impl JsonLines {
    /// Calls `each` for every line that `bytes` completes, skipping lines that are not JSON.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&Value)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.is_too_long |= self.line.len() + piece.len() > MAX_LINE_BYTES;
            if !self.is_too_long {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                let Self { line, is_too_long } = std::mem::take(self);
                serde_json::from_slice(&line).ok().filter(|_| !is_too_long).inspect(&mut each);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_any_chunking_and_any_noise() {
        let long = format!("\"{}\"", "x".repeat(MAX_LINE_BYTES));
        let stream = format!("1\nwarning: no\n{long}\n{{\"a\":\n2\n");
        for size in [1, 7, 1 << 15] {
            let (mut events, mut heard) = (JsonLines::default(), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                events.push(chunk, |event| heard.push(event.to_string()));
            }
            assert_eq!(heard, ["1", "2"]);
        }
    }
}
