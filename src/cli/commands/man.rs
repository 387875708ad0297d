use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, man, output};
use crate::model::text;
use crate::system::paths::friendly;
use crate::workspace::{IoContext, Result};

/// Write a man page for each command
#[derive(Args)]
pub struct ManArgs {
    /// The folder, which is made if need be; pages of the same names are replaced
    dir: PathBuf,
}

impl ManArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let pages = fs::create_dir_all(&self.dir)
            .and_then(|()| man::pages(super::GROUPS))
            .writing(&self.dir)?;
        for page in &pages {
            let path = self.dir.join(&page.name);
            fs::write(&path, &page.roff).writing(&path)?;
        }
        let folder = friendly(&self.dir);
        if global.json {
            let names: Vec<_> = pages.iter().map(|page| &page.name).collect();
            output::json(&json!({ "folder": folder, "pages": names }));
        } else {
            output::say(format!("wrote {} in {folder}", text::plural(pages.len(), "page")));
        }
        Ok(Exit::Fine)
    }
}
