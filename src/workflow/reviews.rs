//! The reviews that a checkout is due, and those that it has had.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stored::{CheckoutDiff, DUE, as_submitted, checkout_home, read_json, submitted};
use crate::edit::{self, CheckedReview};
use crate::model::{Id, Node, Review};
use crate::system::atomic;
use crate::workspace::{Error, GitWorkdir, IoContext, Result, Workspace};

/// A review, and the tree that it was of.
#[derive(Deserialize, Serialize)]
struct StoredReview {
    tree: String,
    lens: String,
    agent: String,
    review: Review,
}

/// How the review of a checkout stands.
pub struct ReviewStatus {
    /// Of the work as it was last submitted. A refutation ends the attempt, so
    /// one of earlier work is here too.
    pub reviews: Vec<CheckedReview>,
    /// The lens of each review that is still due.
    pub due: Vec<String>,
}

pub fn review_status(workspace: &Workspace, id: &Id) -> Result<ReviewStatus> {
    let (home, submitted) = (checkout_home(workspace, id), submitted(workspace, id));
    // As JSON, a list that has been cut short is an error, and not a shorter list.
    let mut due: Vec<String> = read_json(&home.join(DUE)).reading(&home)?;
    let mut reviews = Vec::new();
    let files = (0..).map(|nth| review_file(&home, nth));
    for file in files.take_while(|file| file.exists()) {
        let StoredReview { tree, lens, agent, review } = read_json(&file).reading(&home)?;
        let Some(lens) = CheckedReview::LENSES.into_iter().find(|known| *known == lens) else {
            continue;
        };
        let checked = CheckedReview { review, lens, agent };
        let is_current = Some(tree) == submitted;
        if let Some(at) = due.iter().position(|due| is_current && due == lens) {
            due.remove(at);
        }
        reviews.extend((is_current || checked.blocks()).then_some(checked));
    }
    Ok(ReviewStatus { reviews, due })
}

/// Records a review that is due. `check` is given the work as it was submitted, and what it began with.
pub fn review_checkout(
    workspace: &Workspace,
    git: &GitWorkdir,
    node: &Node,
    check: impl FnOnce(Vec<String>) -> Result<CheckedReview>,
) -> Result<()> {
    let (id, temp_root) = (&node.id, workspace.with_temp_root()?.0);
    let home = checkout_home(workspace, id);
    let CheckoutDiff { base, tree, diff } = as_submitted(workspace, git, node, temp_root.path())?;
    if submitted(workspace, id).is_none() {
        let why = format!("the work on \"{id}\" has not been submitted");
        return Err(Error::refused(why, format!("topo workflow submit {id} --copy")));
    }
    let checked = check(vec![git.repository.commit_diff(&base, &diff, temp_root.path())?, base])?;
    if !review_status(workspace, id)?.due.iter().any(|due| due == checked.lens) {
        let why = format!("no {} review of \"{id}\" is due", checked.lens);
        return Err(Error::refused(why, "name each lens to `topo workflow open --lens`"));
    }
    let CheckedReview { review, lens, agent } = checked.clone();
    let json = serde_json::to_vec(&StoredReview { tree, lens: lens.into(), agent, review })
        .writing(&home)?;
    // Reviews may come in at the same time, so each takes the first free number.
    let mut nth = 0;
    while !atomic::create(&review_file(&home, nth), &json).writing(&home)? {
        nth += 1;
    }
    edit::record_reviews(workspace, Some(id), &[checked])
}

fn review_file(home: &Path, nth: usize) -> PathBuf {
    home.join(format!("heard-{nth}.json"))
}
