//! Imports other tools' plans into a topology.
//!
//! A reader for each format makes an [`ImportedPlan`], whose edges follow that tool's own rules for
//! what is ready. `merge` then assigns ids to the tasks, and merges them into the topology.

mod beads;
mod checklist;
mod detect;
mod fields;
mod json;
mod markdown;
mod marks;
mod merge;
mod names;
mod own;
mod plan;
mod ralph;
mod speckit;
mod summary;
mod taskmaster;

pub use plan::ImportError;
pub use summary::ImportSummary;

use crate::edit::{self, InitOptions, WorkspaceLocation};
use crate::model::{self, Setting, Topology, text};
use crate::workspace::{Context, Error, Result, Workspace, current_dir};
use merge::MergeResult;
use plan::ImportedPlan;

words! {
    pub enum ImportFormat ("format") {
        TaskMaster = "taskmaster" | "task-master",
        Beads = "beads",
        SpecKit = "speckit" | "spec-kit",
        Ralph = "ralph",
        Checklist = "checklist" | "markdown",
        Topo = "topo" | "json",
    }
}

#[derive(Default)]
pub struct ImportOptions {
    pub format: Option<ImportFormat>,
    /// Which task list of a Task Master file to import.
    pub tag: Option<String>,
    pub open_only: bool,
    /// Reject a file with errors that the import would otherwise work around.
    pub strict: bool,
}

/// A plan that has been read whole, and not yet written anywhere.
pub struct Import {
    plan: ImportedPlan,
    strict: bool,
}

impl Import {
    pub fn read(text: &str, options: &ImportOptions) -> Result<Self, ImportError> {
        let text = &unwrapped(text);
        let format = options.format.map_or_else(|| detect(text), Ok)?;
        if options.tag.is_some() && format != ImportFormat::TaskMaster {
            return Err(ImportError::new(
                format!("it is a {format} file, and only Task Master's have tags"),
                "leave out --tag",
            ));
        }
        let mut plan = match format {
            ImportFormat::TaskMaster => taskmaster::read(text, options.tag.as_deref()),
            ImportFormat::Beads => beads::read(text),
            ImportFormat::SpecKit => speckit::read(text),
            ImportFormat::Ralph => ralph::read(text),
            ImportFormat::Checklist => checklist::read(text),
            ImportFormat::Topo => own::read(text),
        }?;
        plan.finish(options.open_only)?;
        Ok(Self { plan, strict: options.strict })
    }

    /// Makes a workspace for the plan. The workdir is the current directory, unless one is given.
    pub fn create(
        &self,
        context: &Context,
        home: &WorkspaceLocation,
        workdir: Option<&std::path::Path>,
    ) -> Result<(Workspace, ImportSummary)> {
        let mut settings = self.plan.settings.clone();
        if settings.get(Setting::Proof).is_none() {
            settings.set(Setting::Proof, "optional");
        }
        // Try the merge first, so that a rejected plan creates no files.
        self.merge(&mut Topology { settings: settings.clone(), ..Topology::default() })?;

        let workdir = Some(workdir.map_or_else(current_dir, |workdir| Ok(workdir.to_owned()))?);
        let (workspace, _) =
            InitOptions { settings, workdir, force: false }.create(context, home)?;
        let summary = self.add_to(&workspace)?;
        Ok((workspace, summary))
    }

    pub fn add_to(&self, workspace: &Workspace) -> Result<ImportSummary> {
        let mut merged = edit::edit_in_bulk(workspace, |topology, holds| {
            let mut merged = self.merge(topology)?;
            own::void_mismatched_receipts(topology, &mut merged, holds)?;
            Ok(merged)
        })?;
        for spec in std::mem::take(&mut merged.specs) {
            spec.write(workspace, &mut merged.summary)?;
        }
        Ok(merged.summary)
    }

    pub fn merge(&self, topology: &mut Topology) -> Result<MergeResult> {
        let merged = merge::merge(&self.plan, topology)?;
        let faults: Vec<_> = merged.summary.remarks.iter().filter(|it| it.is_fault).collect();
        match self.strict && !faults.is_empty() {
            false => Ok(merged),
            true => Err(Error::refused(
                format!(
                    "nothing was imported, as these would have to be fixed: {}",
                    text::some_joined(
                        faults.iter().map(|it| format!("{} ({})", it.what, it.why)),
                        "; "
                    )
                ),
                "fix them in the file, or leave out --strict",
            )),
        }
    }
}

/// Normalises line endings, and removes a code fence around the text, as in a paste from a chat.
/// Line numbers are preserved.
fn unwrapped(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    match model::markdown::unfenced(&text) {
        Some(body) => {
            let above = text[..text.len() - text.trim_start().len()].matches('\n').count();
            "\n".repeat(above + 1) + body
        }
        None => text,
    }
}

fn detect(text: &str) -> Result<ImportFormat, ImportError> {
    let start = text.trim_start();
    // A leading `[` is not enough: a checklist may start with a link or a bare checkbox.
    let is_array = start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
    let has_a_stray_line = ["<<<<<<<", "//", "/*"].iter().any(|stray| start.starts_with(stray))
        && text.lines().any(|line| line.starts_with('{'));
    if start.starts_with('{') || is_array || has_a_stray_line {
        return detect::json_format(text);
    }
    let outline = markdown::outline(text)?;
    if outline.plain_boxes().next().is_none() {
        Err(ImportError::new(
            if start.is_empty() {
                "it is empty"
            } else {
                "it is not JSON, and has no `- [ ] task`"
            },
            "`topo import --help` lists the formats",
        ))
    } else {
        Ok(if speckit::is_one(&outline) { ImportFormat::SpecKit } else { ImportFormat::Checklist })
    }
}
