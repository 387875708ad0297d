use std::collections::BTreeMap;

use clap::Args;

use crate::cli::{Exit, GlobalArgs, output};
use crate::edit;
use crate::model::{InvalidValue, Setting, text};
use crate::workspace::{Error, Result};

/// List the settings, print one, or change one
#[derive(Args)]
pub struct ConfigArgs {
    /// The setting, with or without its `th:`
    #[arg(value_name = "NAME", value_parser = setting)]
    setting: Option<Setting>,
    /// Its new value
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
    /// Remove the setting
    #[arg(long, requires = "setting", conflicts_with = "value")]
    unset: bool,
}

fn setting(name: &str) -> Result<Setting, InvalidValue> {
    name.trim_start_matches("th:").parse()
}

impl ConfigArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        if let Some(setting) = self.setting.filter(|_| self.unset || self.value.is_some()) {
            let edited = edit::configure(&workspace, setting, &self.value.unwrap_or_default())?;
            return Ok(super::report_edit(global, &edited, &format!("updated th:{setting}")));
        }
        let snapshot = workspace.load()?;
        let settings = snapshot.topology.settings.iter();
        let shown: BTreeMap<_, _> = settings
            .filter(|(setting, _)| self.setting.is_none_or(|asked| asked == *setting))
            .collect();
        match self.setting {
            Some(setting) if shown.is_empty() => {
                return Err(Error::refused(
                    format!("th:{setting} is not set"),
                    format!("set it with `topo config {setting} VALUE`"),
                ));
            }
            _ if global.json => output::json(&shown),
            Some(_) => shown
                .values()
                .for_each(|value| text::printable(value).lines().for_each(output::say)),
            None => shown
                .iter()
                .for_each(|(setting, value)| output::say(format!("{setting:<16}{value}"))),
        }
        Ok(Exit::Fine)
    }
}
