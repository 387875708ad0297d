//! Stops git from hanging on a `.gitignore` or `.gitattributes` that is a named pipe. Git opens
//! them unchecked, so this module makes such a pipe read as empty, which is how keys treat it.

use std::fs::File;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::thread;
use std::time::Duration;

use rustix::fs::OFlags;
use walkdir::{DirEntry, WalkDir};

const NAMES: [&str; 2] = [".gitignore", ".gitattributes"];
/// The delay before searching for pipes. Most git calls finish sooner, and need no search.
const PATIENCE: Duration = Duration::from_secs(1);
const BETWEEN_RELEASES: Duration = Duration::from_millis(10);

/// Runs `call`, which runs git in `folder`, and unblocks any pipe that git waits on.
pub fn releasing<T>(folder: &Path, call: impl FnOnce() -> T) -> T {
    thread::scope(|threads| {
        let (_going_on, end) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn_scoped(threads, move || release(folder, &end));
        call()
    })
}

fn release(folder: &Path, end: &Receiver<()>) {
    let outlasts = |time| end.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    let pipes = if outlasts(PATIENCE) { find(folder, end) } else { Vec::new() };
    while !pipes.is_empty() && outlasts(BETWEEN_RELEASES) {
        for pipe in &pipes {
            // Opening and closing the pipe gives its reader EOF. The open fails with no reader.
            let without_waiting = OFlags::NONBLOCK.bits().cast_signed();
            let _ = File::options().write(true).custom_flags(without_waiting).open(pipe);
        }
    }
}

fn find(top: &Path, end: &Receiver<()>) -> Vec<PathBuf> {
    let entries = WalkDir::new(top).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let entries = entries.take_while(|_| end.try_recv() == Err(TryRecvError::Empty)).flatten();
    let pipes = entries.filter(|entry| entry.file_type().is_fifo());
    pipes
        .filter(|pipe| NAMES.iter().any(|name| pipe.file_name() == *name))
        .map(DirEntry::into_path)
        .collect()
}
