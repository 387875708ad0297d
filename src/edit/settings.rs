//! Changes a setting.

use super::changes::storable;
use super::result::EditResult;
use crate::model::{FORMAT_VERSION, Setting};
use crate::policy;
use crate::workspace::{Error, Result, UpdateKind, Workspace};

/// Blank text unsets.
pub fn configure(workspace: &Workspace, setting: Setting, text: &str) -> Result<EditResult> {
    let subject = format!("th:{setting}");
    if setting == Setting::Version && text.trim() != FORMAT_VERSION.to_string() {
        return Err(Error::refused(
            format!("{subject} is the file's format, and this topo writes {FORMAT_VERSION}"),
            "leave it as it is",
        ));
    }
    if !text.trim().is_empty() {
        storable(text)
            .and_then(|()| setting.check(text))
            .map_err(|invalid| Error::bad_value(&subject, invalid))?;
    }
    let saved = workspace.update(UpdateKind::Edit, |_, draft| {
        draft.topology.settings.set(setting, text);
        match workspace
            .workdir(&draft.topology)
            .filter(|workdir| setting == Setting::Workdir && !workdir.is_dir())
        {
            Some(path) => Err(Error::refused(
                format!("{} is not a folder", path.display()),
                "th:workdir starts at the topology's folder",
            )),
            None => Ok(()),
        }
    })?;
    let mut edited = EditResult::new(&saved, []);
    edited.warnings.extend(policy::lint_setting(setting, text).map(|warning| warning.to_string()));
    Ok(edited)
}
