//! A client's output as JSON events, one to a line, read as it arrives.

use serde_json::Value;

/// A longer line is some tool's whole output. Nothing that we need is in it.
const MAX_LINE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct JsonLines {
    line: Vec<u8>,
    is_too_long: bool,
}

impl JsonLines {
    /// Lines that are not JSON are passed over.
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
