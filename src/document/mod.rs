//! Reads `topology.html` into a [`Topology`] and writes it back, changing as few bytes as possible.

mod excerpt;
mod html;
mod in_articles;
mod layout;
mod limits;
mod markup;
mod old_viewer;
mod parse;
mod read;
mod records;
mod source;
mod splice;
mod tag;
mod typos;
mod viewer;

#[cfg(test)]
mod tests;

pub use excerpt::Excerpt;
pub use source::{MAX_BYTES, check_size, decode_text, read_file, read_text};

pub use viewer::SCRIPT as VIEWER_SCRIPT;

use std::sync::Arc;

use crate::model::{Diagnostic, InvalidValue, Topology};
use layout::Layout;
use source::{Source, TextEdit};

pub struct Document {
    pub topology: Arc<Topology>,
    /// The errors found while reading the markup. Errors in the graph's structure are not included.
    pub errors: Vec<Diagnostic>,
    source: Source,
    /// `None` if the markup is too broken to read or edit.
    layout: Option<Layout>,
}

/// Whether a rewrite replaces the file's viewer with the current one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Viewer {
    Keep,
    Refresh,
}

impl Document {
    pub fn read(bytes: Vec<u8>) -> Self {
        match limits::check_counts(&bytes) {
            Ok(()) => Self::parse(Source::decode(bytes)),
            Err(limit) => Self::unreadable(Source::undecoded(bytes), vec![limit]),
        }
    }

    fn unreadable(source: Source, errors: Vec<Diagnostic>) -> Self {
        Self { topology: Arc::default(), errors, source, layout: None }
    }

    fn parse(source: Source) -> Self {
        match parse::parse(source.text()).and_then(|parsed| read::read(source.text(), &parsed)) {
            Ok((topology, layout, errors)) => {
                Self { topology: Arc::new(topology), errors, source, layout: Some(layout) }
            }
            Err(errors) => Self::unreadable(source, errors),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.source.bytes()
    }

    /// Whether the markup was valid enough to find the nodes.
    pub fn is_parsed(&self) -> bool {
        self.layout.is_some()
    }

    pub fn has_viewer(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.viewer.0.is_some())
    }

    /// Returns this document edited to hold `wanted`, or `None` if no byte would change.
    ///
    /// The result is parsed again, and rejected unless it reads back as exactly `wanted`. That
    /// check makes it safe to splice into arbitrary hand-written markup.
    pub fn rewrite(&self, wanted: &Topology, viewer: Viewer) -> Result<Option<Self>, InvalidValue> {
        let (bytes, edits) = self.splice(wanted, viewer)?;
        if bytes == self.bytes() {
            return Ok(None);
        }
        source::check_size(bytes.len() as u64).map_err(|error| {
            InvalidValue::new(
                format!("the file was not written: with this change {error}"),
                "split the job into several topologies",
            )
        })?;
        limits::check_counts(&bytes).map_err(|limit| refused(&limit.message))?;
        let source = Source::decode(bytes);
        if let layout @ Some(_) = in_articles::read_back(self, &edits, source.text(), wanted) {
            let topology = Arc::new(wanted.clone());
            return Ok(Some(Self { topology, errors: Vec::new(), source, layout }));
        }
        let result = Self::parse(source);
        if *result.topology != *wanted || result.errors.len() > self.errors.len() {
            let cause = result.errors.first().map(|error| error.message.as_str());
            return Err(refused(cause.unwrap_or("the file would not read back as intended")));
        }
        Ok(Some(result))
    }

    /// The text for `wanted`, with the current viewer. For display only, so it is not read back.
    pub fn text_with_viewer(&self, wanted: &Topology) -> Result<String, InvalidValue> {
        let source = Source::decode(self.splice(wanted, Viewer::Refresh)?.0);
        Ok(source.text().trim_start_matches('\u{feff}').to_owned())
    }

    /// The bytes for `wanted`, and the edits of the text that gave them.
    fn splice(
        &self,
        wanted: &Topology,
        viewer: Viewer,
    ) -> Result<(Vec<u8>, Vec<TextEdit>), InvalidValue> {
        let layout = self.layout.as_ref().ok_or_else(|| refused("the file cannot be read"))?;
        let mut splicer = splice::Splicer::new(self.source.text(), layout);
        splicer.change(&self.topology, wanted);
        if viewer == Viewer::Refresh {
            splicer.refresh_viewer()?;
        }
        let edits = splicer.finish();
        let bytes = self.source.apply(&edits).ok_or_else(|| refused("its elements overlap"))?;
        Ok((bytes, edits))
    }
}

fn refused(why: &str) -> InvalidValue {
    InvalidValue::new(
        format!("the edit was not made: {why}"),
        "make it by hand, then run `topo validate`",
    )
}
