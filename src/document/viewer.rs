//! The block of CSS and JS that draws the graph.

use std::sync::LazyLock;

/// The texts of the comments around the block.
pub const START: &str = "topo:viewer";
pub const END: &str = "/topo:viewer";

macro_rules! assets {
    ($($name:literal),+ $(,)?) => {
        &[$(include_str!(concat!("../../assets/viewer/", $name))),+]
    };
}

const STYLES: &[&str] = assets!["page.css"];
/// Each after the modules that it imports.
const MODULES: &[&str] = assets!["dom.js", "lists.js", "read.js", "graph.js", "draw.js", "main.js"];

/// The block is ASCII, so that it can go into a file of any encoding.
pub fn block() -> &'static str {
    static BLOCK: LazyLock<String> = LazyLock::new(|| {
        let (style, script) = (bundle(STYLES), bundle(MODULES));
        format!(
            "<!-- {START} -->\n<style>\n{style}</style>\n<script type=\"module\">\n{script}</script>\n<!-- {END} -->"
        )
    });
    &BLOCK
}

/// Joins modules into one scope, since a page opened from `file://` cannot import. Indentation
/// and whole-line comments are dropped; the sources are the place to read them.
fn bundle(sources: &[&str]) -> String {
    let is_comment = |line: &str| {
        ["//", "/*", "* ", "*/"].iter().any(|start| line.starts_with(start)) || line == "*"
    };
    sources
        .iter()
        .flat_map(|source| source.lines())
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("import ") && !is_comment(line))
        .flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"])
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_block_fits_any_file() {
        let block = super::block();
        assert!(block.is_ascii());
        assert_eq!(block.matches("</script").count(), 1);
        assert_eq!(block.matches("<!--").count(), 2);
    }
}
