//! Imports other tools' plans into a topology.
//!
//! A reader for each format makes an [`ImportedPlan`], whose edges follow that tool's own rules for
//! what is ready. `merge` then assigns ids to the tasks, and merges them into the topology.

mod backlog;
mod beads;
mod checklist;
mod commands;
mod detect;
mod discover;
mod error;
mod fields;
mod format;
mod front_matter;
mod gsd;
mod input;
mod json;
mod kiro;
mod markdown;
mod marks;
mod matching;
mod merge;
mod names;
mod numbered;
mod openspec;
mod own;
mod plan;
mod ralph;
mod reader;
mod speckit;
mod summary;
mod superpowers;
mod task;
mod taskmaster;

pub use discover::{FoundPlan, find_plans};
pub use error::ImportError;
pub use format::ImportFormat;
pub use input::PlanInput;
pub use summary::ImportSummary;

use crate::edit::{self, InitOptions, WorkspaceLocation};
use crate::model::{Setting, Topology, text};
use crate::workspace::{Context, Error, Result, Workspace, current_dir};
use merge::MergeResult;
use plan::ImportedPlan;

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
    pub fn read(mut input: PlanInput, options: &ImportOptions) -> Result<Self, ImportError> {
        let takes_a_folder = options.format.is_some_and(|it| detect::reader(it).takes_a_folder());
        if input.is_folder && !takes_a_folder && detect::format(&input)?.is_none() {
            let found = discover::only_plan_in(&input)?;
            let path = found.path().map(ToOwned::to_owned).unwrap_or_default();
            return Self::read(found, options).map_err(|error| error.in_file(&path));
        }
        let format = match options.format {
            Some(format) => format,
            None => detect::format(&input)?.ok_or_else(|| detect::not_a_plan(&input.text))?,
        };
        if options.tag.is_some() && format != ImportFormat::TaskMaster {
            return Err(ImportError::new(
                format!("it is a {format} file, and only Task Master's have tags"),
                "leave out --tag",
            ));
        }
        input.tag.clone_from(&options.tag);
        let mut plan = detect::reader(format).read(&input)?;
        if format == ImportFormat::Checklist && options.format.is_none() {
            checklist::explain_choice(&mut plan, input.outline()?)?;
        }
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
