//! Transparent huge pages. The allocator asks Linux for them, which makes a report on a large graph
//! a fifth quicker, but costs each thread about 5 MB that it never touches.

use std::sync::atomic::{AtomicBool, Ordering};

static ARE_DISABLED: AtomicBool = AtomicBool::new(false);

/// Turns huge pages off. Call this before starting many threads.
pub fn disable_huge_pages() {
    if switch_huge_pages(false) {
        ARE_DISABLED.store(true, Ordering::SeqCst);
    }
}

/// Restores huge pages during `spawn`: children inherit the setting, and builds run faster.
/// The caller is in `process::spawning_alone`.
pub(super) fn with_huge_pages_as_found<T>(spawn: impl FnOnce() -> T) -> T {
    if !ARE_DISABLED.load(Ordering::SeqCst) {
        return spawn();
    }
    switch_huge_pages(true);
    let child = spawn();
    switch_huge_pages(false);
    child
}

/// Turns huge pages on or off. Returns true if the setting changed.
#[cfg(target_os = "linux")]
fn switch_huge_pages(on: bool) -> bool {
    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
    transparent_huge_pages_are_disabled() == Ok(on) && disable_transparent_huge_pages(!on).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn switch_huge_pages(_: bool) -> bool {
    false
}
