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

pub(super) fn run(args: ConfigArgs, global: &GlobalArgs) -> Result<Exit> {
    let workspace = global.workspace()?;
    if let Some(setting) = args.setting.filter(|_| args.unset || args.value.is_some()) {
        let edited = edit::configure(&workspace, setting, &args.value.unwrap_or_default())?;
        return Ok(super::report_edit(global, &edited, &format!("updated th:{setting}")));
    }
    let snapshot = workspace.load()?;
    let settings = snapshot.topology.settings.iter();
    let is_asked = |setting| args.setting.is_none_or(|asked| asked == setting);
    let shown: BTreeMap<_, _> = settings.filter(|(setting, _)| is_asked(*setting)).collect();
    match args.setting {
        Some(setting) if shown.is_empty() => {
            let fix = format!("set it with `topo config {setting} VALUE`");
            return Err(Error::refused(format!("th:{setting} is not set"), fix));
        }
        _ if global.json => output::json(&shown),
        Some(setting) => text::printable(shown[&setting]).lines().for_each(output::say),
        None => shown.iter().for_each(|(name, value)| output::say(format!("{name:<16}{value}"))),
    }
    Ok(Exit::Fine)
}
