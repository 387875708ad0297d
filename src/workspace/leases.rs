//! Reads and writes the leases file. Losing the file only makes leased nodes ready again.

use jiff::Timestamp;

use super::{IoContext, Result, Workspace};
use crate::document;
use crate::proof::Leases;
use crate::system::Lock;

pub const LEASES: &str = "leases.json";

impl Workspace {
    pub fn read_leases(&self) -> Leases {
        let bytes = document::read_file(&self.own_scratch(LEASES)).unwrap_or_default();
        let mut leases: Leases = serde_json::from_slice(&bytes).unwrap_or_default();
        let now = Timestamp::now();
        leases.retain(|_, lease| {
            lease.expires > now && lease.runner.as_deref().is_none_or(Lock::is_held)
        });
        leases
    }

    pub fn write_leases(&self, leases: &Leases) -> Result<()> {
        let path = self.own_scratch(LEASES);
        let bytes = serde_json::to_vec_pretty(leases).writing(&path)?;
        self.replace(&path, None, &bytes).map(drop)
    }
}
