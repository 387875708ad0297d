//! Finds the checkboxes and headings of a Markdown file.
//!
//! The parser works line by line, and is deliberately looser than CommonMark. A checkbox that is
//! indented too far, or has no space after its bullet, was still meant as a task.

use super::error::ImportError;
use super::marks::{bullet, checkbox, status};
use super::task::PlanTask;
use crate::model::{Status, text};
use crate::workspace::Result;

const TITLE_CHARS: usize = 100;
const NAME_WORDS: usize = 5;

#[derive(Default)]
pub struct Outline {
    pub headings: Vec<Heading>,
    pub boxes: Vec<Checkbox>,
    /// Every line outside code and comments that is not blank.
    pub lines: Vec<ProseLine>,
    pub blocks: Vec<CodeBlock>,
}

pub struct ProseLine {
    pub line: usize,
    /// The index of the last heading above the line.
    pub heading: Option<usize>,
    pub text: String,
}

pub struct CodeBlock {
    /// The line of the opening fence.
    pub line: usize,
    pub heading: Option<usize>,
    pub text: String,
}

pub struct Heading {
    pub line: usize,
    pub level: usize,
    pub text: String,
}

pub struct Checkbox {
    pub line: usize,
    /// The text between the brackets.
    pub mark: String,
    pub status: Status,
    /// The item's first paragraph, on one line.
    pub text: String,
    /// The other text indented under the item, excluding nested checkboxes.
    pub body: String,
    /// The index of the checkbox that this item is nested in.
    pub parent: Option<usize>,
    /// The index of the last heading above the item.
    pub heading: Option<usize>,
    pub is_numbered: bool,
}

impl Outline {
    /// The file's title, which distinguishes it from other plans in the same format.
    pub fn name(&self) -> &str {
        let title = self.headings.first().filter(|heading| heading.level == 1);
        title.map_or("", |title| title.text.rsplit("Tasks:").next().unwrap_or_default())
    }

    /// The checkboxes with a recognised mark. Other brackets could be a tag or a footnote.
    pub fn plain_boxes(&self) -> impl Iterator<Item = &Checkbox> {
        self.boxes.iter().filter(|item| item.unknown_mark().is_none())
    }
}

impl Checkbox {
    pub fn unknown_mark(&self) -> Option<&str> {
        Some(&*self.mark).filter(|mark| status(mark).is_none())
    }

    /// Whether the mark is `[-]` or `[~]`, whose meaning differs from tool to tool.
    pub fn is_dashed(&self) -> bool {
        self.status == Status::Killed
    }

    /// The whole text, which identifies a checklist's item after a move or a tick.
    pub fn key(&self) -> String {
        self.text.replace("~~", "").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn is_struck(&self) -> bool {
        self.text.starts_with("~~") && self.text.ends_with("~~")
    }

    /// Adds the item's text to the spec of `task`. `text` is the part that describes the work.
    pub fn describe(&self, task: &mut PlanTask, text: &str) {
        task.note("", text);
        task.note("", &self.body);
        if task.title.chars().count() < text.replace(['`', '*'], "").chars().count() {
            task.objective = text::clip(text, super::task::OBJECTIVE_CHARS);
        }
    }

    /// Describes `task`, and sets its status as a checklist means it.
    pub fn fill(&self, task: &mut PlanTask, text: &str) {
        self.describe(task, text);
        match self.status {
            Status::Todo if self.is_struck() => {
                task.kill_or_block(Status::Killed, "struck out in its list")
            }
            Status::Killed => task.kill_or_block(Status::Killed, "struck out in its list"),
            status => task.status = status,
        }
    }
}

#[derive(Default)]
struct MarkdownReader {
    outline: Outline,
    /// The checkboxes that the next line may belong to, with their indents, outermost first.
    open: Vec<(usize, usize)>,
    /// Whether the last line was part of a checkbox's first paragraph.
    wraps: bool,
    /// The closing delimiter and first line number of the code block or comment being skipped.
    hidden: Option<(String, usize)>,
    /// How many code blocks are open inside that one. Authors nest fences of one length.
    inner_blocks: usize,
    hides_a_box: bool,
}

pub fn outline(text: &str) -> Result<Outline, ImportError> {
    let mut reader = MarkdownReader::default();
    for (line, number) in text::printable(text).replace('\u{a0}', " ").lines().zip(1..) {
        if reader.hidden.is_none() {
            refuse_conflict(line, number)?;
        }
        reader.take(line, number);
    }
    match reader.hidden {
        Some((end, line)) if reader.hides_a_box => {
            Err(ImportError::at(line, format!("this is never closed with {end}, and hides tasks")))
        }
        _ => Ok(reader.outline),
    }
}

pub fn refuse_conflict(line: &str, number: usize) -> Result<(), ImportError> {
    match line.starts_with("<<<<<<< ") {
        true => Err(ImportError::at(number, "a merge conflict was left in it")),
        false => Ok(()),
    }
}

impl MarkdownReader {
    fn take(&mut self, line: &str, number: usize) {
        let content = line.trim_start_matches(['>', ' ', '\t']).trim();
        let margin = line.chars().take_while(|c| c.is_whitespace());
        let indent: usize = margin.map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let wraps = std::mem::take(&mut self.wraps);
        if self.is_hidden(content, number) || content.is_empty() {
            return self.extend_body(line);
        }
        let heading = self.outline.headings.len().checked_sub(1);
        self.outline.lines.push(ProseLine { line: number, heading, text: content.to_owned() });

        let (is_numbered, item) = bullet(content);
        let is_new_block = item.len() < content.len()
            || content.starts_with(['#', '|', '<'])
            || line.trim_start().starts_with('>')
            || ["---", "***", "==="].iter().any(|rule| content.starts_with(rule))
            || (indent == 0 && content.starts_with("**"));
        let ticked = checkbox(item).filter(|(mark, _)| status(mark).is_some() || item != content);
        if let Some(last) = self.outline.boxes.last_mut().filter(|_| wraps && !is_new_block)
            && ticked.is_none()
        {
            last.text = std::mem::take(&mut last.text) + " " + content;
            self.wraps = true;
            return;
        }

        self.open.retain(|&(outer, _)| outer < indent);
        let level = content.bytes().take_while(|&byte| byte == b'#').count();
        if let Some((mark, text)) = ticked {
            let (mark, status) = (mark.to_owned(), status(mark).unwrap_or_default());
            let (text, parent) = (text.to_owned(), self.open.last().map(|&(_, at)| at));
            self.open.push((indent, self.outline.boxes.len()));
            let (line, body) = (number, String::new());
            self.outline.boxes.push(Checkbox {
                line,
                mark,
                status,
                text,
                body,
                parent,
                heading,
                is_numbered,
            });
            self.wraps = true;
        } else if self.open.is_empty() && level > 0 && content[level..].starts_with([' ', '\t']) {
            let text = content.trim_matches(['#', ' ', '\t']).replace("**", "");
            self.outline.headings.push(Heading { line: number, level, text });
        } else {
            self.extend_body(line);
        }
    }

    /// Whether the line is code or a comment.
    fn is_hidden(&mut self, content: &str, number: usize) -> bool {
        if let Some((end, _)) = &self.hidden {
            self.hides_a_box |=
                checkbox(bullet(content).1).is_some_and(|(mark, _)| status(mark).is_some());
            if end == "-->" {
                self.hidden.take_if(|(end, _)| content.contains(&**end));
                return true;
            }
            match content.strip_prefix(&**end).map(|rest| rest.trim_start_matches(['`', '~'])) {
                Some("") if self.inner_blocks == 0 => self.hidden = None,
                Some("") => self.inner_blocks -= 1,
                Some(language) if language.chars().all(char::is_alphanumeric) => {
                    self.inner_blocks += 1
                }
                _ => {}
            }
            if let Some(block) = self.outline.blocks.last_mut().filter(|_| self.hidden.is_some()) {
                block.text.extend([content, "\n"]);
            }
            return true;
        }
        let after = content.trim_start_matches(if content.starts_with('~') { '~' } else { '`' });
        let fence = &content[..content.len() - after.len()];
        let end = match content.starts_with("<!--") {
            true if content.contains("-->") => return true,
            true => "-->",
            false if fence.len() >= 3 && !after.contains('`') => fence,
            false => return false,
        };
        if end != "-->" {
            let heading = self.outline.headings.len().checked_sub(1);
            self.outline.blocks.push(CodeBlock { line: number, heading, text: String::new() });
        }
        (self.hidden, self.hides_a_box) = (Some((end.to_owned(), number)), false);
        true
    }

    fn extend_body(&mut self, line: &str) {
        if let Some(&(indent, at)) = self.open.last() {
            let margin = line.bytes().take(indent + 2).take_while(|b| b" \t".contains(b)).count();
            let body = &mut self.outline.boxes[at].body;
            if margin > 0 || line.is_empty() {
                body.extend([&line[margin..], "\n"]);
            }
        }
    }
}

/// The start of a task's text, as a title.
pub fn title(text: &str) -> String {
    let plain = text.replace("**", "").replace("~~", "").replace('`', "");
    let plain = plain.trim_start_matches([' ', ':', '-', '–', '—']);
    let Some((limit, _)) = plain.char_indices().nth(TITLE_CHARS) else { return plain.to_owned() };
    let ends = [". ", " — ", "; "].iter().filter_map(|end| plain[..limit].find(end));
    match ends.filter(|&end| end > 20).min() {
        Some(end) => plain[..end].to_owned(),
        None => format!("{}…", &plain[..plain[..limit].rfind(' ').unwrap_or(limit)]),
    }
}

/// The id for a task that has none: the first words of its title.
pub fn name(title: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu(title, "");
    let words = ascii.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.take(NAME_WORDS).collect::<Vec<_>>().join("-").to_lowercase()
}
