//! Builds the DOM with html5ever, and records each element's position in the text.
//!
//! html5ever reports no offsets, so it is fed pieces that begin at a `<` or end at a `>`. A tag
//! then always ends where the piece that produced it ends. This avoids a second parser, which could
//! disagree with the browser about where a script or a comment ends.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use ego_tree::NodeId;
use html5ever::interface::{Tracer, TreeSink};
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use html5ever::{LocalName, TokenizerResult, local_name};
use scraper::{Html, HtmlTreeSink};

use super::limits::{self, MAX_DEPTH, too_deep};
use super::{typos, viewer};
use crate::model::Diagnostic;

/// An element's start tag, and its end tag if it was given one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extent {
    pub open: Range<usize>,
    pub close: Option<Range<usize>>,
}

pub struct ParsedHtml {
    pub html: Html,
    /// Sorted by `NodeId`, which is also the order of creation.
    extents: Vec<(NodeId, Extent)>,
    /// The comments that open and close the viewer.
    pub viewer: (Option<Range<usize>>, Option<Range<usize>>),
}

impl ParsedHtml {
    pub fn extents(&self) -> impl Iterator<Item = &(NodeId, Extent)> {
        self.extents.iter()
    }

    /// An element's tags. `None` if the parser implied the element, such as an omitted `<body>`.
    pub fn extent(&self, id: NodeId) -> Option<&Extent> {
        self.extents.binary_search_by_key(&id, |(id, _)| *id).ok().map(|at| &self.extents[at].1)
    }
}

/// Parses `text`. Fails on markup errors that could hide an unknown amount of the file.
pub fn parse(text: &str) -> Result<ParsedHtml, Vec<Diagnostic>> {
    let conflicts = typos::conflicts(text);
    if !conflicts.is_empty() {
        return Err(conflicts);
    }
    let builder =
        TreeBuilder::new(HtmlTreeSink::new(Html::new_document()), TreeBuilderOpts::default());
    let options = TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() };
    let tokenizer = Tokenizer::new(Tracker { text, builder, notes: RefCell::default() }, options);
    let queue = BufferQueue::default();

    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    let cuts = memchr::memchr2_iter(b'<', b'>', text.as_bytes())
        .map(|at| at + usize::from(text.as_bytes()[at] == b'>'));
    for end in cuts.chain([text.len()]) {
        if end <= start {
            continue;
        }
        tokenizer.sink.notes.borrow_mut().piece = start..end;
        tokenizer.sink.check_pending_tag().map_err(|limit| vec![limit])?;
        queue.push_back(text[start..end].into());
        while !matches!(tokenizer.feed(&queue), TokenizerResult::Done) {}
        if let Some(limit) = tokenizer.sink.notes.borrow_mut().limit.take() {
            return Err(vec![limit]);
        }
        start = end;
    }
    tokenizer.sink.check_the_end();
    tokenizer.end();

    let Tracker { builder, notes, .. } = tokenizer.sink;
    let ParseNotes { extents, viewer, errors, .. } = notes.into_inner();
    if errors.is_empty() {
        Ok(ParsedHtml { html: builder.sink.finish(), extents, viewer })
    } else {
        Err(errors)
    }
}

/// Passes tokens from the tokenizer to the tree builder, and records each token's position.
struct Tracker<'a> {
    text: &'a str,
    builder: TreeBuilder<NodeId, HtmlTreeSink>,
    notes: RefCell<ParseNotes>,
}

#[derive(Default)]
struct ParseNotes {
    piece: Range<usize>,
    /// An offset at or before the start of the token that is being read.
    mark: usize,
    /// The start of the last long tag or comment that was checked against the limits.
    checked: Option<usize>,
    extents: Vec<(NodeId, Extent)>,
    /// For each tag name, the extents that still lack an end tag.
    unclosed: HashMap<LocalName, Vec<usize>>,
    /// The open `<script>` or similar element, whose contents are being read as plain text.
    raw: Option<(LocalName, Range<usize>)>,
    /// The error for markup that hid a `</main>`. Reported only if no other `</main>` is found.
    suspect: Option<Diagnostic>,
    /// The end of the last tag or comment, unless prose is expected after it.
    between: Option<usize>,
    viewer: (Option<Range<usize>>, Option<Range<usize>>),
    errors: Vec<Diagnostic>,
    limit: Option<Diagnostic>,
}

impl ParseNotes {
    fn first_unclosed(&self, name: &LocalName) -> Option<Range<usize>> {
        Some(self.extents[*self.unclosed.get(name)?.first()?].1.open.clone())
    }
}

impl TokenSink for Tracker<'_> {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        let notes = &mut *self.notes.borrow_mut();
        match &token {
            Token::TagToken(tag) => {
                let (kind, name, is_node) = (tag.kind, tag.name.clone(), is_node(tag));
                let span =
                    self.span(notes, if kind == TagKind::StartTag { "<" } else { "</" }, &name);
                let result = self.builder.process_token(token, line);
                if matches!(result, TokenSinkResult::RawData(_) | TokenSinkResult::Plaintext) {
                    notes.raw = Some((name.clone(), span.clone()));
                }
                notes.errors.extend(typos::unterminated_tag(self.text, span.clone()));
                self.check_between(
                    notes,
                    if kind == TagKind::StartTag { span.start } else { span.end },
                );
                let holds_nodes = matches!(&*name, "main" | "section" | "div" | "hr" | "br");
                let is_prose =
                    matches!(&*name, "code" | "em" | "b" | "i" | "a" | "span" | "strong")
                        || (kind == TagKind::StartTag && !holds_nodes);
                notes.between = (!is_prose).then_some(span.end);
                match kind {
                    TagKind::StartTag => self.opened(notes, name, span, is_node),
                    TagKind::EndTag => self.closed(notes, &name, span),
                }
                return result;
            }
            Token::CommentToken(comment) => {
                let span = self.span(notes, "<!", "");
                let is_bogus = !self.text[span.clone()].starts_with("<!--");
                self.check_between(notes, if is_bogus { span.end } else { span.start });
                notes.between = notes.between.map(|_| span.end);
                match comment.trim() {
                    viewer::START => notes.viewer.0 = Some(span),
                    viewer::END => notes.viewer.1 = Some(span),
                    _ => self.check_hidden(
                        notes,
                        "<!--",
                        span.start..span.end.min(span.start + 4),
                        comment,
                    ),
                }
            }
            Token::DoctypeToken(_) => notes.mark = notes.piece.end,
            Token::CharacterTokens(_) | Token::NullCharacterToken => {
                notes.mark = notes.mark.max(notes.piece.start)
            }
            Token::EOFToken | Token::ParseError(_) => {}
        }
        self.builder.process_token(token, line)
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

impl Tracker<'_> {
    /// Counts the attributes of a long tag once, before the tokenizer is given more of it.
    fn check_pending_tag(&self) -> Result<(), Diagnostic> {
        let notes = &mut *self.notes.borrow_mut();
        let pending = notes.mark..notes.piece.end;
        let is_known = notes.raw.is_some() || notes.checked >= Some(notes.mark);
        if is_known || !limits::could_have_too_many_attributes(pending.len()) {
            return Ok(());
        }
        notes.checked = typos::find_markup(&self.text[pending]).map(|at| notes.mark + at);
        match notes.checked {
            Some(at) if !self.text[at..].starts_with("<!") => {
                limits::check_attributes(self.text, at)
            }
            _ => Ok(()),
        }
    }

    /// The range of the token that has just ended, which begins with `opener` and `name`.
    fn span(&self, notes: &mut ParseNotes, opener: &str, name: &str) -> Range<usize> {
        let whole = notes.mark..notes.piece.end;
        notes.mark = whole.end;
        let pending = &self.text[whole.clone()];
        let is_it = |&at: &usize| {
            pending[at..].strip_prefix(opener).is_some_and(|rest| typos::starts_with(rest, name))
        };
        whole.start + memchr::memchr_iter(b'<', pending.as_bytes()).find(is_it).unwrap_or(0)
            ..whole.end
    }

    fn opened(&self, notes: &mut ParseNotes, name: LocalName, span: Range<usize>, is_node: bool) {
        let html = self.builder.sink.0.borrow();
        // The tag's element is the newest in the tree, unless a template's contents followed it.
        let newest = html
            .tree
            .nodes()
            .rev()
            .take(2)
            .find_map(|node| Some((node.id(), node.value().as_element()?)));
        let is_new = |id| notes.extents.last().is_none_or(|&(last, _)| id > last);
        match newest {
            Some((id, element)) if is_new(id) && element.name.local.eq_ignore_ascii_case(&name) => {
                notes.unclosed.entry(name).or_default().push(notes.extents.len());
                notes.extents.push((id, Extent { open: span.clone(), close: None }));
            }
            _ if is_node => notes.errors.push(typos::dropped_node(span.clone())),
            _ => {}
        }

        if notes.extents.len().is_multiple_of(64)
            && (self.open_elements() > 3 * MAX_DEPTH || html.tree.nodes().len() > span.end + 64)
        {
            // The tree builder slows with depth, and reopens each unclosed <b> in every paragraph,
            // so stop on this estimate. The exact depth is only known after parsing.
            notes.limit = Some(too_deep(span));
        }
    }

    /// Reports a node that was parsed as plain text between the last tag or comment and `end`.
    fn check_between(&self, notes: &mut ParseNotes, end: usize) {
        let stray = notes.between.and_then(|start| typos::node_as_text(self.text, start..end));
        if notes.first_unclosed(&local_name!("main")).is_some() {
            notes.errors.extend(stray);
        }
    }

    /// Estimates the current nesting depth. The result is between one and two times the true depth.
    fn open_elements(&self) -> usize {
        struct Counter(Cell<usize>);
        impl Tracer for Counter {
            type Handle = NodeId;
            fn trace_handle(&self, _: &NodeId) {
                self.0.set(self.0.get() + 1);
            }
        }
        let counter = Counter(Cell::new(0));
        self.builder.trace_handles(&counter);
        counter.0.get()
    }

    fn closed(&self, notes: &mut ParseNotes, name: &LocalName, span: Range<usize>) {
        let hid_its_contents = notes.raw.take().is_some() || *name == local_name!("template");
        if let Some([_, .., inner]) =
            notes.unclosed.get(name).map(Vec::as_slice).filter(|_| *name == local_name!("main"))
        {
            notes
                .suspect
                .get_or_insert(typos::unclosed("<main", notes.extents[*inner].1.open.clone()));
        }
        let Some(at) = notes.unclosed.get_mut(name).and_then(Vec::pop) else { return };
        let extent = &mut notes.extents[at].1;
        let (open, contents) = (extent.open.clone(), &self.text[extent.open.end..span.start]);
        extent.close = Some(span);
        if hid_its_contents {
            self.check_hidden(notes, &format!("<{name}"), open, contents);
        }
    }

    /// Reports a comment or script that hides nodes by accident. If left unclosed, it runs to the
    /// end of the next one, and hides everything between. Hiding nodes on purpose is allowed.
    fn check_hidden(
        &self,
        notes: &mut ParseNotes,
        opener: &str,
        open: Range<usize>,
        contents: &str,
    ) {
        let find = |needle| typos::find(contents, needle);
        if let Some(node) = find("<article").or_else(|| find("class=\"hyperedge")) {
            let in_a_node = notes.first_unclosed(&local_name!("article")).is_some();
            let ends_that_node = in_a_node && find("</article").is_some_and(|end| end < node);
            let opens_again =
                opener != "<template" && typos::find(&contents[node..], opener).is_some();
            let first_line = contents[..node].lines().next().unwrap_or_default().trim_end();
            let misspelt_its_end = opener == "<!--" && first_line.ends_with("->");
            if ends_that_node
                || misspelt_its_end
                || (opens_again && notes.first_unclosed(&local_name!("main")).is_some())
            {
                return notes.errors.push(typos::unclosed(opener, open));
            }
        }
        if find("</main").is_some() {
            notes.suspect.get_or_insert(typos::unclosed(opener, open));
        }
    }

    fn check_the_end(&self) {
        let notes = &mut *self.notes.borrow_mut();
        let rest = &self.text[notes.mark..];
        let begins_markup = |&(at, _): &(usize, _)| {
            rest[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '!')
        };
        let unfinished = rest.match_indices('<').find(begins_markup).map(|(at, _)| notes.mark + at);

        let error = if let Some((name, open)) = notes.raw.take() {
            Some(typos::unclosed(&format!("<{name}"), open))
        } else if let Some(open) = notes.first_unclosed(&local_name!("template")) {
            Some(typos::unclosed("<template", open))
        } else if let Some(at) = unfinished {
            Some(match self.text[at..].starts_with("<!--") {
                true => typos::unclosed("<!--", at..at + 4),
                false => typos::unfinished_tag(at..self.text.len()),
            })
        } else if notes.errors.is_empty() && notes.first_unclosed(&local_name!("main")).is_some() {
            notes.suspect.take().or_else(|| Some(typos::cut_off(self.text)))
        } else {
            None
        };
        notes.errors.extend(error);
    }
}

fn is_node(tag: &Tag) -> bool {
    tag.name == local_name!("article")
        && tag.attrs.iter().any(|attribute| {
            attribute.name.local == local_name!("class")
                && attribute
                    .value
                    .split_ascii_whitespace()
                    .any(|class| class.eq_ignore_ascii_case("node"))
        })
}
