//! Finds out whether gates notice the work, by taking back each hunk that landed and running them.
//!
//! It is advice for people and reviewers. It never decides whether a node is done.

mod hunks;
mod result;
mod reversals;
mod trials;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

pub use result::{NodeStrength, Strength};
use reversals::{OVER_BUDGET, Reverser};
use trials::{KnownResults, TrialResult, Trials};

use crate::checkout::{CheckoutChoice, CheckoutFlags, CheckoutOptions, CheckoutSource};
use crate::gate::{self, GateCommand};
use crate::model::{Colour, Node, Record, State};
use crate::proof::Assessment;
use crate::system::git::{Diff, Edit, Index};
use crate::system::{atomic, file_time, interrupt, paths};
use crate::workspace::{BranchJob, Error, IoContext, Result, Workspace};

pub const DEFAULT_MAX_RUNS: usize = 200;
/// The most gates of other nodes that one node's unnoticed hunks are tried on.
const MAX_OTHER_GATES: usize = 4;
/// The most unnoticed hunks that the graph keeps for one node.
const MAX_RECORDED: usize = 10;
const CACHE: &str = "strength.json";

#[derive(Clone, Copy)]
pub struct StrengthOptions {
    pub jobs: usize,
    pub max_runs: usize,
}

struct Measurer<'a> {
    trials: &'a Trials<'a>,
    reverser: Reverser<'a>,
    assessment: Assessment,
}

/// Measures the nodes `ids`, or all that have landed work, in checkouts of its own.
pub fn measure_alone(
    workspace: &Workspace,
    ids: &[String],
    flags: CheckoutFlags,
    options: StrengthOptions,
) -> Result<Strength> {
    interrupt::listen();
    let (graph, (temp_root, workspace)) = (workspace.load()?, workspace.with_temp_root()?);
    let (top, context) =
        (graph.require_git("take back landed work")?.repository.top, &workspace.context);
    let landed =
        HashSet::<_>::from_iter(workspace.landed(&graph)?.into_iter().map(|it| it.landed.node));
    let named = graph.find_all(ids)?.into_iter().map(|at| graph.node(at));
    let without_work = named.clone().find(|node| !landed.contains(&node.id));
    if without_work.is_some() || landed.is_empty() {
        let whose = without_work.map(|node| format!(" for \"{}\"", node.id)).unwrap_or_default();
        let usual =
            "`topo run` and `topo land` land work; what was done in place has no diff to take back";
        let fix = BranchJob::flag_hint(&workspace).unwrap_or(usual.into());
        return Err(Error::refused(format!("no work has landed{whose}"), fix));
    }
    let choice = CheckoutChoice::new(
        &context.launcher,
        flags,
        &graph.topology.settings,
        &top,
        temp_root.path(),
    )?;
    let like =
        CheckoutOptions { mounter: choice.mounter, has_ignored_files: true, most: options.jobs };
    let source =
        CheckoutSource::new(context, Some(&workspace), graph.workdir()?, temp_root.path(), like);
    measure(
        &workspace,
        &source,
        |node| ids.is_empty() || ids.iter().any(|id| id == node.id.as_str()),
        options,
    )
}

/// Measures the wanted nodes that have landed work. The graph is not changed.
pub fn measure(
    workspace: &Workspace,
    source: &CheckoutSource,
    is_wanted: impl Fn(&Node) -> bool,
    options: StrengthOptions,
) -> Result<Strength> {
    let (graph, lock) = workspace.lock_shared()?;
    let (commit, fingerprint) = (source.capture(Some(&graph))?, gate::fingerprint(&graph)?);
    let (assessment, git) = (graph.assess(&mut graph.keys())?, source.git()?);
    let mut landed = BTreeMap::<usize, Diff>::new();
    for archived in workspace.landed(&graph)? {
        if let Some(at) =
            graph.dag.find(archived.landed.node.as_str()).filter(|&at| is_wanted(graph.node(at)))
        {
            landed
                .entry(at)
                .or_default()
                .extend_from_slice(&archived.restore(&git.repository)?.diff);
        }
    }
    drop(lock);

    let scratch = tempfile::tempdir_in(source.temp_root()).writing(source.temp_root())?;
    let index = Index::empty(&git.repository, &scratch.path().join("present.index"))?;
    index.read(&commit)?;
    let cache = workspace.make_scratch()?.join(CACHE);
    let known = std::fs::read(&cache)
        .ok()
        .and_then(|bytes| serde_json::from_slice::<KnownResults>(&bytes).ok());
    let mut known = known.filter(|known| known.fingerprint == fingerprint).unwrap_or_default();
    known.fingerprint = fingerprint;
    let (StrengthOptions { jobs, max_runs }, changed) = (options, Mutex::default());
    let trials = Trials {
        workspace,
        graph: &graph,
        source,
        commit: &commit,
        jobs,
        runs_left: max_runs.into(),
        known: known.into(),
        changed,
    };
    let reverser = Reverser {
        git,
        present: index.entries()?,
        protected: graph.topology.protected_paths(),
        scratch: scratch.path(),
    };
    let measurer = Measurer { trials: &trials, reverser, assessment };
    let nodes =
        landed.iter().map(|(&at, edits)| measurer.node(at, edits)).collect::<Result<Vec<_>>>();

    // A build cache outside the project may now hold a trial's build, and go by these files' times.
    let (changed, top) =
        (trials.changed.into_inner().unwrap_or_else(PoisonError::into_inner), &git.repository.top);
    changed
        .iter()
        .filter(|name| paths::is_plain_file(top, name))
        .for_each(|name| file_time::touch(&top.join(name)));
    // The results so far are kept even after an interrupt, so that the next call goes on from them.
    atomic::write_json(&cache, &trials.known).writing(&cache)?;
    let nodes = nodes?;
    let capped = nodes.iter().any(|node| node.why_not_tried.contains_key(OVER_BUDGET));
    Ok(Strength { nodes, runs: max_runs - trials.runs_left.into_inner(), capped })
}

/// Keeps the unnoticed hunks with their nodes, for reviewers, the report and the page.
pub fn record(workspace: &Workspace, strength: &Strength) -> Result<()> {
    let recorded = workspace.record(|before, draft| {
        for NodeStrength { id, unnoticed, .. } in &strength.nodes {
            let Some(node) = before.dag.find(id.as_str()).map(|at| &mut draft.topology.nodes[at])
            else {
                continue;
            };
            node.forget_unnoticed();
            node.records
                .extend(unnoticed.iter().take(MAX_RECORDED).cloned().map(Record::Unnoticed));
        }
        Ok(())
    });
    recorded.map(drop)
}

impl Measurer<'_> {
    fn node(&self, at: usize, edits: &[Edit]) -> Result<NodeStrength> {
        let node = self.trials.graph.node(at);
        let gate = match node.colour_before_work() {
            Colour::Green => Err("its gate is meant to pass without the work"),
            _ => self.gate_of(at),
        };
        let most = if gate.is_ok() { self.trials.most_that_can_be_tried() } else { 0 };
        let reversals = self.reverser.each_hunk(edits, most)?;
        let tried =
            Vec::from_iter(reversals.iter().filter_map(|it| Some(vec![it.edit.clone().ok()?])));
        let results = match gate {
            Ok(gate) if !tried.is_empty() => self.try_hunks(at, &gate, edits, &tried)?,
            Ok(_) => Ok(Vec::new()),
            Err(why) => Err(why.to_owned()),
        };
        let (mut strength, mut each) =
            (NodeStrength::new(node.id.clone()), results.iter().flatten());
        for reversal in reversals {
            let result = match (reversal.edit, &results) {
                (Ok(_) | Err(OVER_BUDGET), Err(why)) => Err(why.as_str()),
                (edit, _) => edit.and_then(|_| each.next().copied().flatten().ok_or(OVER_BUDGET)),
            };
            strength.add(reversal.place, result);
        }
        Ok(strength)
    }

    /// The node's gate, or why taking back its work would show nothing.
    fn gate_of(&self, at: usize) -> Result<GateCommand, &'static str> {
        let (graph, node) = (self.trials.graph, self.trials.graph.node(at));
        match () {
            () if self.assessment[at].state != State::Done => Err("the node is not done"),
            () if node.is_proven_once() => Err("its gate is never run again"),
            () if node.gate_needs_tree() => Err("its gate cannot run in a checkout"),
            () => GateCommand::of(&graph.topology, node).ok_or("its gate is no command"),
        }
    }

    /// A result for each of `hunks`, or why none of them would mean anything.
    fn try_hunks(
        &self,
        at: usize,
        gate: &GateCommand,
        edits: &[Edit],
        hunks: &[Diff],
    ) -> Result<Result<Vec<Option<TrialResult>>, String>> {
        let (trials, node) = (self.trials, self.trials.graph.node(at));
        let control = match trials.control(gate, node.id.as_str())? {
            Ok(control) => control,
            Err(why) => return Ok(Err(why)),
        };
        let run_each = |diffs: &[Diff]| trials.run_each(gate, node.id.as_str(), control, diffs);
        let mut results = run_each(hunks)?;
        // A red hunk shows that the gate reads this checkout. Without one, the whole reversal must.
        if results.iter().flatten().all(|result| *result == TrialResult::Green) {
            match run_each(&[self.reverser.all_of(edits.iter())])?[..] {
                [Some(TrialResult::Green)] => {
                    return Ok(Err("its gate passes with all its work taken back, and may be loading another copy".into()));
                }
                [Some(_)] => {}
                _ => return Ok(Err(OVER_BUDGET.into())),
            }
        }
        for (name, other) in self.other_gates(at, gate, hunks) {
            let left = Vec::from_iter(
                (0..hunks.len()).filter(|&nth| results[nth] == Some(TrialResult::Green)),
            );
            if left.is_empty() {
                break;
            }
            let again = match trials.control(&other, name)? {
                Ok(control) => trials.run_each(
                    &other,
                    name,
                    control,
                    &Vec::from_iter(left.iter().map(|&nth| hunks[nth].clone())),
                )?,
                Err(why) if why == OVER_BUDGET => vec![None; left.len()],
                Err(_) => continue,
            };
            left.into_iter().zip(again).for_each(|(nth, result)| results[nth] = result);
        }
        Ok(Ok(results))
    }

    /// The other gates that cover the files of `hunks`, and then the whole gate.
    fn other_gates(
        &self,
        at: usize,
        own: &GateCommand,
        hunks: &[Diff],
    ) -> Vec<(&str, GateCommand)> {
        let (graph, prefix) = (self.trials.graph, &self.reverser.git.prefix);
        let names = hunks.iter().flatten().filter_map(|edit| edit.path.strip_prefix(prefix).ok());
        let names = HashSet::<_>::from_iter(names.map(|name| name.to_string_lossy()));
        let covers = |&other: &usize| {
            other != at
                && graph.node(other).paths().any(|it| names.iter().any(|name| it.covers(name)))
        };
        let gates = (0..self.assessment.len())
            .filter(covers)
            .filter_map(|at| Some((graph.node(at).id.as_str(), self.gate_of(at).ok()?)));
        let mut seen = HashSet::from([own.script.clone()]);
        let mut gates = Vec::from_iter(
            gates.filter(|(_, gate)| seen.insert(gate.script.clone())).take(MAX_OTHER_GATES),
        );
        gates.extend(
            GateCommand::whole(&graph.topology)
                .filter(|it| !seen.contains(&it.script))
                .map(|it| ("th:verify", it)),
        );
        gates
    }
}
