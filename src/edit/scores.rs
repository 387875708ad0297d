//! Records the scores of plans, and saves the plans that maps produce.

use crate::model::{Id, Node, Record, Score, ScoreVerdict, text};
use crate::query::check_live;
use crate::system::atomic;
use crate::workspace::{Error, Result, Workspace, now, short_reason};

/// Refuses to score a proven node, or a vetoed one: asking again must not bypass a veto.
fn check_scorable(node: &Node, signal: ScoreVerdict) -> Result<()> {
    let id = &node.id;
    let (why, fix) = match (signal, node.veto()) {
        (ScoreVerdict::Lifted, Some(_)) => return Ok(()),
        (ScoreVerdict::Lifted, None) => {
            ("has no veto to lift".into(), "`topo trust` lists them".into())
        }
        (_, Some(veto)) => (
            format!("is vetoed ({})", veto.explanation()),
            format!(
                "replace the plan with `topo repair {id}`, \
                 or overrule that with `topo score {id} --lift`"
            ),
        ),
        (_, None) if node.receipt().is_some() => (
            "is proven, and a score is of a plan".into(),
            format!("to have it done again, `topo set {id} --status todo`"),
        ),
        (_, None) => return Ok(()),
    };
    Err(Error::refused(format!("node \"{id}\" {why}"), fix))
}

pub fn score(workspace: &Workspace, id: &str, score: &Score) -> Result<()> {
    let scored = workspace.record(|before, draft| {
        let node = &mut draft.topology.nodes[before.find(id)?];
        check_live(node)?;
        check_scorable(node, score.signal)?;
        let reason = short_reason(&score.reason);
        node.records.push(Record::Score(Score { reason, at: Some(now()), ..score.clone() }));
        Ok(())
    });
    scored.map(drop)
}

/// Saves a node's map. The file is only for reading, so a failure to save it is only a warning.
pub fn save_map(workspace: &Workspace, id: &Id, plan: &str) {
    let path = workspace.map_of(id);
    let map = format!("# Map of {id}\n\n{}\n", text::printable(plan).trim());
    if let Err(error) = atomic::write(&path, map.as_bytes()) {
        workspace.context.warn(&Error::unwritable(&path, &error).message);
    }
}
