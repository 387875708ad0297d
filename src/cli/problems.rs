//! Prints errors and warnings.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::json;

use super::Exit;
use super::output::{self, BAD, Line};
use crate::document::Excerpt;
use crate::model::text;
use crate::system::paths::friendly;
use crate::workspace::{Error, ErrorKind};

pub const MAX_ERRORS: usize = 100;
pub const MAX_WARNINGS: usize = 10;

pub fn report(error: &Error, as_json: bool) -> Exit {
    let (exit, excerpts) = match &error.kind {
        ErrorKind::Usage => (Exit::Usage, &[][..]),
        ErrorKind::Refused => (Exit::Failed, &[][..]),
        ErrorKind::Stuck => (Exit::Stuck, &[][..]),
        ErrorKind::Stopped => (Exit::Stopped, &[][..]),
        ErrorKind::Interrupted => (Exit::Interrupted, &[][..]),
        ErrorKind::Invalid { file, errors } => {
            underline(&Level::ERROR, file, errors, MAX_ERRORS);
            (Exit::Failed, &errors[..])
        }
    };
    output::note(Line::new(BAD, "error: ").plain(&error.message));
    output::hint(&error.fix);
    if as_json {
        let Error { message, fix, .. } = error;
        output::json(&json!({ "ok": false, "error": message, "fix": fix, "errors": excerpts }));
    }
    exit
}

/// Prints up to `most` problems, each with its source line underlined and its fix.
pub fn underline(level: &Level, file: &Path, excerpts: &[Excerpt], most: usize) {
    let (renderer, path) = (Renderer::styled(), text::one_line(&friendly(file)));
    for excerpt in excerpts.iter().take(most) {
        let message = text::clip(&text::one_line(&excerpt.message), 300);
        let title = level.clone().primary_title(message).id(excerpt.code.as_str());
        let (source, underline) = displayable(excerpt);
        let group = if source.is_empty() {
            Group::with_title(title).element(Origin::path(&path).line(excerpt.line))
        } else {
            let snippet = Snippet::source(source).path(&path).line_start(excerpt.line);
            title.element(snippet.annotation(AnnotationKind::Primary.span(underline)))
        };
        let fix = Level::HELP.with_name("fix").message(text::one_line(&excerpt.fix));
        output::note_styled(&(renderer.render(&[group.element(fix)]) + "\n"));
    }
    if excerpts.len() > most {
        let more = excerpts.len() - most;
        output::note(format!("and {more} more; `topo validate --json` lists them all"));
    }
}

/// The excerpt's source line with control characters replaced, and its underline moved to match.
fn displayable(excerpt: &Excerpt) -> (String, std::ops::Range<usize>) {
    let Excerpt { source, underline, .. } = excerpt;
    let [before, within, after] =
        [0..underline.start, underline.clone(), underline.end..source.len()]
            .map(|part| text::printable(&source[part]));
    (format!("{before}{within}{after}"), before.len()..before.len() + within.len())
}
