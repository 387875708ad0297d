//! Which ready nodes may start beside those that are running, and who gets them.

use crate::model::Node;

/// A node that is being worked on, or is about to be.
#[derive(Clone, Copy)]
pub struct Reservation<'a> {
    pub node: &'a Node,
    /// Its work is in a worktree of this run's, so it can be merged.
    pub is_in_checkout: bool,
    /// It is being done again after a conflict.
    pub is_solo: bool,
}

impl Reservation<'_> {
    /// A node that declares no files is given the benefit of the doubt, until it has had a conflict.
    pub fn excludes(self, other: Self) -> bool {
        let is_unbounded = self.node.files.is_empty() || other.node.files.is_empty();
        let (ours, theirs) = (&self.node.files, &other.node.files);
        let overlaps = ours.iter().any(|a| theirs.iter().any(|b| a.overlaps(b)));
        if self.is_solo || other.is_solo {
            return overlaps || is_unbounded;
        }
        overlaps && ![self, other].iter().all(|it| it.node.isolate && it.is_in_checkout)
    }
}

/// The first `room` of `candidates` that exclude neither one another nor anything `running`.
pub fn fitting<'a>(
    candidates: impl Iterator<Item = Reservation<'a>>,
    mut running: Vec<Reservation<'a>>,
    room: usize,
    mut is_affordable: impl FnMut(&Node) -> bool,
) -> Vec<&'a Node> {
    let already = running.len();
    for candidate in candidates {
        if running.len() - already == room {
            break;
        }
        if running.iter().all(|&other| !candidate.excludes(other)) && is_affordable(candidate.node)
        {
            running.push(candidate);
        }
    }
    running[already..].iter().map(|it| it.node).collect()
}
