//! Points at which a test can have the process killed. A release build has none.

/// In a debug build, dies by SIGKILL at the nth point passed, if `TOPO_CRASH_AT` is n.
pub fn point() {
    #[cfg(debug_assertions)]
    {
        use rustix::process::{Signal, getpid, kill_process};
        use std::sync::atomic::{AtomicUsize, Ordering};

        static PASSED: AtomicUsize = AtomicUsize::new(0);
        let nth = PASSED.fetch_add(1, Ordering::SeqCst) + 1;
        if std::env::var("TOPO_CRASH_AT").is_ok_and(|at| at == nth.to_string()) {
            let _ = kill_process(getpid(), Signal::KILL);
        }
    }
}
