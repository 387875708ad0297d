//! One task of a parsed plan.

use super::marks::without_marks;
use crate::edit::SpecNotes;
use crate::model::{Attribute, Pattern, Record, Status, text};

pub const OBJECTIVE_CHARS: usize = 300;
/// The most text that is copied into many specs. Without a limit, memory would grow as a square.
const SHARED_CHARS: usize = 6_000;

#[derive(Default)]
pub struct PlanTask {
    /// The task's id in the file, as written.
    pub name: String,
    /// Identifies the task in a later import. Set by [`ImportedPlan::push`], if blank.
    pub key: String,
    pub line: usize,
    pub title: String,
    pub objective: String,
    pub status: Status,
    /// Single values, as `topo add` takes them.
    pub attributes: Vec<(Attribute, String)>,
    pub files: Vec<Pattern>,
    pub notes: SpecNotes,
    /// The full text of the task's spec, used instead of `notes`.
    pub spec: Option<String>,
    pub records: Vec<Record>,
    /// Why the task gets no new node. A node from an earlier import is still updated.
    pub left_out: Option<&'static str>,
    /// A task that is only the sum of its parts, and becomes a milestone.
    pub is_group: bool,
    /// A task that its own tool skips unless it is asked for.
    pub is_optional: bool,
    /// The key that the task has if its file is read as a checklist.
    pub checklist_key: Option<String>,
}

impl PlanTask {
    pub fn new(name: &str, line: usize, title: &str) -> Self {
        let title = text::one_line(title).trim().to_owned();
        Self { name: name.trim().to_owned(), line, title, ..Self::default() }
    }

    /// Sets an attribute, unless the value is blank.
    pub fn set(&mut self, attribute: Attribute, value: impl ToString) {
        let value = text::one_line(&value.to_string()).trim().to_owned();
        self.attributes.extend((!value.is_empty()).then_some((attribute, value)));
    }

    /// Adds the description to the spec, and uses its first paragraph as the objective.
    pub fn describe(&mut self, description: &str) {
        let description = text::printable(description);
        let lines = description.lines().map(str::trim);
        let is_prose = |line: &&str| !line.is_empty() && !line.starts_with(['#', '`']);
        let first = text::join(lines.skip_while(|line| !is_prose(line)).take_while(is_prose), " ");
        self.objective = text::clip(&first, OBJECTIVE_CHARS);
        self.note("", &description);
    }

    pub fn note(&mut self, heading: &str, prose: &str) {
        let (prompt, prose) = (&mut self.notes.prompt, text::printable(prose));
        if !prose.trim().is_empty() {
            prompt.push_str(if prompt.is_empty() { "" } else { "\n\n" });
            if !heading.is_empty() {
                prompt.push_str(&format!("### {heading}\n\n"));
            }
            prompt.push_str(prose.trim());
        }
    }

    /// Adds text that other tasks get as well.
    pub fn note_shared(&mut self, heading: &str, prose: &str) {
        match prose.char_indices().nth(SHARED_CHARS) {
            Some((end, _)) => {
                self.note(heading, &format!("{}…\n\nThe plan has more.", &prose[..end]))
            }
            None => self.note(heading, prose),
        }
    }

    /// Adds each line as an acceptance criterion, without its bullet or checkbox.
    pub fn accept(&mut self, criteria: &str) {
        let criteria = text::printable(criteria);
        let bare = criteria.lines().map(|line| without_marks(line).to_owned());
        self.notes.acceptance.extend(bare.filter(|line| !line.is_empty()));
    }

    /// Marks the task as killed or blocked, with a reason. Only changes a task that is still to do.
    pub fn kill_or_block(&mut self, status: Status, reason: impl ToString) {
        if self.status == Status::Todo {
            self.status = status;
            self.set(Attribute::Reason, reason);
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.status, Status::Done | Status::Killed)
    }
}
