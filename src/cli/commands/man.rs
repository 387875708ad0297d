use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, man};
use crate::model::text;
use crate::system::paths::friendly;
use crate::workspace::{IoContext, Result};

/// Write a man page for each command
#[derive(Args)]
pub struct ManArgs {
    /// The folder, which is created if missing; pages of the same names are replaced
    dir: PathBuf,
}

pub(super) fn run(args: ManArgs, global: &GlobalArgs) -> Result<Exit> {
    let pages = fs::create_dir_all(&args.dir).and_then(|()| man::pages(super::GROUPS));
    let pages = pages.writing(&args.dir)?;
    for page in &pages {
        let path = args.dir.join(&page.name);
        fs::write(&path, &page.roff).writing(&path)?;
    }
    let folder = friendly(&args.dir);
    let names: Vec<_> = pages.iter().map(|page| &page.name).collect();
    let line = format!("wrote {} in {folder}", text::plural(pages.len(), "page"));
    global.print(json!({ "folder": folder, "pages": names }), line);
    Ok(Exit::Fine)
}
