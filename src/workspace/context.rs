//! What every operation needs, with or without a graph: a process launcher and event sinks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error::{Error, ErrorCause, IoContext, Result};
use crate::event::{Event, EventSink};
use crate::system::{GateSlots, Launcher, TempRoot};

/// How often something is tried again after an error that may be a race.
const MAX_RETRIES: u32 = 5;
/// The pause before the first retry. Each later one is longer by as much.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Context {
    pub launcher: Launcher,
    pub gate_slots: Arc<GateSlots>,
    sinks: Vec<Arc<dyn EventSink>>,
}

impl Context {
    /// Adds a sink, which receives each event after the existing sinks.
    pub fn with_sink(mut self, sink: Arc<dyn EventSink>) -> Self {
        self.sinks.push(sink);
        self
    }

    pub fn with_launcher(&self, launcher: Launcher) -> Self {
        Self { launcher, ..self.clone() }
    }

    /// A context in which at most `limit` gates run at once.
    pub fn with_gate_limit(&self, limit: usize) -> Self {
        Self { gate_slots: Arc::new(GateSlots::new(limit)), ..self.clone() }
    }

    /// Makes a temp root, and a context whose processes are killed when the root is dropped.
    pub fn with_temp_root(&self) -> Result<(TempRoot, Self)> {
        let root = TempRoot::new().writing(&std::env::temp_dir())?;
        let context = self.with_launcher(self.launcher.in_temp_root(root.path()));
        Ok((root, context))
    }

    pub fn emit(&self, event: Event) {
        self.sinks.iter().for_each(|sink| sink.emit(&event));
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.emit(Event::Notice { message: message.into() });
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning(message.into()));
    }

    /// Pauses and returns true if `error` is worth another try. `retries` counts those so far.
    pub fn should_retry(&self, error: &Error, retries: &mut u32) -> bool {
        let is_worth_it = error.cause == ErrorCause::Race && *retries < MAX_RETRIES;
        if is_worth_it {
            *retries += 1;
            self.launcher.sleep_until(Instant::now() + RETRY_PAUSE * *retries);
        }
        is_worth_it
    }

    /// Calls `action` until it gives a result that is not worth another try.
    pub fn retrying<T>(&self, mut action: impl FnMut() -> Result<T>) -> Result<T> {
        let mut retries = 0;
        loop {
            match action() {
                Err(error) if self.should_retry(&error, &mut retries) => {}
                result => return result,
            }
        }
    }

    /// Fails if a signal, a cancellation or a deadline has told the command to stop.
    pub fn check_interrupt(&self) -> Result<()> {
        if self.launcher.is_stopped() { Err(Error::interrupted()) } else { Ok(()) }
    }
}
