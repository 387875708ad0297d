//! `topology.html`: bytes to a [`Topology`] and back, changing only the bytes that have to change.

mod excerpt;
mod html;
mod layout;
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
pub use source::{MAX_BYTES, Source, check_size, read_file, read_text};

pub use viewer::SCRIPT as VIEWER_SCRIPT;

use std::sync::Arc;

use crate::model::{Diagnostic, InvalidValue, Topology};
use layout::Layout;

pub struct Document {
    pub topology: Arc<Topology>,
    /// Everything that was wrong in the reading. The graph's own errors are not among them.
    pub errors: Vec<Diagnostic>,
    source: Source,
    /// `None` if the markup is too broken to say what it holds, let alone to edit.
    layout: Option<Layout>,
}

/// Whether a rewrite puts in the current viewer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Viewer {
    Keep,
    Refresh,
}

impl Document {
    pub fn read(bytes: Vec<u8>) -> Self {
        let source = Source::decode(bytes);
        match parse::parse(source.text()).and_then(|parsed| read::read(source.text(), &parsed)) {
            Ok((topology, layout, errors)) => {
                Self { topology: Arc::new(topology), errors, source, layout: Some(layout) }
            }
            Err(errors) => Self { topology: Arc::default(), errors, source, layout: None },
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.source.bytes()
    }

    /// Whether the nodes could be found at all.
    pub fn is_legible(&self) -> bool {
        self.layout.is_some()
    }

    pub fn has_viewer(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.viewer.0.is_some())
    }

    /// The document that says `wanted`, or `None` if this one already does.
    ///
    /// The result is parsed again, and refused unless it reads back as exactly `wanted`. That one
    /// check is what makes it safe to splice into markup that anyone may have typed.
    pub fn rewrite(&self, wanted: &Topology, viewer: Viewer) -> Result<Option<Self>, InvalidValue> {
        let bytes = self.splice(wanted, viewer)?;
        if bytes == self.bytes() {
            return Ok(None);
        }
        source::check_size(bytes.len() as u64).map_err(|error| {
            InvalidValue::new(
                format!("the file was not written: with this change {error}"),
                "split the job into several topologies",
            )
        })?;
        let result = Self::read(bytes);
        if *result.topology != *wanted || result.errors.len() > self.errors.len() {
            let cause = result.errors.first().map(|error| error.message.as_str());
            return Err(refused(cause.unwrap_or("the file would not read back as intended")));
        }
        Ok(Some(result))
    }

    /// The text that says `wanted`, with the current viewer. It is for showing, and is not checked.
    pub fn text_with_viewer(&self, wanted: &Topology) -> Result<String, InvalidValue> {
        let source = Source::decode(self.splice(wanted, Viewer::Refresh)?);
        Ok(source.text().trim_start_matches('\u{feff}').to_owned())
    }

    fn splice(&self, wanted: &Topology, viewer: Viewer) -> Result<Vec<u8>, InvalidValue> {
        let layout = self.layout.as_ref().ok_or_else(|| refused("the file cannot be read"))?;
        let mut splicer = splice::Splicer::new(self.source.text(), layout);
        splicer.change(&self.topology, wanted);
        if viewer == Viewer::Refresh {
            splicer.refresh_viewer()?;
        }
        self.source.apply(splicer.finish()).ok_or_else(|| refused("its elements overlap"))
    }
}

fn refused(why: &str) -> InvalidValue {
    InvalidValue::new(
        format!("the edit was not made: {why}"),
        "make it by hand, then run `topo validate`",
    )
}
