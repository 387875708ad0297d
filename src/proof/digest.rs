//! sha256 digests of bytes, streams and length-prefixed fields.

use std::fmt;
use std::io::{self, Read};

use sha2::{Digest as _, Sha256};

/// Hex digits in a short digest: 64 bits, too many to forge a match.
const SHORT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bitcode::Encode, bitcode::Decode)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The plain sha256 of a stream, as `sha256sum` gives it.
    pub fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        let mut buffer = [0; 16 << 10];
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return Ok(Self(hasher.finalize().into())),
                Ok(length) => hasher.update(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn short(&self) -> String {
        self.hex(SHORT)
    }

    pub fn full(&self) -> String {
        self.hex(64)
    }

    fn hex(&self, digits: usize) -> String {
        let mut hex = Vec::with_capacity(digits);
        for byte in self.0.iter().take(digits / 2) {
            hex.extend(
                [byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]),
            );
        }
        String::from_utf8(hex).unwrap_or_default()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hex(64))
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Hashes a sequence of fields, each preceded by its length.
pub struct DigestFields(Sha256);

impl DigestFields {
    /// Starts a digest. `purpose` is hashed first, so different kinds of digest cannot collide.
    pub fn new(purpose: &str) -> Self {
        Self(Sha256::new()).add(purpose)
    }

    pub fn add(mut self, field: impl AsRef<[u8]>) -> Self {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
        self
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}
