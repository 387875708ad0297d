//! The folder that git writes a run's objects to, in place of the repository's own.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

#[derive(Debug)]
pub struct PrivateObjects {
    /// The git directory of the one repository that this applies to.
    pub git_dir: PathBuf,
    pub folder: PathBuf,
    /// The repository's own folder of objects.
    pub shared: PathBuf,
}

impl PrivateObjects {
    pub fn variables(&self) -> [(&'static str, OsString); 2] {
        // The path is quoted, because a colon would otherwise end it.
        let mut quoted = vec![b'"'];
        for &byte in self.shared.as_os_str().as_bytes() {
            quoted.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            quoted.push(byte);
        }
        quoted.push(b'"');
        [
            ("GIT_OBJECT_DIRECTORY", self.folder.clone().into()),
            ("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(quoted)),
        ]
    }
}
