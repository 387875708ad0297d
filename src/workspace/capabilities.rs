//! Loads the registry of capabilities, including those that a workspace adds.

use super::{IoContext, Result, Workspace};
use crate::document;
use crate::policy::capability::{self, Registry};

pub fn registry(workspace: Option<&Workspace>) -> Result<Registry> {
    let path = workspace.map(|workspace| workspace.folder().join(capability::FILE));
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(Registry::new(None)?) };
    let source = document::read_file(&path).and_then(document::decode_text).reading(&path)?;
    Ok(Registry::new(Some(source.trim_start_matches('\u{feff}')))?)
}
