//! Trying each gate before the work: one that is already green cannot tell done from not begun.

use serde::Serialize;

use super::gates::Run;
use super::pool::Pool;
use super::{Cause, Result, Running, Snapshot, Workspace};
use crate::model::{Colour, Hold, Id, Kind, Node, Sight, State};
use crate::proof::{Assessment, Standing, gate_digest, pins};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Ok,
    /// The wrong colour, but the work above may change it, or the right one is on record.
    Warn,
    Fail,
}

pub struct Finding {
    pub id: Id,
    pub judgement: Judgement,
    /// `None` for a check, which may be either colour.
    pub expected: Option<Colour>,
    /// Why it is red, if it is.
    pub red: Option<Cause>,
    pub unblocked: bool,
    pub run: Run,
    gate: String,
}

impl Finding {
    pub fn colour(&self) -> Colour {
        if self.red.is_some() { Colour::Red } else { Colour::Green }
    }

    /// What is wrong with its colour, given that something is.
    pub fn problem(&self) -> String {
        match &self.red {
            Some(cause) => format!("red before the work ({cause}), and should be green"),
            None => "green before the work, so it cannot tell done from not begun".into(),
        }
    }

    pub fn fix(&self) -> String {
        let id = &self.id;
        match self.red {
            None => format!(
                "give {id} a gate that fails until the work is done; \
                 if green is right, `topo set {id} --preflight green`"
            ),
            _ => format!("mend the gate of {id}; if red is right, `topo set {id} --preflight red`"),
        }
    }
}

impl Workspace {
    /// Tries the unstarted nodes among `ids`, or among all nodes if `ids` is empty.
    pub fn preflight(&self, ids: &[String], running: &mut Running) -> Result<Vec<Finding>> {
        let (snapshot, _calm) = self.load_calm()?;
        let assessment = snapshot.assess(&mut snapshot.keys())?;
        let mut nodes = if ids.is_empty() {
            (0..assessment.len()).collect()
        } else {
            snapshot.find_all(ids)?
        };
        nodes.sort_unstable();
        nodes.dedup();
        nodes.retain(|&at| is_unstarted(snapshot.node(at), &assessment[at]));

        let is_tried = |&at: &usize| snapshot.node(at).colour_before_work() != Colour::Skip;
        let commands = running.commands(&snapshot, nodes.iter().copied().filter(is_tried));
        let runs =
            Pool::new(&snapshot, running.jobs, Some(self))?.run_all(commands, running.observer)?;
        let findings = runs
            .into_iter()
            .map(|(at, run)| judge(&snapshot, &assessment, at, run))
            .collect::<Result<Vec<_>>>()?;

        self.record(|before, draft| {
            let mut tree = before.tree();
            let unblocked = nodes.iter().filter(|&&at| assessment[at].unblocked);
            for at in unblocked.filter_map(|&at| before.dag.find(snapshot.node(at).id.as_str())) {
                pins::pin(&mut draft.topology.nodes[at], &mut tree)?;
            }
            for finding in findings
                .iter()
                .filter(|finding| finding.judgement == Judgement::Ok && finding.unblocked)
            {
                let node =
                    before.dag.find(finding.id.as_str()).map(|at| &mut draft.topology.nodes[at]);
                if let Some(node) = node.filter(|node| gate_digest(node) == finding.gate) {
                    node.note_seen(sight(finding.colour()), &finding.gate);
                }
            }
            Ok(())
        })?;
        Ok(findings)
    }
}

fn is_unstarted(node: &Node, standing: &Standing) -> bool {
    (matches!(standing.state, State::Ready | State::Waiting) || standing.hold == Some(Hold::Score))
        && node.attempts().next().is_none()
        && !node.has_seen(Sight::Proven, &gate_digest(node))
}

fn judge(snapshot: &Snapshot, assessment: &Assessment, at: usize, run: Run) -> Result<Finding> {
    let node = snapshot.node(at);
    let mut finding = Finding {
        id: node.id.clone(),
        judgement: Judgement::Ok,
        expected: (node.kind != Kind::Check).then(|| node.colour_before_work()),
        red: Cause::of_gate(node, &run, &mut snapshot.tree())?,
        unblocked: assessment[at].unblocked,
        gate: gate_digest(node),
        run,
    };
    if let Some(expected) = finding.expected.filter(|&expected| expected != finding.colour()) {
        let is_excused = !finding.unblocked || node.has_seen(sight(expected), &finding.gate);
        finding.judgement = if is_excused { Judgement::Warn } else { Judgement::Fail };
    }
    Ok(finding)
}

fn sight(colour: Colour) -> Sight {
    if colour == Colour::Green { Sight::Green } else { Sight::Red }
}
