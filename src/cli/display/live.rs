//! The part of the terminal that progress bars are drawn in.

use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use console::Term;
use indicatif::{DecimalBytes, MultiProgress, ProgressDrawTarget, TermLike};

use crate::cli::output::{self, DIM, Line};
use crate::system::paths::friendly;

const DRAWS_PER_SECOND: u8 = 20;

/// It draws nothing unless stderr is a terminal.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(|| {
    let terminal = Box::new(ClosableTerminal::new());
    MultiProgress::with_draw_target(match ProgressDrawTarget::stderr().is_hidden() {
        true => ProgressDrawTarget::hidden(),
        false => ProgressDrawTarget::term_like_with_hz(terminal, DRAWS_PER_SECOND),
    })
});

pub fn print_hashing(file: &Path, done: u64, size: u64) {
    let line =
        format!("hashing {}: {} of {}", friendly(file), DecimalBytes(done), DecimalBytes(size));
    LIVE.suspend(|| output::note(Line::new(DIM, line)));
}

/// A terminal that the user may close. Indicatif panics if it cannot draw, so this hides the error,
/// and draws nothing after it.
#[derive(Debug)]
struct ClosableTerminal {
    terminal: Term,
    is_closed: AtomicBool,
}

impl ClosableTerminal {
    fn new() -> Self {
        Self { terminal: Term::buffered_stderr(), is_closed: AtomicBool::new(false) }
    }

    fn draw(&self, action: impl FnOnce(&Term) -> io::Result<()>) -> io::Result<()> {
        if !self.is_closed.load(Ordering::Relaxed) && action(&self.terminal).is_err() {
            self.is_closed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl TermLike for ClosableTerminal {
    fn width(&self) -> u16 {
        self.terminal.width()
    }

    fn height(&self) -> u16 {
        self.terminal.height()
    }

    fn move_cursor_up(&self, lines: usize) -> io::Result<()> {
        self.draw(|terminal| terminal.move_cursor_up(lines))
    }

    fn move_cursor_down(&self, lines: usize) -> io::Result<()> {
        self.draw(|terminal| terminal.move_cursor_down(lines))
    }

    fn move_cursor_right(&self, columns: usize) -> io::Result<()> {
        self.draw(|terminal| terminal.move_cursor_right(columns))
    }

    fn move_cursor_left(&self, columns: usize) -> io::Result<()> {
        self.draw(|terminal| terminal.move_cursor_left(columns))
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.draw(|terminal| terminal.write_line(text))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.draw(|terminal| terminal.write_str(text))
    }

    fn clear_line(&self) -> io::Result<()> {
        self.draw(Term::clear_line)
    }

    fn flush(&self) -> io::Result<()> {
        self.draw(Term::flush)
    }
}
