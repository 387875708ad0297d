//! What the reader of each format provides.

use super::error::ImportError;
use super::input::PlanInput;
use super::plan::ImportedPlan;

pub trait PlanFormat {
    /// Where the tool keeps its plans, from the top of a project. A name may start with `*`.
    fn usual_places(&self) -> &'static [&'static str];

    /// Whether a folder or a Markdown file is in this format. JSON is told apart by its keys.
    fn recognises(&self, _input: &PlanInput) -> Result<bool, ImportError> {
        Ok(false)
    }

    /// Whether a plan can be a folder of files.
    fn takes_a_folder(&self) -> bool {
        false
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError>;
}
