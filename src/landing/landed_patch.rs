//! Writes landed work as a patch, for `topo diff`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::model::Id;
use crate::system::git::{Diff, Edit};
use crate::system::paths::friendly;
use crate::workspace::{BranchJob, Error, IoContext, Result, Workspace};

#[derive(Default)]
pub struct LandedPatch {
    /// The nodes whose work it is, in the order in which they landed.
    pub nodes: Vec<Id>,
    pub files: Vec<PathBuf>,
    pub patch: Vec<u8>,
}

/// The patch of one node, or of the whole job. A node that has landed twice has one patch after the
/// other, since other nodes' work may lie between them.
pub fn landed_patch(workspace: &Workspace, id: Option<&str>) -> Result<LandedPatch> {
    let (graph, temp_root) = (workspace.load()?, workspace.with_temp_root()?.0);
    let node = id.map(|id| graph.find(id)).transpose()?.map(|at| graph.node(at));
    let repository = graph.require_git("show landed work")?.repository;
    let (mut result, mut diffs) = (LandedPatch::default(), Vec::new());
    for archived in workspace.landed(&graph)? {
        if node.is_none_or(|node| node.id == archived.landed.node) {
            let landed = archived.restore(&repository)?;
            result
                .nodes
                .extend((!result.nodes.contains(&landed.node)).then(|| landed.node.clone()));
            diffs.push(landed.diff.clone());
        }
    }
    if diffs.is_empty() {
        let kept =
            node.map(|node| workspace.kept_diff(&graph, &node.id)).filter(|kept| kept.is_file());
        let usual = "`topo run` and `topo land` land work; `git diff` shows what was done in place";
        let fix = kept.map(|kept| format!("its last diff is in {}", friendly(&kept)));
        let fix = fix.or_else(|| BranchJob::flag_hint(workspace)).unwrap_or(usual.into());
        let whose = node.map(|node| format!(" for \"{}\"", node.id)).unwrap_or_default();
        return Err(Error::refused(format!("no work has landed{whose}"), fix));
    }
    let whole = combined(&diffs);
    result.files = whole.iter().map(|edit| edit.path.clone()).collect();
    let file = temp_root.path().join("landed.patch");
    for diff in if node.is_some() { diffs } else { vec![whole] } {
        repository.write_patch(&diff, &file, temp_root.path())?;
        result.patch.extend(fs::read(&file).reading(&file)?);
    }
    Ok(result)
}

/// Takes each file from before the first diff that changes it to after the last.
fn combined(diffs: &[Diff]) -> Diff {
    let mut edits: BTreeMap<&PathBuf, Edit> = BTreeMap::new();
    for edit in diffs.iter().flatten() {
        edits.entry(&edit.path).or_insert_with(|| edit.clone()).after.clone_from(&edit.after);
    }
    edits.into_values().filter(|edit| edit.before != edit.after).collect()
}
