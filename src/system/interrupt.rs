//! Records Ctrl-C and the other signals that ask topo to stop.
//!
//! Gates run in their own process groups, which the terminal's signals do not reach. While gates
//! run, a signal is only recorded here, and each gate's supervisor forwards it. After a second
//! signal topo has a moment to save its work, and then exits whatever it is doing.

use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How long topo may go on after a second signal.
const LAST_GRACE: Duration = Duration::from_secs(2);
const EXIT_INTERRUPTED: i32 = 130;

static COUNT: AtomicUsize = AtomicUsize::new(0);
static LAST: AtomicI32 = AtomicI32::new(0);

/// Starts recording INT, TERM and HUP, instead of letting them end the process.
pub fn listen() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let hangup = (!is_under_nohup()).then_some(SIGHUP);
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup)) else {
            return;
        };
        thread::spawn(move || {
            for signal in signals.forever().take(2) {
                LAST.store(signal, Ordering::SeqCst);
                COUNT.fetch_add(1, Ordering::SeqCst);
            }
            thread::sleep(LAST_GRACE);
            exit_now();
        });
    });
}

/// Leaves things as a KILL would, so the next command recovers them in the same way.
fn exit_now() -> ! {
    // The list stays locked, so that no thread acts on the death of its child.
    let children = awaited_children();
    for &child in children.iter() {
        // On TERM, git removes its lock files and its temporary files.
        let _ =
            kill_process_group(child, Signal::TERM).or_else(|_| kill_process(child, Signal::TERM));
    }
    std::process::exit(EXIT_INTERRUPTED)
}

fn awaited_children() -> MutexGuard<'static, Vec<Pid>> {
    static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A child that a first signal lets finish, and that is ended if topo exits after a second.
pub(super) struct AwaitedChild(Pid);

impl AwaitedChild {
    pub fn new(child: &Child) -> Self {
        awaited_children().push(Pid::from_child(child));
        Self(Pid::from_child(child))
    }
}

impl Drop for AwaitedChild {
    fn drop(&mut self) {
        awaited_children().retain(|&child| child != self.0);
    }
}

/// Whether HUP is ignored, as under `nohup`. Only Linux reveals this without `unsafe`.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}

/// The last signal that topo received, if any.
pub fn signal() -> Option<Signal> {
    Signal::from_named_raw(LAST.load(Ordering::SeqCst))
}

/// Whether a second signal has arrived, meaning the user will not wait for gates to clean up.
pub fn was_repeated() -> bool {
    COUNT.load(Ordering::SeqCst) > 1
}

/// Makes a write past `ulimit -f` return an error, as a full disk does, instead of killing topo.
pub fn survive_file_size_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
}
