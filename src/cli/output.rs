//! Printing. Data goes to stdout and everything else to stderr.
//!
//! Text is printed through a [`Line`], which strips control characters. A title or a gate's output
//! therefore cannot move the cursor or forge a line.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use rustix::fs::{FileType, Stat, fstat};
use rustix::io::Errno;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::model::{State, text};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
pub const ACTIVE: Style = AnsiColor::Cyan.on_default().bold();

static LOST: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Line(String);

impl Line {
    pub fn new(style: Style, text: impl Display) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: impl Display) -> Self {
        self.0 += &format!("{style}{}{style:#}", text::one_line(&text.to_string()));
        self
    }

    pub fn plain(self, text: impl Display) -> Self {
        self.and(PLAIN, text)
    }

    pub fn dim(self, text: impl Display) -> Self {
        self.and(DIM, text)
    }
}

/// The left column of a row in a table of names and values.
pub fn label(name: &str) -> Line {
    Line::new(DIM, format!("  {name:<10}"))
}

/// `value` between `before` and `after`, or nothing if `value` is empty.
pub fn affix(before: &str, value: &str, after: &str) -> String {
    if value.is_empty() { String::new() } else { format!("{before}{value}{after}") }
}

/// `prefix` and then `value`, or nothing if there is no value.
pub fn prefixed(prefix: &str, value: Option<impl Display>) -> String {
    value.map(|value| format!("{prefix}{value}")).unwrap_or_default()
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self(text::one_line(text.as_ref()))
    }
}

pub fn style_of(state: State) -> Style {
    match state {
        State::Done => GOOD,
        State::Doing | State::Ready => ACTIVE,
        State::Stale | State::Unproven | State::Held => DOUBT,
        State::Exhausted => BAD,
        State::Waiting | State::Killed => DIM,
    }
}

/// Prints a line of a command's result to stdout.
pub fn say(line: impl Into<Line>) {
    check(writeln!(anstream::stdout(), "{}", line.into().0));
}

/// Prints `name: list` to stdout, unless `list` is empty.
pub fn say_if_any(name: &str, list: String) {
    if !list.is_empty() {
        say(format!("{name}: {list}"));
    }
}

/// Writes bytes to stdout unchanged, for output that a program will read.
pub fn raw(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    check(stdout.write_all(bytes).and_then(|()| stdout.flush()));
}

/// The same for text that may be too long to hold in memory.
pub fn stream(text: impl Display) {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    check(write!(stdout, "{text}").and_then(|()| stdout.flush()));
}

pub fn json(value: &impl Serialize) {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    let written = value.serialize(&mut Serializer::with_formatter(&mut stdout, EscapingFormatter));
    let written = written.map_err(io::Error::from).and_then(|()| writeln!(stdout));
    check(written.and_then(|()| stdout.flush()));
}

/// Escapes every terminal control character. JSON itself only requires escaping the first 32.
struct EscapingFormatter;

impl Formatter for EscapingFormatter {
    fn write_string_fragment<W>(&mut self, writer: &mut W, mut rest: &str) -> io::Result<()>
    where
        W: Write + ?Sized,
    {
        while let Some((at, c)) = rest.char_indices().find(|&(_, c)| text::is_terminal_control(c)) {
            write!(writer, "{}\\u{:04x}", &rest[..at], u32::from(c))?;
            rest = &rest[at + c.len_utf8()..];
        }
        writer.write_all(rest.as_bytes())
    }
}

/// Prints a line to stderr, for anything that is not the command's result.
pub fn note(line: impl Into<Line>) {
    note_styled(&line.into().0);
}

/// Prints text that is already sanitized and styled to stderr.
pub fn note_styled(text: &str) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Prints lines of a gate's output to stderr, each behind a bar.
pub fn quote<'a>(lines: impl Iterator<Item = &'a str>) {
    lines.for_each(|line| note(Line::new(DIM, "    | ").plain(line)));
}

pub fn warn(message: impl Display) {
    note(Line::new(DOUBT, "warning: ").plain(message));
}

/// Warns unless the previous call had the same message. Rereading the file can repeat a warning.
pub fn warn_once(message: &str) {
    static LAST: Mutex<String> = Mutex::new(String::new());
    if LAST.lock().is_ok_and(|mut last| std::mem::replace(&mut *last, message.into()) != message) {
        warn(message);
    }
}

/// Prints the suggested next step to stderr.
pub fn hint(message: impl Display) {
    note(Line::new(ACTIVE, "next: ").plain(message));
}

/// Whether a write to stdout has failed.
pub fn was_lost() -> bool {
    LOST.load(Ordering::Relaxed)
}

/// Whether a write failed because nobody is reading: the pipe or the terminal was closed.
fn has_no_reader(error: &io::Error) -> bool {
    let is_device = |it: Stat| FileType::from_raw_mode(it.st_mode) == FileType::CharacterDevice;
    error.kind() == io::ErrorKind::BrokenPipe
        || (Errno::from_io_error(error) == Some(Errno::IO)
            && fstat(io::stdout()).is_ok_and(is_device))
}

/// Reports the first failed write. To have no reader, as with `topo … | head`, is not an error.
fn check(written: io::Result<()>) {
    if let Some(error) = written.err().filter(|error| !has_no_reader(error))
        && !LOST.swap(true, Ordering::Relaxed)
    {
        note(Line::new(BAD, "error: ").plain(format!("cannot write the output: {error}")));
    }
}
