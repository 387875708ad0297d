//! Refuses a file whose parsing would take minutes or gigabytes. `references/limits.md` lists these.

use std::ops::Range;

use super::tag;
use crate::model::{Code, Diagnostic, MAX_NODES};

pub const MAX_DEPTH: usize = 512;
const MAX_ATTRIBUTES: usize = 1000;

/// A file may have this much, and the amount below for each node. The limits follow the number of
/// nodes so that a small graph among much junk is refused as quickly as junk alone.
const BASE: FileSize = FileSize { bytes: 32 << 20, tags: 1_000_000 };
const PER_NODE: FileSize = FileSize { bytes: 64 << 10, tags: 100 };

struct FileSize {
    bytes: usize,
    tags: usize,
}

/// Checks the file's size, nodes and tags. It reads bytes, since even decoding junk takes gigabytes,
/// and so it also counts what is in comments.
pub fn check_counts(bytes: &[u8]) -> Result<(), Diagnostic> {
    let refuse = |message: &str, fix| Err(Diagnostic::at(Code::Limit, 0..0, message, fix));
    let remove_junk = "check that this is the right file, and remove what is not the graph";
    let mut nodes = 0;
    for (brackets, at) in memchr::memchr2_iter(b'<', b'>', bytes).enumerate() {
        nodes += usize::from(bytes[at] == b'<' && opens_an_article(&bytes[at + 1..]));
        if nodes > MAX_NODES {
            let message = "the file has more than 500,000 nodes, which is the limit";
            return refuse(message, "split the job into several topologies");
        }
        if brackets / 2 >= BASE.tags + nodes * PER_NODE.tags {
            let message =
                "the file has more than 1,000,000 tags and 100 for each node, which is the limit";
            return refuse(message, remove_junk);
        }
    }
    if bytes.len() > BASE.bytes + nodes * PER_NODE.bytes {
        let (size, limit) = (bytes.len().div_ceil(1 << 20), "32 MiB and 64 KiB for each node");
        return refuse(&format!("the file has {size} MiB, and the limit is {limit}"), remove_junk);
    }
    Ok(())
}

/// Zero bytes are skipped, so that this reads UTF-16 too.
fn opens_an_article(after_bracket: &[u8]) -> bool {
    const NAME: &[u8] = b"article";
    let letters = after_bracket.iter().take(2 * NAME.len()).filter(|&&byte| byte != 0);
    letters.take(NAME.len()).map(u8::to_ascii_lowercase).eq(NAME.iter().copied())
}

/// Whether a tag of this many bytes could have too many attributes.
pub fn could_have_too_many_attributes(length: usize) -> bool {
    length > 2 * MAX_ATTRIBUTES
}

/// Checks the tag that begins at `start`. html5ever compares each attribute with all before it.
pub fn check_attributes(text: &str, start: usize) -> Result<(), Diagnostic> {
    if tag::each_slot(text, start..text.len()).nth(MAX_ATTRIBUTES).is_none() {
        return Ok(());
    }
    let message = "this tag has more than 1,000 attributes, which is the limit";
    let fix = "if it holds a list, look for a quote that was left out";
    Err(Diagnostic::at(Code::Limit, start..start + 2, message, fix))
}

pub fn too_deep(at: Range<usize>) -> Diagnostic {
    let message = format!("elements are nested more than {MAX_DEPTH} deep, which is the limit");
    Diagnostic::at(Code::Limit, at, message, "look above for end tags that were left out")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_allows_more_tags_in_either_encoding() {
        let text = "<ARTICLE>".repeat(2) + &"<>".repeat(BASE.tags + 2 * PER_NODE.tags - 2);
        let in_utf_16: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.into_bytes(), in_utf_16] {
            assert!(check_counts(&bytes).is_ok());
            assert!(check_counts(&[&bytes[..], b"<>"].concat()).is_err());
        }
    }

    #[test]
    fn attributes_are_counted_to_the_end_of_their_own_tag() {
        let attributes = |count| " a='> b c'".repeat(count);
        assert!(check_attributes(&format!("<p{}> d e", attributes(1000)), 0).is_ok());
        assert!(check_attributes(&format!("<p{} d=e> f", attributes(999)), 0).is_ok());
        assert!(check_attributes(&format!("<p{}>", attributes(1001)), 0).is_err());
    }
}
