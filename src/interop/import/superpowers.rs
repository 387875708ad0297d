//! Reads a superpowers plan: a `Task N` heading for each task, with its files and its steps.
//!
//! The steps are too small to be nodes, so a task's whole section becomes its spec. The skill that
//! runs these plans never runs two tasks at once.

use std::ops::Range;

use super::commands;
use super::error::ImportError;
use super::format::ImportFormat;
use super::input::{PlanInput, file_name};
use super::markdown::{self, Outline, ProseLine};
use super::marks::without_marks;
use super::plan::ImportedPlan;
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::markdown::code;
use crate::model::{Attribute, Setting, Status, text};

const WRITES: &str = "create modify test tests delete remove rename move update add edit replace";
const READS: &str = "read reference references";
const PASSES: &str = "pass passes passed passing succeed succeeds success successful successfully \
    green clean cleanly ok compiles builds";
const FAILS: &str = "fail fails failed failing failure failures error errors red";

pub struct Superpowers;

struct Section<'a> {
    number: &'a str,
    title: &'a str,
    /// The index of the task's heading.
    heading: usize,
    /// The numbers of the lines under that heading.
    lines: Range<usize>,
    /// The index of the heading that groups this task with others, such as `Chunk 2`.
    group: Option<usize>,
}

impl PlanFormat for Superpowers {
    fn usual_places(&self) -> &'static [&'static str] {
        &["docs/superpowers/plans/*.md", "docs/plans/*.md"]
    }

    fn recognises(&self, input: &PlanInput) -> Result<bool, ImportError> {
        let outline = input.outline()?;
        let has_its_fields = outline.lines.iter().any(|line| {
            let name = field(&line.text).map(|(name, _)| name).unwrap_or_default();
            name == "files" || name.starts_with("step ") || line.text.contains("superpowers:")
        });
        Ok(has_task_headings(outline) && (has_its_fields || input.is_under("superpowers")))
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        let outline = input.outline()?;
        let name = input.path().map(|path| file_name(&path.with_extension("")));
        let mut plan =
            ImportedPlan::new(ImportFormat::Superpowers, name.as_deref().unwrap_or(outline.name()));
        plan.is_named_by_path = name.is_some();

        let sections = sections(outline);
        refuse_hidden_tasks(outline, &sections)?;
        let source = Vec::from_iter(input.text.lines());
        let text_of = |lines: Range<usize>| {
            source
                .get(lines.start - 1..(lines.end - 1).min(source.len()))
                .unwrap_or_default()
                .join("\n")
        };
        let header = 1..sections.first().map_or(1, |first| first.lines.start - 1);
        let goal = within(&outline.lines, &header, |it| it.line).iter().find_map(|line| {
            field(&line.text).filter(|(name, _)| name == "goal").map(|(_, goal)| goal)
        });
        plan.settings.set(Setting::Arc, &text::clip(goal.unwrap_or_default(), 200));
        let header = for_every_task(&text_of(header));

        for section in &sections {
            let line = outline.headings[section.heading].line;
            let title = markdown::title(section.title);
            let title = if title.is_empty() { format!("Task {}", section.number) } else { title };
            let mut task = PlanTask::new(&format!("task-{}", section.number), line, &title);
            task.note("", text_of(section.lines.clone()).trim_end_matches(['-', '\n', ' ']));
            task.note_shared("From the top of the plan", &header);
            let path =
                input.path().map(|path| format!(" The plan is {}.", code(input.shown(path))));
            let note = "Leave out any step that commits or ticks a box: topo records the work.";
            task.note("The plan", &(note.to_owned() + &path.unwrap_or_default()));
            let boxes = within(&outline.boxes, &section.lines, |item| item.line);
            if !boxes.is_empty() && boxes.iter().all(|item| item.status == Status::Done) {
                task.status = Status::Done;
            }
            if outline.headings[section.heading].text.starts_with("~~") {
                task.kill_or_block(Status::Killed, "struck out in its plan");
            }
            section
                .group
                .iter()
                .for_each(|&at| task.set(Attribute::Track, &outline.headings[at].text));
            let at = plan.push(task)?;

            let lines = within(&outline.lines, &section.lines, |line| line.line);
            files(lines).into_iter().for_each(|path| plan.claim(at, path));
            if let Some(command) = last_passing_command(outline, lines) {
                commands::offer_gate(&mut plan, at, command);
            }
        }
        plan.chain(Vec::new(), 0..sections.len())?;
        if sections.len() > 1 {
            plan.remark(RemarkAction::Inferred, "every edge", "the tasks are done in order");
        }
        for item in &outline.boxes {
            let last = sections.partition_point(|it| it.lines.start <= item.line).checked_sub(1);
            if last.is_none_or(|last| !sections[last].lines.contains(&item.line)) {
                plan.skip_box(item, "a box that is under no Task heading");
            }
        }
        Ok(plan)
    }
}

pub fn has_task_headings(outline: &Outline) -> bool {
    outline.headings.iter().any(|heading| task_heading(&heading.text).is_some())
}

/// The number and title in a heading such as `Task 10a: Name`.
fn task_heading(heading: &str) -> Option<(&str, &str)> {
    let heading = without_marks(heading).trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, rest) = heading.split_at_checked("task".len())?;
    let rest = rest.trim_start_matches([' ', '#']);
    let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(rest.len());
    let number = rest[..end].trim_end_matches('.');
    // A series may have a letter in front, as `A1` has.
    let is_number = number.chars().take(2).any(|c| c.is_ascii_digit());
    (word.eq_ignore_ascii_case("task") && is_number).then(|| (number, rest[end..].trim()))
}

/// A task's section ends at the next task, or at a heading that is not under its own.
fn sections(outline: &Outline) -> Vec<Section<'_>> {
    let (mut sections, mut groups) = (Vec::<Section>::new(), Vec::<usize>::new());
    let mut open_level = None;
    for (at, heading) in outline.headings.iter().enumerate() {
        let task = task_heading(&heading.text);
        let name = heading.text.to_lowercase();
        let is_inside = |level: usize| {
            heading.level > level || ["step ", "files"].iter().any(|it| name.starts_with(it))
        };
        if task.is_none() && open_level.is_some_and(is_inside) {
            continue;
        }
        if let Some(last) = open_level.take().and(sections.last_mut()) {
            last.lines.end = heading.line;
            // A task that has only smaller tasks under it is their group.
            let is_empty = within(&outline.lines, &last.lines, |it| it.line).is_empty();
            if is_empty && heading.level > outline.headings[last.heading].level {
                groups.extend(sections.pop().map(|group| group.heading));
            }
        }
        groups.retain(|&group| outline.headings[group].level < heading.level);
        match task {
            Some((number, title)) => {
                let (lines, group) = (heading.line + 1..usize::MAX, groups.last().copied());
                sections.push(Section { number, title, heading: at, lines, group });
                open_level = Some(heading.level);
            }
            None if heading.level > 1 && !name.contains("constraints") => groups.push(at),
            None => {}
        }
    }
    sections
}

/// Refuses a plan in which a code block holds the very task that is missing. Its fence is broken.
fn refuse_hidden_tasks(outline: &Outline, sections: &[Section]) -> Result<(), ImportError> {
    let number = |text: &str| text.parse::<u64>().ok();
    let known: std::collections::HashSet<_> = sections.iter().map(|it| number(it.number)).collect();
    for block in &outline.blocks {
        let above = sections.partition_point(|it| it.lines.start <= block.line).checked_sub(1);
        let next = above.and_then(|above| number(sections[above].number)?.checked_add(1));
        let headings = block.text.lines().filter(|line| line.starts_with("##"));
        let mut hidden = headings.filter_map(task_heading).map(|(it, _)| number(it));
        if let Some(next) = next.filter(|_| !known.contains(&next) && hidden.any(|it| it == next)) {
            let problem =
                format!("this code block hides Task {next}, so a fence is probably missing");
            return Err(ImportError::at(block.line, problem));
        }
    }
    Ok(())
}

/// The `items`, which are in the order of the file, that are on one of `lines`.
fn within<'a, T>(items: &'a [T], lines: &Range<usize>, line: impl Fn(&T) -> usize) -> &'a [T] {
    let from = &items[items.partition_point(|item| line(item) < lines.start)..];
    &from[..from.partition_point(|item| line(item) < lines.end)]
}

/// The header, without its title, its rules and its orders to the skill that would run the plan.
fn for_every_task(header: &str) -> String {
    let is_kept = |line: &&str| {
        let is_for_the_skill = line.starts_with('>') && line.contains("**For ");
        !(is_for_the_skill || line.starts_with("# ") || line.trim() == "---")
    };
    let mut lines = Vec::from_iter(header.lines().filter(is_kept));
    // A heading at the very end belongs to the first tasks.
    while lines.pop_if(|line| line.trim().is_empty() || line.starts_with('#')).is_some() {}
    lines.join("\n")
}

/// The name, in lower case, and the value of a line such as `- Create: x` or `**Run:** x`.
fn field(line: &str) -> Option<(String, &str)> {
    let (name, value) = without_marks(line).split_once(':')?;
    let name = name.trim_matches(['*', '_', '#', ' ']);
    let value = value.trim_start_matches(['*', ' ']);
    (name.len() <= 40 && !name.contains('`')).then(|| (name.to_lowercase(), value))
}

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// The paths in the list under `Files:`, without those that are only read.
fn files(lines: &[ProseLine]) -> Vec<&str> {
    let is_start = |line: &ProseLine| {
        field(&line.text).is_some_and(|(name, _)| name == "files" || name == "file")
            || line.text.trim_matches(['#', '*', ' ']).eq_ignore_ascii_case("files")
    };
    let list = lines.iter().skip_while(|line| !is_start(line)).enumerate();
    let mut found = Vec::new();
    for (nth, line) in list {
        let (name, value) = field(&line.text).unwrap_or((String::new(), without_marks(&line.text)));
        let verb = name.split([' ', '/', '(']).next().unwrap_or_default();
        let is_item = without_marks(&line.text).len() < line.text.len() && verb != "step";
        match verb {
            _ if has_word(READS, verb) => {}
            _ if nth == 0 || has_word(WRITES, verb) || (is_item && verb.is_empty()) => {
                found.extend(paths(value))
            }
            _ if is_item => {}
            _ => break,
        }
    }
    found
}

/// The paths at the start of `text`. A remark after them may quote names that are not files.
fn paths(text: &str) -> Vec<&str> {
    let is_a_joint = |between: &str| {
        between.split([' ', ',', '+']).all(|word| ["", "and", "to", "→", "->"].contains(&word))
    };
    let mut found = Vec::new();
    if text.starts_with('`') {
        let parts = Vec::from_iter(text.split('`'));
        let quoted = parts.chunks_exact(2).take_while(|pair| is_a_joint(pair[0]));
        found.extend(quoted.map(|pair| pair[1]));
    } else {
        found.extend(text.split([' ', ',']).next().filter(|word| word.contains(['/', '.'])));
    }
    found.into_iter().filter_map(|path| path.split([':', '#']).next()).collect()
}

/// The last `Run:` that is expected to pass, unless a later step expects that command to fail.
fn last_passing_command<'a>(outline: &'a Outline, lines: &'a [ProseLine]) -> Option<&'a str> {
    let (mut passing, mut running) = (Vec::new(), None);
    for (nth, line) in lines.iter().enumerate() {
        let Some((name, value)) = field(&line.text) else { continue };
        let mut expected = name.starts_with("expected").then_some(value);
        if name == "run" {
            let until = lines.get(nth + 1).map_or(usize::MAX, |next| next.line);
            let block = within(&outline.blocks, &(line.line..until), |block| block.line).first();
            let quoted = value.strip_prefix('`').and_then(|it| it.split_once('`'));
            running = match quoted {
                Some((command, _)) => Some(command),
                None if value.is_empty() => block.map(|block| &*block.text),
                None => None,
            };
            expected = quoted.and_then(|(_, rest)| Some(rest.split_once("xpected")?.1));
        } else if name.starts_with("step ") {
            running = None;
        }
        if let Some((expected, command)) = expected.and_then(|it| Some((it, running.take()?))) {
            passing.retain(|earlier| *earlier != command);
            passing.extend(is_a_pass(expected).then_some(command));
        }
    }
    let is_a_gate = |command: &&str| commands::gate(command).is_ok();
    passing.iter().copied().rfind(is_a_gate).or(passing.pop())
}

/// Whether an `Expected:` says that the command passes: "PASS", "0 failures", "exit 0".
fn is_a_pass(expected: &str) -> bool {
    let expected = expected.to_lowercase();
    let words = expected.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let (mut passes, mut before) = (false, ["", ""]);
    for word in words {
        let is_denied = before.iter().any(|it| ["no", "0", "zero", "without"].contains(it));
        if has_word(FAILS, word) && !is_denied || has_word(PASSES, word) && before[1] == "not" {
            return false;
        }
        passes |= has_word(PASSES, word) || has_word(FAILS, word);
        passes |= word == "0" && before.iter().any(|it| it.starts_with("exit"));
        before = [before[1], word];
    }
    passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_has_to_be_said() {
        for expected in ["PASS", "All 3 tests pass", "no type errors", "0 failures", "exit code 0"]
        {
            assert!(is_a_pass(expected), "{expected}");
        }
        for expected in ["FAIL", "2 pass, 1 fails", "does not pass", "no output", "the table", ""] {
            assert!(!is_a_pass(expected), "{expected}");
        }
    }

    #[test]
    fn a_remark_after_the_paths_adds_none() {
        assert_eq!(paths("`a.py:10-24`, `b/c.py` (add `run.all`)"), ["a.py", "b/c.py"]);
        assert_eq!(paths("`old.rs` → `new.rs`"), ["old.rs", "new.rs"]);
        assert_eq!(paths("src/a.rs (new)"), ["src/a.rs"]);
        assert!(paths("None, as `x.y` is enough").is_empty());
    }
}
