//! Log files, and the end of a command's output.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::model::text;

const TAIL_LINES: usize = 20;
const TAIL_LINE_CHARS: usize = 200;

/// A new file, so that a log which is also linked under another node's name stays as it is.
pub fn new_log(path: &Path) -> io::Result<File> {
    if fs::remove_file(path).is_err() {
        path.parent().map(fs::create_dir_all).transpose()?;
    }
    File::create(path)
}

/// Paths are made relative, since the tail may be written to a file that others will clone.
pub fn last_lines(output: &str, workdir: &Path) -> String {
    let mut output = text::printable(output);
    if workdir.parent().is_some() {
        output = output.replace(&format!("{}/", workdir.display()), "");
    }
    let lines: Vec<_> = output.trim_end().lines().collect();
    let tail = &lines[lines.len().saturating_sub(TAIL_LINES)..];
    text::join(tail.iter().map(|line| text::clip(line, TAIL_LINE_CHARS)), "\n")
}
