use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, browser, output};
use crate::query;
use crate::workspace::Result;

/// Open the page in a browser: $BROWSER, else the system's
#[derive(Args)]
pub struct OpenArgs;

pub(super) fn run(_: OpenArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    match query::page_is_current(&workspace) {
        Ok(true) => {}
        Ok(false) => {
            output::warn("the page is behind the project; `topo render` brings it up to date")
        }
        Err(error) => output::warn(format!("{}; see `topo validate`", error.message)),
    }
    let file = workspace.file().display().to_string();
    browser::open(workspace.file().as_os_str())?;
    global.print(json!({ "file": file }), file);
    Ok(Exit::Fine)
}
