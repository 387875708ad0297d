//! A child's output, kept within bounds however much it prints.

use std::fs::File;
use std::io::Write;

/// A log holds this much of the start of the output, and then the tail.
const LOG_BYTES: usize = 8 << 20;
const TAIL_BYTES: usize = 64 << 10;

pub struct OutputLog {
    log: Option<File>,
    total: usize,
    tail: Vec<u8>,
}

impl OutputLog {
    pub fn new(log: Option<File>) -> Self {
        Self { log, total: 0, tail: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = LOG_BYTES.saturating_sub(self.total).min(bytes.len());
        self.write_log(&bytes[..room]);
        self.total = self.total.saturating_add(bytes.len());
        self.tail.extend_from_slice(bytes);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }

    /// Completes the log and returns the end of the output.
    pub fn finish(mut self) -> String {
        let tail = std::mem::take(&mut self.tail);
        let unlogged = self.total.saturating_sub(LOG_BYTES);
        let kept = unlogged.min(tail.len());
        if unlogged > kept {
            self.write_log(format!("\n[topo: {} bytes left out]\n", unlogged - kept).as_bytes());
        }
        self.write_log(&tail[tail.len() - kept..]);
        String::from_utf8_lossy(&tail).into_owned()
    }

    /// Writes to the log, and stops logging after an error. The gate's result is not affected.
    fn write_log(&mut self, bytes: &[u8]) {
        if self.log.as_mut().is_some_and(|log| log.write_all(bytes).is_err()) {
            self.log = None;
        }
    }
}
