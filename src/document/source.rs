//! Decodes a file's bytes to text, and applies edits of the text to the original bytes.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

pub const MAX_BYTES: u64 = 256 << 20;
/// Converting from another encoding takes several times the file's size.
const MAX_CONVERTED_BYTES: usize = 32 << 20;

/// Reads an ordinary file of at most [`MAX_BYTES`].
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    check_size(metadata.len())?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64).map(|()| bytes)
}

pub fn check_size(bytes: u64) -> io::Result<()> {
    match bytes > MAX_BYTES {
        true => Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is over the limit of {} MiB", MAX_BYTES >> 20),
        )),
        false => Ok(()),
    }
}

/// Like [`read_file`], but the file must be UTF-8.
pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read_file(path)?).map_err(io::Error::other)
}

/// The text of a file in any encoding that a topology may have.
pub fn decode_text(bytes: Vec<u8>) -> io::Result<String> {
    match bytes.len() > MAX_CONVERTED_BYTES {
        true => String::from_utf8(bytes).map_err(|_| {
            io::Error::other("it is over the limit of 32 MiB for text that is not UTF-8")
        }),
        false => Ok(Source::decode(bytes).text),
    }
}

/// Replaces a range of the text.
#[derive(Debug)]
pub struct TextEdit {
    pub range: Range<usize>,
    pub text: String,
}

pub struct Source {
    text: String,
    encoding: Encoding,
}

enum Encoding {
    /// The text is identical to the bytes, including any byte-order mark.
    Utf8,
    Utf16 {
        big_endian: bool,
        bytes: Vec<u8>,
    },
    /// UTF-8 where valid and Windows-1252 elsewhere, which also handles a file that two editors
    /// saved in different encodings.
    Legacy {
        bytes: Vec<u8>,
    },
}

impl Source {
    pub fn decode(bytes: Vec<u8>) -> Self {
        let big_endian = match bytes[..] {
            [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Some(true),
            [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Some(false),
            _ => None,
        };
        if let Some(big_endian) = big_endian {
            let text = if big_endian { UTF_16BE } else { UTF_16LE }
                .decode_without_bom_handling(&bytes)
                .0
                .into_owned();
            return Self { text, encoding: Encoding::Utf16 { big_endian, bytes } };
        }
        let bytes = match String::from_utf8(bytes) {
            Ok(text) => return Self { text, encoding: Encoding::Utf8 },
            Err(error) => error.into_bytes(),
        };
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
        }
        Self { text, encoding: Encoding::Legacy { bytes } }
    }

    /// The bytes of a file that is over a limit, with no text.
    pub(super) fn undecoded(bytes: Vec<u8>) -> Self {
        Self { text: String::new(), encoding: Encoding::Legacy { bytes } }
    }

    /// The text, which starts with U+FEFF if the file has a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.encoding {
            Encoding::Utf8 => self.text.as_bytes(),
            Encoding::Utf16 { bytes, .. } | Encoding::Legacy { bytes } => bytes,
        }
    }

    /// The file's bytes with the sorted `edits` applied. `None` if two edits overlap.
    pub(super) fn apply(&self, edits: &[TextEdit]) -> Option<Vec<u8>> {
        let mut result = Vec::with_capacity(self.bytes().len());
        let (mut in_text, mut in_bytes) = (0, 0);
        for edit in edits {
            let kept = self.width(in_text..edit.range.start, in_bytes)?;
            result.extend_from_slice(self.bytes().get(in_bytes..in_bytes + kept)?);
            self.encode(&edit.text, &mut result);
            in_text = edit.range.end;
            in_bytes += kept + self.width(edit.range.clone(), in_bytes + kept)?;
        }
        result.extend_from_slice(self.bytes().get(in_bytes..)?);
        Some(result)
    }

    /// How many of the file's bytes a range of the text came from. The first is at `start`.
    fn width(&self, range: Range<usize>, start: usize) -> Option<usize> {
        let text = self.text.get(range)?;
        Some(match &self.encoding {
            Encoding::Utf8 => text.len(),
            Encoding::Utf16 { .. } => 2 * text.encode_utf16().count(),
            Encoding::Legacy { bytes } => text.chars().try_fold(0, |width, c| {
                let rest = bytes.get(start + width..)?;
                let is_utf_8 = rest.starts_with(c.encode_utf8(&mut [0; 4]).as_bytes());
                Some(width + if is_utf_8 { c.len_utf8() } else { 1 })
            })?,
        })
    }

    fn encode(&self, text: &str, into: &mut Vec<u8>) {
        match self.encoding {
            Encoding::Utf8 => into.extend_from_slice(text.as_bytes()),
            Encoding::Utf16 { big_endian: true, .. } => {
                into.extend(text.encode_utf16().flat_map(u16::to_be_bytes))
            }
            Encoding::Utf16 { big_endian: false, .. } => {
                into.extend(text.encode_utf16().flat_map(u16::to_le_bytes))
            }
            // Character references are read correctly whichever encoding a browser detects.
            Encoding::Legacy { .. } => {
                for c in text.chars() {
                    match u8::try_from(c).ok().filter(u8::is_ascii) {
                        Some(byte) => into.push(byte),
                        None => into.extend(format!("&#{};", u32::from(c)).bytes()),
                    }
                }
            }
        }
    }
}
