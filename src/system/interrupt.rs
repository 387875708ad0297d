//! Ctrl-C and its relatives.
//!
//! Gates run in process groups of their own, where the terminal's signals do not reach them. So
//! while gates run, a signal is only noted here, and each gate's supervisor passes it on.

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::thread;

use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

static COUNT: AtomicUsize = AtomicUsize::new(0);
static LAST: AtomicI32 = AtomicI32::new(0);

/// From now on, INT, TERM and HUP are noted instead of ending the process.
pub fn listen() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let hangup = (!is_under_nohup()).then_some(SIGHUP);
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup)) else {
            return;
        };
        thread::spawn(move || {
            for signal in &mut signals {
                LAST.store(signal, Ordering::SeqCst);
                COUNT.fetch_add(1, Ordering::SeqCst);
            }
        });
    });
}

/// Whether HUP was set to be ignored. Only Linux can say so without `unsafe`.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}

/// The signal that came from outside, if one has.
pub fn signal() -> Option<Signal> {
    Signal::from_named_raw(LAST.load(Ordering::SeqCst))
}

/// Whether the user has asked twice, and will not wait for gates to tidy up.
pub fn was_repeated() -> bool {
    COUNT.load(Ordering::SeqCst) > 1
}

/// Makes a write past `ulimit -f` an error to report, as a full disk is, instead of a death.
pub fn survive_file_size_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
}
