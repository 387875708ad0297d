use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Global, output};
use crate::workspace::{Error, Result};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
/// An opener fails or hands over within this time. A browser that was started directly stays.
const PATIENCE: Duration = Duration::from_secs(1);

/// Open the page in a browser: $BROWSER, else the system's
#[derive(Args)]
pub struct Open;

impl Open {
    pub(super) fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        match workspace.page_is_current() {
            Ok(true) => {}
            Ok(false) => output::warn("the page is behind the project; `topo render` brings it up to date"),
            Err(error) => output::warn(format!("{}; see `topo validate`", error.message)),
        }
        let file = workspace.file().display().to_string();
        let browser = std::env::var("BROWSER").ok().filter(|browser| !browser.trim().is_empty()).unwrap_or(OPENER.into());
        let failed = |why: String| Error::refused(format!("{browser} could not open the page: {why}"), format!("open {file} yourself, or set BROWSER"));

        // BROWSER may be a program's path, or a command line. The page's path is never part of either.
        let mut command = Command::new("/bin/sh");
        let script = if std::path::Path::new(&browser).is_file() { "\"$0\" \"$1\"".into() } else { format!("{} \"$1\"", browser.replace("%s", "")) };
        command.args(["-c", &script, &browser]).arg(workspace.file()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| failed(error.to_string()))?;
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            match child.try_wait().map_err(|error| failed(error.to_string()))? {
                Some(status) if status.success() => break,
                Some(status) if status.code() == Some(127) => return Err(failed("it is not installed".into())),
                Some(status) => return Err(failed(status.to_string())),
                None => thread::sleep(Duration::from_millis(10)),
            }
        }
        if global.json { output::json(&json!({ "file": file })) } else { output::say(file) }
        Ok(Exit::Fine)
    }
}
