//! Opens a page in the user's browser.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::system::Launcher;
use crate::workspace::{Error, Result};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
/// How long to wait for the opener to fail. A browser that was started directly keeps running.
const STARTUP_WAIT: Duration = Duration::from_secs(1);

/// Opens a path or URL with `$BROWSER`, or with the system's opener if that is unset.
pub fn open(page: &OsStr) -> Result<()> {
    let chosen = std::env::var("BROWSER").ok().filter(|browser| !browser.trim().is_empty());
    let browser = chosen.unwrap_or(OPENER.into());
    let failed = |why: String| {
        let fix = format!("open {} yourself, or set BROWSER", page.display());
        Error::refused(format!("{browser} could not open the page: {why}"), fix)
    };
    // BROWSER is a program path or a command line. The page is always a separate argument.
    let program = if Path::new(&browser).is_file() { "\"$0\"" } else { &browser.replace("%s", "") };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{program} \"$1\""), &browser]).arg(page);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

    let mut child = Launcher::detach(&mut command).map_err(|error| failed(error.to_string()))?;
    let started = Instant::now();
    while started.elapsed() < STARTUP_WAIT {
        match child.try_wait().map_err(|error| failed(error.to_string()))? {
            Some(status) if status.success() => break,
            Some(status) if status.code() == Some(127) => {
                return Err(failed("it is not installed".into()));
            }
            Some(status) => return Err(failed(status.to_string())),
            None => thread::sleep(Duration::from_millis(10)),
        }
    }
    Ok(())
}
