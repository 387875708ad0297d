//! Checks that a judge's quotes appear in the files that they cite.

use std::path::Path;

use crate::model::{Evidence, Pattern, text};
use crate::workspace::GitWorkdir;

/// Where quotes may come from. Files are read from git, so a judge cannot plant evidence.
pub struct EvidenceSources<'a> {
    pub git: &'a GitWorkdir,
    pub commits: Vec<String>,
    /// The goal and the spec, by file name, since they may be outside the workdir.
    pub texts: Vec<(&'a str, &'a str)>,
}

impl EvidenceSources<'_> {
    /// Removes quotes that are not in their files, and returns a message naming them, if any.
    pub fn remove_invented(&self, evidence: &mut Vec<Evidence>) -> Option<String> {
        let invented: Vec<_> = evidence.extract_if(.., |it| !self.is_real(it)).collect();
        let name = |it: &Evidence| format!("{:?} at {}", text::clip(&it.quote, 80), it.file_line);
        let named = text::some(invented.iter().map(name));
        (!invented.is_empty()).then(|| format!("these quotes are not in their files: {named}"))
    }

    /// Whether the quote is in its file, ignoring the line number and whitespace.
    fn is_real(&self, Evidence { file_line, quote, .. }: &Evidence) -> bool {
        let Ok(path) = file_line.trim().parse::<Pattern>() else { return false };
        let path = Path::new(path.path());
        let unmarked = quote.lines().map(|line| line.strip_prefix(['+', '-']).unwrap_or(line));
        let quotes = [squeezed(quote), squeezed(&text::join(unmarked, "\n"))];
        let is_in = |contents: &str| {
            quotes.iter().any(|quote| !quote.is_empty() && squeezed(contents).contains(quote))
        };

        // A diff's paths start at the repository root, and a judge's start at the workdir.
        let paths = [path_clean::clean(self.git.prefix.join(path)), path.to_owned()];
        let mut files = self.commits.iter().flat_map(|commit| {
            paths.iter().filter_map(|path| self.git.repository.read(commit, path))
        });
        self.texts.iter().any(|(name, contents)| path.ends_with(name) && is_in(contents))
            || files.any(|bytes| is_in(&String::from_utf8_lossy(&bytes)))
    }
}

fn squeezed(text: &str) -> String {
    text::join(text.split_whitespace(), " ")
}
