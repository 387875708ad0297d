//! The registry of capabilities, with what a workspace adds to it.

use super::Workspace;
use super::error::{IoContext, Result};
use crate::document::{self, Source};
use crate::policy::capability::{self, Registry};

pub fn registry(workspace: Option<&Workspace>) -> Result<Registry> {
    let path = workspace
        .map(|workspace| workspace.folder().join(capability::FILE))
        .filter(|path| path.exists());
    let own = path.map(|path| document::read_file(&path).reading(&path));
    let own = own.transpose()?.map(Source::decode);
    Ok(Registry::new(own.as_ref().map(|own| own.text().trim_start_matches('\u{feff}')))?)
}
