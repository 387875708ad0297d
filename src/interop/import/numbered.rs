//! What Kiro's and OpenSpec's task lists share: a number after each box, and a folder for each plan.

use super::ImportFormat;
use super::input::{PlanInput, file_name};
use super::markdown::{self, Checkbox, Outline};
use super::plan::ImportedPlan;
use super::task::PlanTask;
use crate::model::markdown::code;
use crate::model::{Status, text};

/// An item such as `2.1 Lend a book`, `* 1.2 Test it` or `7.9* (P) Test it`.
pub struct NumberedItem<'a> {
    pub number: &'a str,
    /// Kiro puts the star after the box, and cc-sdd after the number.
    pub has_star: bool,
    /// Whether it has cc-sdd's `(P)`.
    pub is_parallel: bool,
    pub text: &'a str,
}

impl<'a> NumberedItem<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        let (star_before, text) = without_star(text);
        let text = text.trim_start_matches([' ', '*', '_', '~', '`']);
        let length = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        // A task that was added later may have a letter, as `2.1a` has.
        let has_letter = text[..length].trim_end_matches('.').contains('.')
            && text[length..].starts_with(|c: char| c.is_ascii_lowercase())
            && !text[..length].ends_with('.');
        let (number, rest) = text.split_at(length + usize::from(has_letter));
        let (star_after, rest) = without_star(rest);
        let text = rest.trim_start_matches(['.', ')', ':', '*', '_', '`', '\\']);
        // "3 more tests" starts with a count, not with a task's number.
        let is_marked = number.contains('.') || text.len() < rest.len() || star_after;
        let is_number = number.starts_with(|c: char| c.is_ascii_digit()) && !number.contains("..");
        if !is_number || !is_marked || !text.starts_with(char::is_whitespace) {
            return None;
        }
        let parallel = text.trim_start().strip_prefix("(P)").or(text.strip_suffix("(P)"));
        Some(Self {
            number: number.trim_end_matches('.'),
            has_star: star_before || star_after,
            is_parallel: parallel.is_some(),
            text: parallel.unwrap_or(text).trim(),
        })
    }

    /// Reads an item that has no number.
    pub fn unnumbered(text: &'a str) -> Self {
        let (has_star, text) = without_star(text);
        Self { number: "", has_star, is_parallel: false, text: text.trim() }
    }

    /// The number of the task that this one is a part of.
    pub fn parent_number(&self) -> Option<&'a str> {
        self.number.rsplit_once('.').map(|(parent, _)| parent)
    }

    /// The task for `item`, which is open unless it is ticked or struck out.
    pub fn task(&self, item: &Checkbox) -> PlanTask {
        let title = markdown::title(self.text);
        let name = if self.number.is_empty() { &markdown::name(&title) } else { self.number };
        let mut task = PlanTask::new(name, item.line, &title);
        item.describe(&mut task, self.text);
        task.checklist_key = Some(item.key());
        if item.status == Status::Done {
            task.status = Status::Done;
        } else if item.is_struck() || (self.text.starts_with("~~") && self.text.ends_with("~~")) {
            task.kill_or_block(Status::Killed, "struck out in its list");
        }
        task
    }
}

/// Removes a leading star, which a formatter may have escaped. Two stars start bold text.
fn without_star(text: &str) -> (bool, &str) {
    let rest =
        text.strip_prefix("\\*").or(text.strip_prefix('*').filter(|it| !it.starts_with('*')));
    (rest.is_some(), rest.unwrap_or(text))
}

/// Whether most of the boxes that are not nested in another have a number after them.
pub fn is_numbered(outline: &Outline) -> bool {
    let outer = || outline.plain_boxes().filter(|item| item.parent.is_none());
    let numbered = outer().filter(|item| NumberedItem::read(&item.text).is_some()).count();
    numbered * 2 > outer().count()
}

/// An empty plan, named by its folder. Its heading is often only "Implementation Plan".
pub fn new_plan(format: ImportFormat, input: &PlanInput, outline: &Outline) -> ImportedPlan {
    let Some((path, folder)) = input.path().zip(input.folder()) else {
        return ImportedPlan::new(format, outline.name());
    };
    let is_usual = file_name(path).eq_ignore_ascii_case("tasks.md");
    let name = file_name(&if is_usual { folder.to_owned() } else { path.with_extension("") });
    // OpenSpec puts the date in front of a change's name when it archives the change.
    let is_archived = folder.parent().is_some_and(|above| above.ends_with("archive"));
    let undated = name.get("2026-01-31-".len()..).filter(|_| is_archived && name.starts_with('2'));
    let mut plan = ImportedPlan::new(format, undated.unwrap_or(&name));
    plan.is_named_by_path = true;
    plan
}

/// A sentence that sends a worker to the documents beside the task list. Blank for stdin.
pub fn documents(input: &PlanInput, names: [&str; 2]) -> String {
    let paths = input.folder().into_iter().flat_map(|folder| names.map(|name| folder.join(name)));
    match text::join(paths.map(|path| code(input.shown(&path))), " and ") {
        paths if paths.is_empty() => paths,
        paths => format!("Read {paths} first, where they exist."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_with_its_marks() {
        for (text, read) in [
            ("2. Build", Some(("2", false, false, "Build"))),
            ("2.1 Build", Some(("2.1", false, false, "Build"))),
            ("**2.1.** Build", Some(("2.1", false, false, "Build"))),
            ("**3** Build", Some(("3", false, false, "Build"))),
            ("2.1b) Build", Some(("2.1b", false, false, "Build"))),
            ("* 1.2 Test", Some(("1.2", true, false, "Test"))),
            ("\\* 1.2 Test", Some(("1.2", true, false, "Test"))),
            ("7.9* (P) Test", Some(("7.9", true, true, "Test"))),
            ("7.9 Test (P)", Some(("7.9", false, true, "Test"))),
            ("3 more tests", None),
            ("2FA for admins", None),
            ("1.5GB of logs", None),
            ("Build", None),
        ] {
            let item = NumberedItem::read(text);
            assert_eq!(item.map(|it| (it.number, it.has_star, it.is_parallel, it.text)), read);
        }
    }
}
