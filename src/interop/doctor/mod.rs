//! Checks that this installation works by running it.

mod check;
mod clients;

use std::path::{Path, PathBuf};

pub use check::DoctorCheck;
use check::{LIMIT, exits, version};

use super::hook::settings::ClientSettings;
use super::scope;
use super::skill::{self, Condition};
use crate::checkout::{CheckoutChoice, CheckoutFlags};
use crate::gate::{self, PreflightStatus};
use crate::model::{CheckoutKind, HookClient, Settings, SettingsScope, text};
use crate::system::paths::{self, friendly};
use crate::system::process::ProcessSpec;
use crate::system::{Launcher, git, interrupt};
use crate::workspace::{Context, IoContext, Result, Workspace};

/// Other skills that an agent might follow instead of topo's.
const COMPETING_SKILLS: [&str; 3] =
    ["task-hypergraph", "atomic-love-graph-loop", "atomic-task-graph-loop"];

/// Each step of the self-test: its description, its script and its expected exit code.
const SELF_TEST: [(&str, &str, i32); 6] = [
    ("make a graph", "git init -q . && topo init && topo add a --files a --verify 'test -s a'", 0),
    ("see a gate fail", "topo verify a", 1),
    ("run it to the seal", "topo run --yes --exec 'echo work > a'", 0),
    ("check the seal", "topo seal --check", 0),
    ("undo the work", ": > a", 0),
    ("see the seal break", "topo seal --check", 1),
];

/// `workspace` is the graph whose gates are checked too, if there is one.
pub fn examine(
    context: &Context,
    workspace: Option<&Workspace>,
    acp_commands: &[String],
) -> Result<Vec<DoctorCheck>> {
    interrupt::listen();
    let (temp_root, context) = context.with_temp_root()?;
    let (launcher, scratch) = (&context.launcher, temp_root.path());
    let shell = "echo \"${BASH_VERSION:+bash }${BASH_VERSION:-sh}\"";
    let git = version(launcher, "git", scratch).unwrap_or(Err("not on the PATH".into()));
    let git = git.and_then(|version| git::why_too_old(&version).map_or(Ok(version), Err));
    let mut checks = vec![
        DoctorCheck::of("git", git),
        DoctorCheck::of("shell", exits(launcher, ProcessSpec::script(shell, scratch, LIMIT), 0)),
        DoctorCheck::of("self-test", self_test(launcher, scratch)),
        checkouts(launcher, scratch)?,
    ];
    checks.extend(clients::examine(launcher, scratch, acp_commands));
    match workspace.map(|workspace| gates(&context, workspace)) {
        Some(Err(error)) => {
            checks.push(DoctorCheck::new("gates", PreflightStatus::Warn, error.message))
        }
        found => checks.extend(found.and_then(Result::ok).unwrap_or_default()),
    }
    context.check_interrupt()?;

    // In the home folder, the project and user scopes are the same place, so check it once.
    let scopes =
        SettingsScope::ALL.iter().copied().filter(|&scope| scope::skill_folders(scope).is_ok());
    let mut scopes: Vec<_> = scopes.collect();
    scopes.dedup_by_key(|&mut scope| scope::skill_folders(scope).ok());
    let or_none = |name, found: Vec<DoctorCheck>, command| {
        let none =
            DoctorCheck::new(name, PreflightStatus::Ok, format!("not installed; see `{command}`"));
        if found.is_empty() { vec![none] } else { found }
    };
    let hooks = scopes
        .iter()
        .flat_map(|&scope| HookClient::ALL.iter().filter_map(move |&client| hook(client, scope)));
    checks.extend(or_none("hook", hooks.collect(), "topo hook install"));
    let skills = scopes.iter().flat_map(|&scope| skills(scope));
    checks.extend(or_none("skill", skills.collect(), "topo skill install"));
    checks.extend(scopes.iter().flat_map(|&scope| competing_skills(scope)).map(|folder| {
        let detail =
            format!("{} claims the same job, and an agent may follow it", friendly(&folder));
        DoctorCheck::new("skill", PreflightStatus::Warn, detail)
    }));
    Ok(checks)
}

fn self_test(launcher: &Launcher, scratch: &Path) -> Result<String, String> {
    let (path, project) = (
        paths::with_this_program(&scratch.join("bin"), std::env::var_os("PATH")),
        scratch.join("project"),
    );
    std::fs::create_dir(&project).map_err(|error| format!("no scratch folder: {error}"))?;
    for (what, script, code) in SELF_TEST {
        let mut spec = ProcessSpec::script(script, &project, LIMIT);
        // These variables would point the test at the user's own graph.
        spec.command.env_remove("TOPO_FILE").env_remove("TOPO_NODE").env("PATH", &path);
        exits(launcher, spec, code).map_err(|why| format!("could not {what}: {why}"))?;
    }
    Ok("a gate failed, a run sealed it, and an edit broke the seal".into())
}

/// The kind of checkout that a run gets when it is asked for none.
fn checkouts(launcher: &Launcher, scratch: &Path) -> Result<DoctorCheck> {
    let top = scratch.join("mounts/project");
    std::fs::create_dir_all(&top).writing(&top)?;
    let (flags, settings) = (CheckoutFlags::default(), Settings::default());
    let choice = CheckoutChoice::new(launcher, flags, &settings, &top, scratch)?;
    let is_best = choice.kind() == CheckoutKind::Mounted;
    let result = if is_best { PreflightStatus::Ok } else { PreflightStatus::Warn };
    Ok(DoctorCheck::new("checkouts", result, choice.explanation))
}

fn gates(context: &Context, workspace: &Workspace) -> Result<Vec<DoctorCheck>> {
    let graph = workspace.load()?;
    let check = |result| move |why| DoctorCheck::new("gates", result, why);
    let mut checks = Vec::from_iter(
        gate::cannot_start(context, &graph)?.into_iter().map(check(PreflightStatus::Fail)),
    );
    let red = gate::whole_is_red_before_work(context, &graph, CheckoutFlags::default())?;
    checks.extend(red.map(check(PreflightStatus::Warn)));
    checks.extend(
        checks
            .is_empty()
            .then(|| check(PreflightStatus::Ok)("nothing is seen that would stop one".into())),
    );
    Ok(checks)
}

fn hook(client: HookClient, scope: SettingsScope) -> Option<DoctorCheck> {
    let settings = match ClientSettings::read(client, scope) {
        Ok(settings) => settings,
        Err(error) => return Some(DoctorCheck::new("hook", PreflightStatus::Fail, error.message)),
    };
    let programs = settings.programs();
    programs.iter().find(|(_, program)| program.is_some())?;
    let again = format!("`topo hook install --client {client} --scope {scope} --apply` fixes it");
    let problem = programs.iter().find_map(|(event, program)| match program {
        None => Some((PreflightStatus::Warn, format!("no {event} hook; {again}"))),
        Some(program) => (which::which(program).is_err()).then(|| {
            (PreflightStatus::Fail, format!("{event} runs {program}, which is not there; {again}"))
        }),
    });
    let (result, detail) = problem.unwrap_or_else(|| match settings.disables_hooks() {
        true => (PreflightStatus::Warn, "installed, but disableAllHooks is set".into()),
        false => (PreflightStatus::Ok, "Stop and SessionStart".into()),
    });
    Some(DoctorCheck::new("hook", result, format!("{}: {detail}", friendly(&settings.file))))
}

fn skills(scope: SettingsScope) -> impl Iterator<Item = DoctorCheck> {
    skill::installations(scope).into_iter().flatten().filter_map(move |installation| {
        let again = format!("`topo skill install --scope {scope}`");
        let (result, detail) = match installation.condition() {
            Condition::Absent => return None,
            Condition::Current => (PreflightStatus::Ok, env!("CARGO_PKG_VERSION").into()),
            Condition::Outdated(version) => {
                (PreflightStatus::Warn, format!("{version}, not this build's; {again} renews it"))
            }
            Condition::Edited(files) => {
                (PreflightStatus::Warn, format!("edited: {}", text::some(files)))
            }
            Condition::Incomplete(files) => {
                (PreflightStatus::Fail, format!("it lacks {}; {again} fixes it", text::some(files)))
            }
        };
        let detail = format!("{}: {detail}", friendly(&installation.folder));
        Some(DoctorCheck::new("skill", result, detail))
    })
}

fn competing_skills(scope: SettingsScope) -> impl Iterator<Item = PathBuf> {
    let folders = scope::skill_folders(scope).into_iter().flatten();
    folders
        .chain(scope::codex_skill_folder(scope))
        .flat_map(|folder| COMPETING_SKILLS.map(|name| folder.join(name)))
        .filter(|folder| folder.join("SKILL.md").is_file())
}
