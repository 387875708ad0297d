//! Asks the person at the terminal a yes-or-no question.

use std::io::{self, IsTerminal};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::cli::output::{self, BOLD, Line};
use crate::system::Launcher;
use crate::workspace::Result;

/// Returns true on a yes. Returns false without a terminal, or if `launcher` stops during the wait.
pub fn confirm(question: &str, launcher: &Launcher) -> bool {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    output::note(Line::new(BOLD, format!("{question}. Go on? [y/N]")));
    // Another thread reads the answer, because a blocked read would not notice Ctrl-C.
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(io::stdin().lines().next()));
    while !launcher.is_stopped() {
        if let Ok(line) = receiver.recv_timeout(Duration::from_millis(100)) {
            let answer = line.and_then(Result::ok).unwrap_or_default();
            return matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        }
    }
    false
}
