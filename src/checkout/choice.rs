//! Chooses the kind of checkout and the place for gates, and says why.

use std::path::Path;

use super::mounting::{Mounter, NoMounts};
use super::sandbox;
use super::selection::INCLUDE_FILE;
use crate::model::{CheckoutKind, GateIn, Setting, Settings};
use crate::system::Launcher;
use crate::workspace::{Error, Result};

/// What the flags ask for. A choice that they leave open comes from the graph.
#[derive(Clone, Copy, Default)]
pub struct CheckoutFlags {
    pub kind: Option<CheckoutKind>,
    pub gate_in: Option<GateIn>,
    pub sandbox: Option<bool>,
}

impl CheckoutFlags {
    pub fn has_sandbox(self, settings: &Settings) -> bool {
        self.sandbox.or(settings.flag(Setting::Sandbox)).unwrap_or(false)
    }
}

pub struct CheckoutChoice {
    /// `None` if checkouts are copied.
    pub mounter: Option<Mounter>,
    /// Where gates run. Never `Auto`.
    pub gate_in: GateIn,
    /// Whether the user left the place for gates to topo.
    pub is_gate_in_auto: bool,
    /// Both choices and their reasons, for the user. It starts with the kind of checkout.
    pub explanation: String,
}

impl CheckoutChoice {
    /// Probes for mounts at `top`, unless copies are asked for. The choice is only for checkouts in
    /// `temp_root`.
    pub fn new(
        launcher: &Launcher,
        flags: CheckoutFlags,
        settings: &Settings,
        top: &Path,
        temp_root: &Path,
    ) -> Result<Self> {
        let asked = flags.kind.unwrap_or_else(|| settings.word(Setting::Checkout));
        let asked_place = flags.gate_in.unwrap_or_else(|| settings.word(Setting::GateIn));
        if flags.has_sandbox(settings) {
            return match (asked, asked_place) {
                (CheckoutKind::Copied, _) => {
                    Err(no_sandbox("checkouts are to be copied", "let them be mounted"))
                }
                (_, GateIn::Tree) => {
                    Err(no_sandbox("gates are to run in your tree", "let them run in checkouts"))
                }
                _ => Self::sandboxed(launcher, settings, top, temp_root),
            };
        }
        let probed =
            (asked != CheckoutKind::Copied).then(|| Mounter::probe(launcher, top, temp_root));
        let copied = |why: &str| {
            format!("copied ({why}), so the project's absolute path still leads to your own files")
        };
        let (mounter, kind, advice) = match probed {
            Some(Ok(mounter)) => (Some(mounter), "mounted at the project's path".into(), None),
            Some(Err(_)) if launcher.is_stopped() => return Err(Error::interrupted()),
            Some(Err(NoMounts { why, fix })) if asked == CheckoutKind::Mounted => {
                let why = format!("checkouts cannot be mounted: {why}");
                return Err(Error::refused(why, format!("{fix}, or use --checkout copied")));
            }
            Some(Err(NoMounts { why, fix })) => {
                (None, copied(&why), Some(format!("; to mount them, {fix}")))
            }
            None => (None, copied("as asked"), None),
        };
        let lacks_files =
            top.join(INCLUDE_FILE).is_file() && settings.get(Setting::Setup).is_none();
        let (gate_in, place) = place_for_gates(asked_place, mounter.is_some(), lacks_files);
        let explanation = format!("{kind}; gates run in {place}{}", advice.unwrap_or_default());
        Ok(Self { mounter, gate_in, is_gate_in_auto: asked_place == GateIn::Auto, explanation })
    }

    fn sandboxed(
        launcher: &Launcher,
        settings: &Settings,
        top: &Path,
        temp_root: &Path,
    ) -> Result<Self> {
        let unless_stopped =
            |error| if launcher.is_stopped() { Error::interrupted() } else { error };
        let mounter = Mounter::probe(launcher, top, temp_root)
            .map_err(|NoMounts { why, fix }| unless_stopped(no_sandbox(&why, fix)))?;
        let rules = sandbox::rules(launcher, settings, top, temp_root)?;
        let network = if rules.has_network { "with" } else { "without" };
        let mounter = mounter.with_sandbox(launcher, rules).map_err(|error| {
            let why = format!("bubblewrap fails with \"{error}\"");
            unless_stopped(no_sandbox(&why, "check the paths in the th:sandbox settings"))
        })?;
        let explanation = format!(
            "mounted at the project's path, in a sandbox; gates run in checkouts, {network} the network"
        );
        Ok(Self {
            mounter: Some(mounter),
            gate_in: GateIn::Checkout,
            is_gate_in_auto: false,
            explanation,
        })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.mounter.as_ref().is_some_and(Mounter::is_sandboxed)
    }

    pub fn kind(&self) -> CheckoutKind {
        if self.mounter.is_some() { CheckoutKind::Mounted } else { CheckoutKind::Copied }
    }
}

pub fn no_sandbox(why: &str, fix: &str) -> Error {
    Error::refused(
        format!("the sandbox cannot be enforced: {why}"),
        format!("{fix}, or run with --no-sandbox"),
    )
}

/// `lacks_files` says that checkouts get only some ignored files, and nothing installs the rest.
fn place_for_gates(asked: GateIn, is_mounted: bool, lacks_files: bool) -> (GateIn, &'static str) {
    match asked {
        GateIn::Checkout => (GateIn::Checkout, "checkouts, as asked"),
        GateIn::Tree => (GateIn::Tree, "your tree, as asked"),
        GateIn::Auto if !is_mounted => (GateIn::Tree, "your tree"),
        GateIn::Auto if lacks_files => {
            (GateIn::Tree, "your tree, because of .worktreeinclude with no th:setup")
        }
        GateIn::Auto => (GateIn::Checkout, "checkouts"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gates_leave_the_users_tree_by_themselves_only_for_a_whole_mounted_checkout() {
        let cases = [(true, false), (true, true), (false, false), (false, true)];
        let places =
            |asked| cases.map(|(is_mounted, lacks)| place_for_gates(asked, is_mounted, lacks).0);
        assert_eq!(
            places(GateIn::Auto),
            [GateIn::Checkout, GateIn::Tree, GateIn::Tree, GateIn::Tree]
        );
        assert_eq!(places(GateIn::Checkout), [GateIn::Checkout; 4]);
        assert_eq!(places(GateIn::Tree), [GateIn::Tree; 4]);
    }
}
