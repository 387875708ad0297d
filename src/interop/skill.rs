//! The bundled skills, and their installation in the folders that agent clients read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::scope;
use crate::document;
use crate::model::{SettingsScope, text};
use crate::proof::Digest;
use crate::system::{atomic, paths};
use crate::workspace::{Error, Result};

/// A file in each installed skill that lists digests, so that edited files can be detected.
const MANIFEST: &str = ".installed.json";

pub struct Skill {
    pub name: &'static str,
    files: &'static [(&'static str, &'static str)],
}

macro_rules! skill {
    ($name:literal $(, $page:literal)*) => {
        Skill {
            name: $name,
            files: &[
                ("SKILL.md", include_str!(concat!("../../skills/", $name, "/SKILL.md"))),
                $((
                    concat!("references/", $page, ".md"),
                    include_str!(concat!("../../references/", $page, ".md")),
                ),)*
            ],
        }
    };
}

/// The reference pages link to each other, so the skill that cites some includes them all.
#[rustfmt::skip]
pub static SKILLS: [Skill; 3] = [
    skill!(
        "task-topology", "agents", "architecture", "checkouts", "commands", "criteria", "effort",
        "executors", "format", "from-the-scripts", "gate-menu", "github", "glossary", "guide-ci",
        "guide-overnight", "guide-plan", "guide-review", "guide-unstick", "import", "judgement",
        "landing", "limits", "on-a-branch", "output", "page", "performance", "proof", "queue",
        "review-personas", "running", "sandbox", "security", "stops", "tests",
        "turns-and-questions", "workflows"
    ),
    skill!("task-graph-once"),
    skill!("task-loop"),
];

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    version: String,
    /// Each file's digest.
    files: BTreeMap<String, String>,
}

/// The folder for one skill, whether or not the skill is installed there.
pub struct Installation {
    skill: &'static Skill,
    pub folder: PathBuf,
    manifest: Option<Manifest>,
}

#[derive(PartialEq, Eq)]
pub enum Condition {
    Absent,
    Current,
    /// Unedited, but installed by this other version of `topo`.
    Outdated(String),
    /// These files differ from what `topo` wrote.
    Edited(Vec<String>),
    /// These files are missing.
    Incomplete(Vec<String>),
}

pub fn installations(scope: SettingsScope) -> Result<Vec<Installation>> {
    let folders = scope::skill_folders(scope)?;
    let in_folder = |folder: PathBuf| {
        SKILLS.iter().map(move |skill| {
            let folder = folder.join(skill.name);
            let manifest = document::read_file(&folder.join(MANIFEST)).ok();
            let manifest = manifest.and_then(|bytes| serde_json::from_slice(&bytes).ok());
            Installation { skill, folder, manifest }
        })
    };
    Ok(folders.into_iter().flat_map(in_folder).collect())
}

/// Returns the folders that were changed. If any has edits, changes none unless `force` is set.
pub fn install(scope: SettingsScope, force: bool) -> Result<Vec<PathBuf>> {
    change(scope, force, &Condition::Current, Installation::write)
}

pub fn uninstall(scope: SettingsScope, force: bool) -> Result<Vec<PathBuf>> {
    change(scope, force, &Condition::Absent, Installation::remove)
}

fn change(
    scope: SettingsScope,
    force: bool,
    wanted: &Condition,
    act: fn(&Installation) -> std::io::Result<()>,
) -> Result<Vec<PathBuf>> {
    let mut due = Vec::new();
    for installation in installations(scope)? {
        match installation.condition() {
            Condition::Edited(files) if !force => {
                let (folder, files) = (paths::friendly(&installation.folder), text::some(files));
                return Err(Error::refused(
                    format!("{folder} has files that are not as topo wrote them: {files}"),
                    "save what you want of them, then add --force; nothing was changed",
                ));
            }
            condition => due.extend((condition != *wanted).then_some(installation)),
        }
    }
    let one = |installation: Installation| match act(&installation) {
        Ok(()) => Ok(installation.folder),
        Err(error) => Err(Error::unwritable(&installation.folder, &error)),
    };
    due.into_iter().map(one).collect()
}

impl Installation {
    pub fn condition(&self) -> Condition {
        let (mut edited, mut missing, mut is_current) = (Vec::new(), Vec::new(), true);
        let names = self.names();
        for &name in &names {
            let found = document::read_file(&self.folder.join(name))
                .ok()
                .map(|bytes| Digest::of(bytes).to_string());
            let written = self.manifest.as_ref().and_then(|manifest| manifest.files.get(name));
            let ours = self.skill.files.iter().find(|(own, _)| *own == name);
            let ours = ours.map(|(_, text)| Digest::of(text).to_string());
            is_current &= found == ours;
            match &found {
                None if written.is_some() || self.manifest.is_none() => missing.push(name.into()),
                Some(_) if found != ours && found.as_ref() != written => edited.push(name.into()),
                _ => {}
            }
        }
        match &self.manifest {
            _ if is_current => Condition::Current,
            _ if !edited.is_empty() => Condition::Edited(edited),
            None if missing.len() == names.len() => Condition::Absent,
            Some(manifest) if missing.is_empty() => Condition::Outdated(manifest.version.clone()),
            _ => Condition::Incomplete(missing),
        }
    }

    /// The skill's files in this version and the installed one, except paths outside its folder.
    fn names(&self) -> BTreeSet<&str> {
        let written = self.manifest.iter().flat_map(|manifest| manifest.files.keys());
        let is_inside =
            |name: &&str| !name.strip_prefix("references/").unwrap_or(name).contains('/');
        let own = self.skill.files.iter().map(|&(name, _)| name);
        own.chain(written.map(String::as_str).filter(is_inside)).collect()
    }

    fn write(&self) -> std::io::Result<()> {
        self.remove()?;
        let mut manifest =
            Manifest { version: env!("CARGO_PKG_VERSION").into(), ..Manifest::default() };
        for (name, text) in self.skill.files {
            atomic::create(&self.folder.join(name), text.as_bytes())?;
            manifest.files.insert(name.to_string(), Digest::of(text).to_string());
        }
        atomic::write_json(&self.folder.join(MANIFEST), &manifest)
    }

    /// Removes the skill's files and keeps any others. Removes a symlink itself, never its target.
    fn remove(&self) -> std::io::Result<()> {
        let references = self.folder.join("references");
        if self.folder.is_symlink() {
            return fs::remove_file(&self.folder);
        } else if references.is_symlink() {
            fs::remove_file(&references)?;
        }
        for file in self.names().into_iter().chain([MANIFEST]).map(|name| self.folder.join(name)) {
            if file.symlink_metadata().is_ok() {
                fs::remove_file(file)?;
            }
        }
        let _ = fs::remove_dir(references);
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }
}
