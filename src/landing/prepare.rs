//! The first step of a landing: checks the work's scope and merges it, without editing any file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::SystemTime;

use super::jobs::{JobRun, Stop, Unless};
use super::layer::{Layer, Prefix};
use super::leftovers::Leftovers;
use super::merge::DiffMerger;
use super::patches::read_patch;
use super::rejection::Rejection;
use super::scope;
use super::staging::stage_files;
use super::submission::{Submission, SubmittedWork};
use crate::checkout::StagedFiles;
use crate::gate::{self, FailureReason};
use crate::model::{Id, Node, Outcome, State};
use crate::proof::{Assessment, pins};
use crate::queue::{Answer, Ticket};
use crate::system::git::{Diff, Drivers};
use crate::workspace::{GitWorkdir, Snapshot, names};

/// A diff to merge.
pub struct MergeInput {
    pub ticket: Ticket,
    pub submission: Arc<Submission>,
    pub drivers: Drivers,
}

impl MergeInput {
    fn withdrawn(&self, why: Rejection) -> Stop {
        Answer::Withdrawn(self.ticket, why).into()
    }
}

impl JobRun<'_> {
    pub(super) fn merge(&mut self, input: &MergeInput, onto: &Prefix) -> Unless<Layer> {
        let (mut graph, _lock) = self.workspace.lock_shared()?;
        let onto = &onto.unpublished();
        let assess = |graph: &Snapshot| -> Unless<_> {
            let at = input.submission.find_in(graph).map_err(|why| input.withdrawn(why))?;
            Ok((at, graph.presuming(onto.nodes()).assess(&mut graph.keys())?))
        };
        let (mut at, mut assessment) = assess(&graph)?;
        // If the user has broken a dependency, that must not look like this work's failure.
        if !assessment[at].unblocked && assessment.iter().any(|node| node.is_due()) {
            graph = self.recheck_tree()?;
            (at, assessment) = assess(&graph)?;
        }
        let (node, folder) = (graph.node(at), self.keep_folder("staged"));
        let mut layer = Layer {
            ticket: input.ticket,
            submission: Arc::clone(&input.submission),
            files: node.files.clone(),
            edits: Diff::new(),
            staged: StagedFiles { folder, paths: Vec::new(), taken: SystemTime::now() },
            merged_with: Default::default(),
            leftovers: Leftovers::default(),
            rechecks: Vec::new(),
            found: Default::default(),
        };
        if let SubmittedWork::InPlace { fingerprint } = &input.submission.work {
            return check_in_place(&graph, node, fingerprint.as_deref()).map(|()| layer);
        }
        check_is_wanted(&graph, &assessment, at)?;
        let git = graph.require_git("land work")?;
        self.merge_diff(input, (&graph, &git, node), onto, &mut layer)?;
        layer.rechecks = rechecks(&graph, &assessment, &git, &layer.staged.paths);
        Ok(layer)
    }

    /// Gives `layer` its edits and files.
    fn merge_diff(
        &self,
        input: &MergeInput,
        (graph, git, node): (&Snapshot, &GitWorkdir, &Node),
        onto: &Prefix,
        layer: &mut Layer,
    ) -> Unless<()> {
        let (submission, scratch) = (&input.submission, &self.scratch);
        if let SubmittedWork::Patch(file) = &submission.work {
            let diff = read_patch(graph, git, file, onto, scratch)?.map_err(Answer::Rejected)?;
            *submission.patched.lock().unwrap_or_else(PoisonError::into_inner) = diff;
        }
        let in_submodules = submission.beyond_diff().map(|beyond| &beyond.in_submodules);
        if let Some(edited) = in_submodules.filter(|edited| !edited.is_empty()) {
            return Err(input.withdrawn(scope::reject_submodule_edits(git, node, edited)));
        }

        let diff = submission.edits();
        let mut merger = DiffMerger::new(git, &diff, onto, scratch)?;
        let allowed = scope::inspect(graph, git, node, merger.new_edits(), scratch)?
            .map_err(|failure| input.withdrawn(Rejection::Failed(failure)))?;
        let leftovers = Leftovers::find(git, node, submission, &allowed.work, |path| {
            merger.is_edited_beneath(path)
        })?;
        if !leftovers.blocked.is_empty() {
            return Err(input.withdrawn(Rejection::CannotCarry(format!(
                "files that git ignores are in the way of {}. Move or delete them",
                names(&leftovers.blocked)
            ))));
        }
        merger.remove_too(&leftovers.removed)?;
        let edits = merger.merge(&allowed, input.drivers)?;
        let edits = edits.map_err(|paths| Answer::Rejected(Rejection::Conflict(paths)))?;
        let has_work = allowed.work_in(&edits).next().is_some() || !submission.folders().is_empty();
        if !has_work && !gate::green_is_proof(node) {
            return Err(changed_nothing(node));
        }
        let hidden = stage_files(
            &git.repository,
            &merger,
            &edits,
            submission,
            &layer.staged.folder,
            scratch,
        )?;
        if !hidden.is_empty() {
            let why = "its diff does not merge with what git's filters or line ends hide in";
            return Err(
                Answer::Rejected(Rejection::Declined(format!("{why} {}", names(&hidden)))).into()
            );
        }
        layer.files = allowed.files_of(node, git, &edits);
        let paths = edits.iter().map(|edit| &edit.path).chain(&leftovers.removed);
        layer.staged.paths = paths.cloned().collect();
        (layer.edits, layer.merged_with, layer.leftovers) = (edits, merger.seen, leftovers);
        Ok(())
    }
}

fn check_is_wanted(graph: &Snapshot, assessment: &Assessment, at: usize) -> Unless<()> {
    let needs = assessment.needs(&graph.dag, at);
    let broken_pins = pins::broken(graph.node(at), &mut graph.tree())?;
    let why = if assessment[at].state == State::Done {
        Rejection::already_done()
    } else if needs.iter().any(|&dep| assessment[dep].state != State::Stale) {
        Rejection::needs(&graph.ids(needs))
    } else if !broken_pins.is_empty() {
        Rejection::Declined(FailureReason::Protected(broken_pins).to_string())
    } else {
        return Ok(());
    };
    Err(Answer::Rejected(why).into())
}

/// Work in place has no diff to inspect, so the pins are the only guard on protected files.
fn check_in_place(graph: &Snapshot, node: &Node, fingerprint: Option<&str>) -> Unless<()> {
    if let Some(cause) = gate::broken_pins(graph, node)? {
        return Err(Answer::Rejected(Rejection::failed(Outcome::Refused, cause.to_string())).into());
    }
    match fingerprint {
        Some(before) if gate::fingerprint(graph)? == before => Err(changed_nothing(node)),
        _ => Ok(()),
    }
}

fn changed_nothing(node: &Node) -> Stop {
    let cause = match node.needs_a_change() {
        true => "it changed nothing, and its task is to write or correct a test",
        false => "it changed nothing, and its gate has never been seen red",
    };
    Answer::Rejected(Rejection::failed(Outcome::FalseClaim, cause)).into()
}

/// The done nodes with a gate whose keys the `edited` paths seem to change. This only decides when
/// and where gates run: a publication computes the real keys.
fn rechecks(
    graph: &Snapshot,
    assessment: &Assessment,
    git: &GitWorkdir,
    edited: &[PathBuf],
) -> Vec<Id> {
    let names = edited.iter().filter_map(|path| path.strip_prefix(&git.prefix).ok());
    let names: HashSet<_> = names.map(Path::to_string_lossy).collect();
    let mut done = assessment.in_state(State::Done);
    done.retain(|&at| !graph.node(at).is_proven_once());
    let is_touched =
        |&at: &usize| graph.node(at).paths().any(|it| names.iter().any(|name| it.covers(name)));
    let changed = graph.dag.downstream(done.iter().copied().filter(is_touched));
    graph.ids(done.into_iter().filter(|&at| changed[at] && graph.node(at).command().is_some()))
}
