//! Reads a file that may take a while, and says how far the read has come.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use super::interrupt;

/// The bytes between two reports, which take a second or more to hash.
const STEP: u64 = 1 << 30;

/// Is given a file, the bytes of it that have been read, and its size.
pub type Reporter = fn(&Path, u64, u64);

static REPORTER: OnceLock<Reporter> = OnceLock::new();

/// Has the progress of every later read go to `reporter`. Without one, it is not shown.
pub fn report_to(reporter: Reporter) {
    REPORTER.get_or_init(|| reporter);
}

/// Whether a signal ends a read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnSignal {
    Fail,
    /// For a read that an undo needs.
    GoOn,
}

pub struct SlowFile<'a> {
    file: File,
    path: &'a Path,
    on_signal: OnSignal,
    size: u64,
    done: u64,
}

impl<'a> SlowFile<'a> {
    pub fn open(path: &'a Path, on_signal: OnSignal) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { size: file.metadata()?.len(), file, path, on_signal, done: 0 })
    }
}

impl Read for SlowFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.on_signal == OnSignal::Fail && interrupt::signal().is_some() {
            return Err(io::Error::other("interrupted"));
        }
        let (length, before) = (self.file.read(buffer)?, self.done);
        self.done += length as u64;
        if let Some(report) = REPORTER.get().filter(|_| self.done / STEP > before / STEP) {
            report(self.path, self.done, self.size);
        }
        Ok(length)
    }
}
