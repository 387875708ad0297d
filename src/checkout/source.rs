//! Where checkouts come from.

use crate::system::git::GitDirTemplate;
use crate::workspace::GitWorkdir;

/// Where copies of the workdir come from.
pub struct CheckoutSource {
    pub git: GitWorkdir,
    pub template: GitDirTemplate,
}
