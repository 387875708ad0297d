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
    let output = text::printable(output);
    let output = if workdir.parent().is_some() {
        output.replace(&format!("{}/", workdir.display()), "")
    } else {
        output
    };
    let mut lines: Vec<_> = output
        .trim_end()
        .lines()
        .rev()
        .take(TAIL_LINES)
        .map(|line| text::clip(line, TAIL_LINE_CHARS))
        .collect();
    lines.reverse();
    lines.join("\n")
}
