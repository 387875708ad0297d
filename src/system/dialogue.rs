//! A two-way exchange with a child process, over its stdin and stdout.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Write};

/// One side of the exchange. The process's supervisor does all the reading and writing.
pub trait Dialogue {
    /// Receives stdout as it arrives.
    fn receive(&mut self, bytes: &[u8]);

    fn receive_stderr(&mut self, bytes: &[u8]);

    /// The bytes that wait to be sent. The supervisor removes those that it has written.
    fn outgoing(&mut self) -> &mut VecDeque<u8>;

    /// Whether nothing more is expected from the process. It is asked at least every few ticks.
    fn is_over(&mut self) -> bool;

    /// Is told that the process is about to be stopped, and may send it a last message.
    fn cancel(&mut self);
}

/// A dialogue, and the pipe to its process.
pub(super) struct Connection<'a> {
    pub dialogue: &'a mut dyn Dialogue,
    /// `None` once either side has closed it.
    stdin: Option<PipeWriter>,
}

impl<'a> Connection<'a> {
    /// Also returns the process's end of the pipe.
    pub fn new(dialogue: &'a mut dyn Dialogue) -> io::Result<(Self, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        // A process that does not read must not block its supervisor.
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok((Self { dialogue, stdin: Some(writer) }, reader))
    }

    /// Writes as much as the pipe will take.
    pub fn send(&mut self) {
        let outgoing = self.dialogue.outgoing();
        while let (Some(stdin), false) = (&mut self.stdin, outgoing.is_empty()) {
            match stdin.write(outgoing.as_slices().0) {
                Ok(length) => drop(outgoing.drain(..length)),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.stdin = None,
                Err(_) => return,
            }
        }
    }

    pub fn close(&mut self) {
        self.stdin = None;
    }
}
