//! Runs the tests in `tests/browser`, which drive real Chromium, against the binary.

use std::process::Command;

use crate::support::TOPO;

#[test]
#[ignore = "needs Node.js and Chromium; tests/run installs them"]
fn the_page_in_chromium() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser");
    assert!(
        Command::new("npm")
            .args(["test", "--silent"])
            .current_dir(folder)
            .env("TOPO", TOPO)
            .status()
            .unwrap()
            .success()
    );
}
